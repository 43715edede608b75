"""What happens when, in a video of any length."""

import html
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dovf.errors import InputError
from dovf.footage.canvas import GREY, STRIP_HEIGHT, WIDTH, canvas, caption, colour, draw_filmstrip
from dovf.footage.outputs import clock
from dovf.footage.segments import Segment, segments_of
from dovf.footage.sliding import slide
from dovf.footage.windows import Windows
from dovf.heads import probabilities
from dovf.pipeline.predictor import Model, Prediction, loaded
from dovf.store.atomic import replacing

LETTER_WIDTH = 0.085
"""Of a bold label, in inches."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """A video's segments, and the windows that they come from.

    Args:
        prediction: For the video as a whole, from the mean of its windows' margins.
        spans: (windows, 2) start and end in seconds.
        margins: (windows, classes) fused raw scores, in the model's order of classes.
        chances: The same as probabilities.
    """

    prediction: Prediction
    segments: list[Segment]
    spans: np.ndarray
    margins: np.ndarray
    chances: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.prediction) | {"timeline": list(map(asdict, self.segments))}

    def write_webvtt(self, path: str | os.PathLike[str]) -> None:
        """Write subtitles, a cue for each segment."""
        cues = [
            f"{clock(s.start)} --> {clock(s.end)}\n"
            f"{html.escape(' '.join(s.label.split()), quote=False)} ({s.score:.0%})\n"
            for s in self.segments
        ]
        with replacing(Path(path)) as partial:
            partial.write_text("\n".join(["WEBVTT\n", *cues]), "utf-8", errors="replace")

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Write a picture: frames, the segments, and the probabilities of their classes."""
        duration, classes = self.spans[-1, 1], list(self.prediction.margins)
        shown = dict.fromkeys(s.label for s in self.segments if s.known)
        colours = {label: colour(number) for number, label in enumerate(shown)}
        heights = [STRIP_HEIGHT, 0.42, 0.8]
        with canvas(path, sum(heights) + 0.85 + 0.2 * (len(shown) // 5)) as figure:
            strip, bars, curves = figure.subplots(3, sharex=True, height_ratios=heights)
            draw_filmstrip(strip, self.prediction.path, duration)
            bars.set(ylim=(0, 1))
            bars.set_axis_off()
            keys = {}
            for s in self.segments:
                face, text = colours.get(s.label, GREY), caption(s.label)
                fits = len(text) * LETTER_WIDTH < (s.end - s.start) / duration * WIDTH
                keys[s.label] = bars.axvspan(s.start, s.end, fc=face, ec="white", lw=fits * 1.5)
                if fits:
                    look = {"c": "white", "weight": "bold", "ha": "center", "va": "center"}
                    bars.text((s.start + s.end) / 2, 0.48, text, **look)
            times = [0, *self.spans.mean(axis=1), duration]
            for label, line in colours.items():
                chances = np.pad(self.chances[:, classes.index(label)], 1, mode="edge")
                curves.plot(times, chances, c=line, lw=1.5)
                curves.fill_between(times, chances, fc=line, alpha=0.12)
            curves.set(ylim=(0, 1.05), yticks=[0, 1], xlabel="seconds", ylabel="probability")
            names = [caption(label, 22) for label in keys]
            figure.legend(keys.values(), names, loc="outside lower center", ncols=6, frameon=False)


def timeline(
    model: Model,
    video: str | os.PathLike[str],
    *,
    window: float | None = None,
    unknown_below: float | None = None,
) -> Timeline:
    """Label every moment of a video.

    Args:
        model: What `dovf.load` returns, or a model's folder.
        window: Seconds that are classified at once. By default, about half a training clip.
        unknown_below: The fused margin under which a stretch is unknown, in place of the model's.
    """
    if unknown_below is not None and not unknown_below < np.inf:
        raise InputError(f"unknown_below must be a finite margin, not {unknown_below}.")
    model = loaded(model)
    classifier = model.classifier
    if unknown_below is not None:
        classifier = replace(classifier, unknown_below=unknown_below)
    spans, margins = slide(
        Path(video),
        Windows.of_model(model, window),
        model.margins,
        model.compute,
        model.reader,
        model.hardware.device,
    )
    whole = model.prediction(video, margins.mean(axis=0))
    chances = probabilities(margins, classifier.temperature)
    return Timeline(whole, segments_of(spans, margins, classifier), spans, margins, chances)
