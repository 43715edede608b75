"""A GPU's figures, from random weights and generated videos. Needs no download and no peer."""

import shutil
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.bench import Bench, compare, require
from benchmarks.classifying import activations
from benchmarks.extraction import extract
from benchmarks.measuring import timed
from benchmarks.motion import grey_frames
from dovf.device import computing_on
from dovf.encoders import FisherVector
from dovf.hardware import Hardware
from dovf.heads import chi2_kernel
from dovf.models import Network
from dovf.motion import optical_flow
from dovf.normalise import unit_norm
from dovf.pipeline.demo import render_videos
from dovf.video import open_video, read_frames, snippet_indices, views

RESNET = {"backbone": "resnet50", "weights": "random"}


@torch.no_grad()
def plain_features(network: Network, path: Path, device: torch.device) -> np.ndarray:
    """The pipeline that a user would write: decode and crop on the CPU, then one float32 batch."""
    frames = read_frames(path, snippet_indices(open_video(path).times, 25).ravel())
    size = views.with_short_side(frames.shape[2:0:-1], 256)
    images = torch.tensor(np.stack([views.resize(frame, size) for frame in frames]))
    spec, pixels = network.loaded.blueprint.input, network.loaded.blueprint.pixels
    crops = torch.cat([spec.cut(images, crop) for crop in views.crops("ten_crop", size, 224)])
    maps = network.loaded.net.forward_features(
        pixels.normalise(crops.movedim(3, 1)).contiguous().to(device)
    )
    return F.adaptive_avg_pool2d(maps, 1).view(10, 25, -1).mean(0).cpu().numpy()


def gpu(bench: Bench) -> None:
    hardware = Hardware(devices=1)
    device, count = hardware.device, 40 if hardware.gpus else 1
    print(torch.cuda.get_device_name(device) if hardware.gpus else "No GPU: a trial on the CPU")
    shutil.rmtree(folder := bench.scratch / "gpu-clips", ignore_errors=True)
    render_videos(folder, clips_per_class=count)
    videos = sorted(folder.rglob("*.mp4"))[: count**2]

    config = ["tsn/resnet50", {"all_networks.extractor": RESNET, "trainer.devices": 1}]
    ours, network = extract(config, videos), Network(**RESNET)
    network.loaded.net.to(device)
    theirs, plain = timed(lambda: [plain_features(network, v, device) for v in videos[:count]])
    cosine = (unit_norm(plain[0]) * unit_norm(ours["features"][0])).sum(1).min()
    note = require(cosine >= 0.999, f"cosine {cosine:.5f}")
    compare("ResNet-50, ten_crop", ours["seconds"], "plain float32", theirs / count, note)

    frames = np.concatenate([grey_frames(path) for path in videos[:count]])[: 10 * count]
    seconds, flows = timed(lambda: optical_flow(frames, device=device), repeats=2)
    distance = np.linalg.norm(flows[:8] - optical_flow(frames[:9]), axis=-1).mean()
    note = require(distance < 0.15, f"{distance:.3f} px from the CPU's")
    print(f"TV-L1 at 340 × 256: {len(flows) / seconds:.0f} pairs/s, {note}")

    X, _ = activations(100 * count)
    bags = np.split(X.reshape(-1, 64), 2 * count)
    encoder = FisherVector(clusters=256, pca=None).fit(bags, gpus=hardware.gpus)
    for name, work in [
        ("χ² kernel", lambda: chi2_kernel(X)),
        ("Fisher vectors", lambda: encoder.transform(bags)),
    ]:
        on_cpu, expected = timed(work, repeats=2)
        with computing_on(hardware.gpus):
            seconds, result = timed(work, repeats=2)
        error = np.abs(result - expected).max()
        compare(name, seconds, "the CPU", on_cpu, require(error < 1e-3, f"within {error:.0e}"))
