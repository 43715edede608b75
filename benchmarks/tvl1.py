"""Compare dovf's CPU TV-L1 with OpenCV's at its defaults, on one thread each.

Takes frames from the middle of each video, grey and resized to 340×256.
"""

import argparse
import time
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from dovf.motion.tvl1_cpu import tvl1_cpu
from dovf.video import read_frames


def middle_frames(path: Path, count: int) -> np.ndarray:
    frames = read_frames(path)
    start = max((len(frames) - count) // 2, 0)
    colour = frames[start : start + count]
    return np.stack([cv2.resize(cv2.cvtColor(c, cv2.COLOR_RGB2GRAY), (340, 256)) for c in colour])


def tvl1_opencv(frames: np.ndarray) -> np.ndarray:
    solver = cv2.optflow.DualTVL1OpticalFlow_create()  # type: ignore[attr-defined]
    return np.stack([solver.calc(first, second, None) for first, second in pairwise(frames)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, help="a folder, searched at every depth")
    parser.add_argument("--glob", default="*.avi", help="which file names to take")
    parser.add_argument("--count", type=int, default=20, help="most videos, evenly spread")
    parser.add_argument("--pairs", type=int, default=1, help="frame pairs from each video")
    args = parser.parse_args()
    paths = sorted(args.videos.rglob(args.glob))
    if not paths:
        parser.error(f"no {args.glob} under {args.videos}")
    count = min(args.count, len(paths))
    clips = [middle_frames(paths[i * len(paths) // count], args.pairs + 1) for i in range(count)]

    cv2.setNumThreads(1)
    tvl1_cpu(clips[0])  # Compiling is not part of the cost of a pair.
    seconds = dict.fromkeys([tvl1_cpu, tvl1_opencv], 0.0)
    distances = []
    for frames in clips:
        flows = []
        for method in seconds:
            start = time.thread_time()
            flows.append(method(frames))
            seconds[method] += time.thread_time() - start
        distances.extend(np.linalg.norm(flows[0] - flows[1], axis=-1).mean(axis=(1, 2)))

    ours, theirs = (1000 * total / len(distances) for total in seconds.values())
    print(f"{len(distances)} pairs from {count} videos, OpenCV {cv2.__version__}")
    print(f"dovf    {ours:7.1f} ms a pair")
    print(f"OpenCV  {theirs:7.1f} ms a pair, {theirs / ours:.1f} times as long")
    print(f"mean endpoint distance {np.mean(distances):.3f} px, worst pair {max(distances):.3f}")


if __name__ == "__main__":
    main()
