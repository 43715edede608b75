"""TV-L1 beside OpenCV's, and the comparison of speed in the C3D paper."""

from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from benchmarks.bench import Bench, compare, require
from benchmarks.extraction import extract
from benchmarks.measuring import timed
from dovf.motion import optical_flow
from dovf.threads import in_threads
from dovf.video import open_video


def grey_frames(path: Path, count: int | None = None) -> np.ndarray:
    """So many from the middle, or all, at 340 × 256."""
    video = open_video(path)
    first = (len(video) - count) // 2 if count else 0
    frames = video.frames(range(first, first + (count or len(video))))
    return np.stack([frame.grey((340, 256)) for frame in frames])


def opencv_tvl1(frames: np.ndarray) -> np.ndarray:
    solver = cv2.optflow.DualTVL1OpticalFlow_create()
    return np.stack([solver.calc(first, second, None) for first, second in pairwise(frames)])


def tvl1(bench: Bench) -> None:
    clips, threads = [grey_frames(path, 3) for path in bench.videos(12)], cv2.getNumThreads()
    cv2.setNumThreads(1)
    optical_flow(clips[0])
    ours, flows = timed(lambda: np.concatenate([optical_flow(clip) for clip in clips]))
    theirs, reference = timed(lambda: np.concatenate([opencv_tvl1(clip) for clip in clips]))
    cv2.setNumThreads(threads)
    distances = np.linalg.norm(flows - reference, axis=-1).mean(axis=(1, 2))
    note = f"{distances.mean():.3f} px apart, {distances.max():.2f} on the worst of {len(flows)}"
    note = require(distances.mean() <= 0.15, note)
    compare("TV-L1, a pair, one thread", ours / len(flows), "OpenCV", theirs / len(flows), note)


def frame_rates(bench: Bench) -> None:
    """From the file to the features of every frame, on all cores."""
    videos = bench.videos(4)
    frames = np.mean([len(open_video(path)) for path in videos])
    c3d = {"weights": "random", "layout": None}
    paper_size = {"flow": "farneback", "size": 277, "fps": 30, "scales": 8, "length": 15}
    paper_size |= {"cuboids": [32], "threshold": 1, "limit": "all"}
    configs = {
        "C3D, clips 8 frames apart": ["c3d/paper", {"all_networks.extractor": c3d}],
        "C3D, no overlap": ["c3d/paper", {"all_networks.extractor": c3d | {"samples": "every 16"}}],
        "iDT, as shipped": ["idt"],
        "iDT, at the paper's size": ["idt", {"all_streams.extractor": paper_size}],
    }
    for name, config in configs.items():
        print(f"{name}: {frames / extract(config, videos)['seconds']:.0f} frames/s", flush=True)
    seconds, _ = timed(partial(in_threads, lambda path: optical_flow(grey_frames(path)), videos))
    print(f"TV-L1: {frames * len(videos) / seconds:.0f} frames/s")
