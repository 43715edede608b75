"""Draw docs/timeline.png: the demo's model on generated clips that it has never seen."""

import tempfile
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

import dovf
from dovf.pipeline.demo import render_clip, render_videos
from dovf.video.writing import write_video

SCENES = [("ball", "bounce"), ("star", "circle"), ("ball", "slide"), ("star", "bounce")]
PICTURE = Path(__file__).parent.parent / "docs" / "timeline.png"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name), np.random.default_rng(1000)
        render_videos(folder / "videos")
        dovf.run(folder / "videos", out=folder / "run", trainer={"workers": 0})
        scenes = (render_clip(shape, move, rng, n_frames=100) for shape, move in SCENES)
        write_video(folder / "long.mp4", chain.from_iterable(scenes))
        dovf.timeline(folder / "run", folder / "long.mp4").draw(folder / "line.png")
        # A palette makes the file a third of the size.
        colours = Image.open(folder / "line.png").convert("RGB").quantize(256, kmeans=1)
        colours.save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
