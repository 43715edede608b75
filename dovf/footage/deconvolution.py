"""What a C3D unit responds to, by projecting its strongest activation back to the pixels."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dovf.data.sources import read_collection
from dovf.errors import InputError, VideoError, require_positive, unknown
from dovf.footage.outputs import File
from dovf.hardware import Accelerator, Hardware
from dovf.models import Network
from dovf.models.backbone import Backbone
from dovf.models.zoo.c3d import C3DNet
from dovf.pipeline.predictor import load
from dovf.video import open_video, read_frames, views
from dovf.video.gathering import Request, gather
from dovf.video.reader import Recounted

log = logging.getLogger(__name__)

STAGES = (2, 3, 5)
"""In the paper's network, their last convs are conv2a, conv3b and conv5b."""


@dataclass(frozen=True, eq=False)
class Response:
    """A unit's strongest activation in one video.

    Args:
        start: Seconds to the clip's first frame.
        frames: uint8 (T, H, W, 3), the clip as the network saw it.
        projection: float32 of that shape, RGB: the pattern in it that the unit responds to.
    """

    layer: str
    unit: int
    activation: float
    path: str
    start: float
    frames: np.ndarray
    projection: np.ndarray


class _Peaks(NamedTuple):
    """For each unit of a layer: its highest activation in a video, and that clip's frames."""

    path: Path
    activations: np.ndarray
    numbers: np.ndarray
    starts: np.ndarray


def deconvolve(
    weights: File,
    data: File,
    *,
    layers: Sequence[str] = (),
    units: int = 2,
    clips: int = 2,
    layout: str | None = None,
    accelerator: Accelerator = "auto",
) -> list[Response]:
    """The most active units of some layers, each on the clips that excite it most.

    Args:
        weights: A C3D's weights file or checkpoint, or a model folder with a C3D stream.
        data: A folder of videos, a manifest or one video.
        layers: By default, the last conv of stages 2, 3 and 5.
        units: So many a layer.
        clips: So many a unit, each from another video.
        layout: The project whose format a published file is in.
    """
    require_positive(units=units, clips=clips)
    c3d = _open(os.fspath(weights), layout)
    convs = [name for name in c3d.net.trunk if name.startswith("conv")]
    last_of_stage = {int(name[4:-1]): name for name in convs}
    layers = layers or [last_of_stage[s] for s in STAGES if s in last_of_stage] or convs
    for layer in set(layers) - set(convs):
        raise unknown("layer", layer, convs)
    device, videos = Hardware(accelerator).device, []
    c3d.net.to(device)
    for clip in read_collection(os.fspath(data)).clips:
        try:
            videos.append(_peaks(c3d, clip.path, layers, device))
        except VideoError as error:
            log.warning("Skipping %s: %s", clip.path, error.reason)
    if not videos:
        raise InputError(f"None of the videos in {data} could be read.")
    c3d.net.cpu().requires_grad_(False)
    responses = []
    for layer in dict.fromkeys(layers):
        activations = np.stack([video[layer].activations for video in videos])
        for unit in (-activations.max(axis=0)).argsort()[:units].tolist():
            for row in (-activations[:, unit]).argsort()[:clips]:
                responses.append(_response(c3d, layer, unit, videos[row][layer]))
    return responses


def project(net: C3DNet, clip: Tensor, layer: str, unit: int) -> Tensor:
    """Zeiler and Fergus's deconvolution of a unit's highest activation on `clip` (1, C, T, H, W).

    A pool's gradient unpools by its switches, and a conv's is the transposed conv. Only a ReLU
    differs from the gradient: it rectifies the signal that comes back, whatever went forward.
    """
    trail = []
    for name in net.trunk[: net.trunk.index(layer) + 1]:
        for step in list(getattr(net, name).children()) or [getattr(net, name)]:
            if isinstance(step, nn.ReLU):
                clip, back = clip.relu(), lambda signal: (signal.relu(),)
            else:
                clip, back = torch.func.vjp(step, clip)[:2]
            trail.append(back)
    signal, own = torch.zeros_like(clip), clip[0, unit]
    signal[0, unit][torch.unravel_index(own.argmax(), own.shape)] = own.max()
    for back in reversed(trail):
        (signal,) = back(signal)
    return signal.detach()


def _open(weights: str, layout: str | None) -> Backbone:
    if Path(weights).expanduser().is_dir():
        found = [e.loaded for e in load(weights).extractors.values() if isinstance(e, Network)]
    else:
        found = [Backbone.load(None, weights, layout, default="c3d")]
    for backbone in found:
        if isinstance(backbone.net, C3DNet) and backbone.blueprint.input.modality == "clip":
            return backbone
    raise InputError(f"Deconvolution needs a C3D network, and {weights} holds none.")


def _peaks(
    c3d: Backbone, path: Path, layers: Sequence[str], device: torch.device
) -> dict[str, _Peaks]:
    seen: dict[str, list[Tensor]] = {layer: [] for layer in layers}
    numbers, starts = [], []
    for frames, start, pictures in _clips(c3d, path):
        numbers.append(frames)
        starts.append(start)
        with torch.inference_mode():
            maps = c3d.blueprint.images(_cropped(c3d, pictures)[None].to(device))
            for name in c3d.net.trunk:
                maps = getattr(c3d.net, name)(maps)
                if name in seen:
                    seen[name].append(maps[0].amax(dim=(1, 2, 3)).cpu())
    if not numbers:
        raise VideoError(path, "it ends before its first clip does")
    best = {layer: torch.stack(rows).max(dim=0) for layer, rows in seen.items()}
    return {
        layer: _Peaks(path, top.numpy(), np.array(numbers)[at], np.array(starts)[at])
        for layer, (top, at) in best.items()
    }


def _clips(c3d: Backbone, path: Path) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    """Clips that follow one another: the frames' numbers, the start in seconds, the pictures."""
    spec, video = c3d.blueprint.input, open_video(path)
    batches = list(spec.spread(video.times, f"every {spec.length}"))
    request = Request(batches, lambda frame: spec.picture(frame, video.size))
    # A wrong count of frames makes no clip wrong that has been decoded.
    with suppress(Recounted):
        for _, numbers, pictures in gather(video, {"clips": request}):
            yield numbers, float(video.times[numbers[0]]), pictures


def _cropped(c3d: Backbone, pictures: np.ndarray) -> Tensor:
    spec = c3d.blueprint.input
    (centre,) = views.crops("centre", (pictures.shape[2], pictures.shape[1]), spec.size)
    return spec.cut(torch.from_numpy(pictures), centre)


def _response(c3d: Backbone, layer: str, unit: int, peaks: _Peaks) -> Response:
    frames = read_frames(peaks.path, peaks.numbers[unit])
    size = views.resized((frames.shape[2], frames.shape[1]), c3d.blueprint.input.resize)
    clip = _cropped(c3d, np.stack([views.resize(frame, size) for frame in frames]))
    pattern = project(c3d.net, c3d.blueprint.images(clip[None]), layer, unit)[0].movedim(0, -1)
    rgb = pattern.flip(-1) if c3d.blueprint.pixels.bgr else pattern
    activation, start = float(peaks.activations[unit]), float(peaks.starts[unit])
    return Response(layer, unit, activation, str(peaks.path), start, clip.numpy(), rgb.numpy())
