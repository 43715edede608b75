"""Reading 25 frames, beside decord and torchcodec."""

from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from benchmarks.bench import Bench, compare, require
from benchmarks.measuring import isolated, timed
from benchmarks.peers.readers import READERS
from dovf.video import open_video, read_frames, snippet_indices

COUNT = 25


def read(warm_up: Path, videos: list[Path]) -> dict[str, Any]:
    def frames(path: Path) -> list[np.ndarray]:
        video = open_video(path)
        wanted = np.unique(snippet_indices(video.times, COUNT)).tolist()
        return [frame.rgb() for frame in video.frames(wanted)]

    frames(warm_up)
    seconds, results = timed(lambda: [frames(path)[0] for path in videos], min(5, len(videos)))
    return {"seconds": seconds / len(videos), "frame": results[0]}


def long_file(source: Path, path: Path) -> Path:
    """Ten minutes of 1080p H.264 with x264's usual keyframes: 25 seconds of a clip, repeated."""
    if path.exists():
        return path
    clip = read_frames(source)
    with av.open(path.with_name("piece.mp4"), "w") as piece:
        stream = piece.add_stream("libx264", 30, {"preset": "veryfast", "sc_threshold": "0"})
        codec = stream.codec_context
        codec.width, codec.height, codec.thread_type = 1920, 1080, "AUTO"
        for number in range(750):
            image = cv2.resize(clip[number % len(clip)], (1920, 1080))
            piece.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        piece.mux(stream.encode())
    with av.open(path, "w") as whole:
        for turn in range(24):
            with av.open(path.with_name("piece.mp4")) as piece:
                if not turn:
                    stream = whole.add_stream_from_template(piece.streams.video[0])
                for packet in filter(lambda packet: packet.size, piece.demux()):
                    shift = int(25 * turn / packet.time_base)
                    packet.pts, packet.dts, packet.stream = (
                        packet.pts + shift,
                        packet.dts + shift,
                        stream,
                    )
                    whole.mux(packet)
    return path


def reading(bench: Bench) -> None:
    clips = bench.videos(60)
    inputs = {
        "a clip": clips,
        "10 minutes of 1080p": [long_file(clips[0], bench.scratch / "long.mp4")],
    }
    for name, videos in inputs.items():
        given = {"warm_up": clips[-1], "videos": videos}
        ours = isolated(f"{__name__}:read", **given)
        peers = {
            reader: isolated(
                "benchmarks.peers.readers:read", bench.peers, reader=reader, count=COUNT, **given
            )
            for reader in READERS
        }
        best = min(peers, key=lambda reader: peers[reader]["seconds"])
        error = np.abs(ours["frame"] - peers[best]["frame"].astype(int)).mean()
        note = require(error < 2, f"pixels {error:.2f} apart")
        compare(f"25 frames of {name}", ours["seconds"], best, peers[best]["seconds"], note)
