"""What goes to Weights & Biases. Nothing here runs unless the user turns it on."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dovf.errors import InputError, VideoError
from dovf.evaluation.mistakes import confident_mistakes
from dovf.heads.fusion import Scores
from dovf.video import open_video, views, write_video
from dovf.video.reader import Recounted

Mode = Literal["online", "offline"]

MISTAKES = 12
PREVIEW_SECONDS, PREVIEW_SIDE = 4, 160


def run_options(mode: Mode) -> dict[str, Any]:
    """Keywords of `wandb.init`, once it is sure that they will work."""
    import wandb

    if mode == "online":
        logged_in = False
        with suppress(wandb.Error):
            logged_in = wandb.login()
        if not logged_in:
            raise InputError("wandb cannot log in; run 'wandb login', or use --wandb offline.")
    return {"mode": mode, "project": os.environ.get("WANDB_PROJECT", "dovf")}


def log_scores(run: Any, role: str, scores: Scores, paths: Sequence[Path]) -> None:
    """The confusion matrix, and the most confident mistakes with a clip of each."""
    import wandb

    classes, answers = scores.classes or [], scores.scores.argmax(axis=1)
    matrix = wandb.plot.confusion_matrix(
        y_true=scores.labels.tolist(), preds=answers.tolist(), class_names=classes
    )
    mistakes = wandb.Table(["clip", "video", "label", "predicted", "lead"])
    with tempfile.TemporaryDirectory() as folder:
        for number, mistake in enumerate(confident_mistakes([scores])[:MISTAKES]):
            clip, file = None, Path(folder, f"{number}.mp4")
            with suppress(VideoError, Recounted):
                _write_preview(paths[scores.names.index(mistake.name)], file)
                clip = wandb.Video(str(file), format="mp4")
            labels = classes[mistake.label], classes[mistake.answer]
            mistakes.add_data(clip, mistake.name, *labels, mistake.lead)
        run.log({f"{role}/confusion": matrix, f"{role}/mistakes": mistakes})


def log_model(run: Any, path: Path) -> None:
    run.log_artifact(str(path), name=f"model-{run.id}", type="model")


def _write_preview(source: Path, file: Path) -> None:
    """The middle of a video, small, in a format that browsers play."""
    video = open_video(source)
    middle = np.flatnonzero(abs(video.times - video.times[len(video) // 2]) <= PREVIEW_SECONDS / 2)
    size = views.with_area(video.size, PREVIEW_SIDE, multiple=2)
    frames = zip(middle, video.frames(middle.tolist()), strict=False)
    pictures = np.stack([views.resize(frame.rgb(), size) for _, frame in frames])
    write_video(file, pictures, fps=max(1, round(video.fps)))
