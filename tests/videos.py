"""Tiny videos whose true pixels are known."""

from contextlib import ExitStack
from fractions import Fraction

import av
import cv2
import numpy as np

DIRECTIONS = {"down": (0, 1), "left": (-1, 0), "right": (1, 0)}


def encode(path, frames, codec="libx264", *, fps=25, stamps=None, options=None, muxer=None, **more):
    """`more` sets attributes of the stream; `stamps` are milliseconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(codec, rate=fps, options=options)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        if stamps is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if "rotation" in more:
            stream.set_display_rotation(more.pop("rotation"), hflip=more.pop("hflip", False))
        for name, value in more.items():
            setattr(stream.codec_context, name, value)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            if stamps is not None:
                frame.pts, frame.time_base = int(stamps[index]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def numbered(count):
    """Frames whose ten stripes spell their number in binary, which survives any codec."""
    bits = (np.arange(count)[:, None] >> np.arange(10)) & 1
    stripes = np.repeat(bits * 255, 8, axis=1).astype(np.uint8)
    return np.broadcast_to(stripes[:, None, :, None], (count, 48, 80, 3))


def numbers(frames):
    return ((frames[:, 24, 4::8, 0] > 127) @ (1 << np.arange(10))).tolist()


def texture(rng, height, width):
    coarse = rng.integers(0, 256, (height // 4, width // 4, 3), dtype=np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def moving_square(direction=(1, 0), count=12, seed=0):
    """A textured square that moves a pixel a frame, through the middle of a textured scene."""
    rng = np.random.default_rng(seed)
    scene, square = texture(rng, 48, 64) // 2, texture(rng, 20, 20) // 2 + 128
    frames = np.repeat(scene[None], count, axis=0)
    for index, frame in enumerate(frames):
        x, y = np.add((22, 14), np.multiply(direction, index % 20 - min(count, 20) // 2))
        frame[y : y + 20, x : x + 20] = square
    return frames


def write_classes(root, per_class=6, count=12):
    for number, (label, direction) in enumerate(DIRECTIONS.items()):
        for index in range(per_class):
            frames = moving_square(direction, count, seed=100 * number + index)
            encode(root / label / f"{index}.mp4", frames)
    return root


def remux(path, sources, change=list):
    """A track for each source, of its packets as `change` leaves them."""
    with ExitStack() as stack, av.open(str(path), "w") as container:
        inputs = [stack.enter_context(av.open(str(source))).streams.video[0] for source in sources]
        tracks = [container.add_stream_from_template(stream) for stream in inputs]
        for stream, track in zip(inputs, tracks, strict=True):
            for packet in change([p for p in stream.container.demux(stream) if p.size]):
                packet.stream = track
                container.mux(packet)
    return path
