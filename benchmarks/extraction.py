"""Features from video files, beside mmaction2's test pipelines."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

import dovf.pipeline.launching
from benchmarks.bench import Bench, compare, require
from benchmarks.measuring import isolated, timed
from dovf.hardware import Hardware
from dovf.models.zoo.c3d import C3DNet
from dovf.normalise import unit_norm
from dovf.video import open_video

PEER = "benchmarks.peers.mmaction2:features"


def extract(config: Any, videos: list[Path]) -> dict[str, Any]:
    """`dovf.extract` into an empty store, with the loading of the network but not the imports."""
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "videos.csv")
        manifest.write_text("path\n" + "".join(f'"{video}"\n' for video in videos))
        seconds, features = timed(
            lambda: dovf.extract(manifest, config=config, store=f"{folder}/store")
        )
        by_path = dict(
            zip(features.files, features.bags("/".join(next(iter(features.channels)))), strict=True)
        )
        rows = {clip.path: bag.values for clip, bag in by_path.items()}
        return {"seconds": seconds / len(videos), "features": [rows[video] for video in videos]}


def tsn(bench: Bench) -> None:
    net, videos = timm.create_model("resnet50.a1_in1k", pretrained=True).eval(), _alike(bench, 10)
    torch.save(net.state_dict(), weights := bench.scratch / "resnet50.pth")
    peer = isolated(PEER, bench.peers, kind="tsn", weights=weights, videos=[videos[0], *videos[:3]])
    for precision in _precisions():
        for view, least, images in [
            ("ten_crop", 0.999, torch.zeros(10, 3, 224, 224)),
            ("ten_crop_pooled", 0.9, torch.zeros(2, 3, 256, 341)),
        ]:
            config = ["tsn/resnet50", {"all_networks.extractor.view": view}]
            ours = _ours(config, precision, videos)
            work, operations = f"ResNet-50, {view}, {precision}", 25 * _operations(net, images)
            note = _agreement(ours, peer, least)
            compare(work, ours["seconds"], "mmaction2", peer["seconds"], note, operations)
    for precision in _precisions():
        ours = _ours(["default"], precision, bench.videos(96))
        work = f"The default recipe, {precision}"
        compare(work, ours["seconds"], "mmaction2's TSN", peer["seconds"])


def c3d(bench: Bench) -> None:
    torch.manual_seed(0)
    net, videos = C3DNet(num_classes=0, pool5="pad", init="he").eval(), bench.videos(30)
    state = {key.replace(".fc.", "."): value for key, value in net.state_dict().items()}
    torch.save(state, weights := bench.scratch / "c3d.pth")
    peer = isolated(PEER, bench.peers, kind="c3d", weights=weights, videos=[videos[0], *videos[:3]])
    extractor = {"weights": str(weights), "samples": 10, "layers": ["fc7"]}
    for precision in _precisions():
        ours = _ours(["c3d/paper", {"all_networks.extractor": extractor}], precision, videos)
        operations = 10 * _operations(net, torch.zeros(1, 3, 16, 112, 112))
        work, note = f"C3D, 10 clips, {precision}", _agreement(ours, peer, 0.99)
        compare(work, ours["seconds"], "mmaction2", peer["seconds"], note, operations)


def _alike(bench: Bench, count: int) -> list[Path]:
    """Videos of which both sides take the same frames: the peer's reader miscounts some files."""
    videos = bench.videos(4 * count)
    alike = [v for v in videos if len(open_video(v)) == len(open_video(v, reader="decord"))]
    return alike[::3][:count]


def _precisions() -> list[str]:
    return list(dict.fromkeys([Hardware("cpu").settled_precision, "32-true"]))


def _ours(config: list[Any], precision: str, videos: list[Path]) -> dict[str, Any]:
    trainer = {"trainer": {"accelerator": "cpu", "precision": precision}}
    return isolated(f"{__name__}:extract", config=[*config, trainer], videos=videos)


def _operations(net: torch.nn.Module, images: torch.Tensor) -> int:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        net(images[:1])
    return counter.get_total_flops() * len(images)


def _agreement(ours: dict[str, Any], peer: dict[str, Any], least: float) -> str:
    """Of videos' mean features."""
    a, b = (np.array([rows.mean(0) for rows in side["features"]]) for side in (ours, peer))
    cosine = (unit_norm(a[: len(b)]) * unit_norm(b)).sum(1).min()
    memory = f"{ours['bytes'] / 1e9:.2f} GB against {peer['bytes'] / 1e9:.2f}"
    return f"{require(cosine >= least, f'cosine {cosine:.5f}')}; {memory}"
