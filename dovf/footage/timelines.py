"""What happens when, in a video of any length."""

import html
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dovf.device import computing_on
from dovf.errors import InputError
from dovf.footage.canvas import (
    GREY,
    STRIP_HEIGHT,
    WIDTH,
    canvas,
    caption,
    colour,
    draw_filmstrip,
    draw_legend,
    hatch,
)
from dovf.footage.outputs import File, clock, output_file
from dovf.footage.segments import Segment, segments_of
from dovf.footage.sliding import slide
from dovf.footage.windows import Windows
from dovf.heads import probabilities
from dovf.motion import MotionHistograms
from dovf.pipeline.predictor import Bags, Model, Prediction, Predictor, loaded, source_of
from dovf.store.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

STILL_LIKENESS = 0.5
"""Stillness is encoded alike wherever it is, so a class that holds it is at least this like it."""
KEYS_A_ROW = 5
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
        """What `dovf predict --timeline --json` prints of a video."""
        keys = "start", "end", "label", "score"
        segments = [{key: getattr(segment, key) for key in keys} for segment in self.segments]
        return asdict(self.prediction) | {"timeline": segments}

    def write_webvtt(self, path: File) -> None:
        """Write subtitles, a cue for each segment."""
        cues = [
            f"{clock(s.start)} --> {clock(s.end)}\n"
            f"{html.escape(' '.join(s.label.split()), quote=False)} ({s.score:.0%})\n"
            for s in self.segments
        ]
        with replacing(output_file(path, (".vtt",), True, self.prediction.path)) as file:
            file.write_text("\n".join(["WEBVTT\n", *cues]), "utf-8", errors="replace")

    def draw(self, path: File) -> None:
        """Write a picture: frames, the segments, and the probabilities of their classes."""
        video, classes = self.prediction.path, list(self.prediction.margins)
        shown = list(dict.fromkeys(s.label for s in self.segments if s.known))
        heights, duration = [STRIP_HEIGHT, 0.42, 0.8], self.spans[-1, 1]
        with canvas(path, sum(heights) + 0.85 + 0.2 * (len(shown) // KEYS_A_ROW), video) as figure:
            strip, bars, curves = figure.subplots(3, sharex=True, height_ratios=heights)
            draw_filmstrip(strip, video, duration)
            bars.set(ylim=(0, 1))
            bars.set_axis_off()
            keys = {s.label: _draw_segment(bars, s, shown, duration) for s in self.segments}
            times = [0, *self.spans.mean(axis=1), duration]
            for number, label in enumerate(shown):
                chances = np.pad(self.chances[:, classes.index(label)], 1, mode="edge")
                curves.plot(
                    times, chances, c=colour(number), lw=1.5, ls="--" if hatch(number) else "-"
                )
                curves.fill_between(times, chances, fc=colour(number), alpha=0.12)
            curves.set(ylim=(0, 1.05), yticks=[0, 1], xlabel="seconds", ylabel="probability")
            draw_legend(figure, keys.values(), [caption(label, 24) for label in keys], KEYS_A_ROW)


def _draw_segment(axes: "Axes", segment: Segment, shown: list[str], duration: float) -> "Artist":
    number, text = shown.index(segment.label) if segment.known else 0, caption(segment.label)
    face = colour(number) if segment.known else GREY
    fits = (len(text) + 2) * LETTER_WIDTH < (segment.end - segment.start) / duration * WIDTH
    if fits:
        look = {"c": "white", "weight": "bold", "ha": "center", "va": "center"}
        axes.text(
            (segment.start + segment.end) / 2,
            0.48,
            text,
            look,
            bbox={"fc": face, "lw": 0, "pad": 1},
        )
    return axes.axvspan(
        segment.start, segment.end, fc=face, ec="white", lw=fits * 1.5, hatch=hatch(number)
    )


def timeline(
    model: Model,
    video: File,
    *,
    window: float | None = None,
    unknown_below: float | None = None,
) -> Timeline:
    """Label every moment of a video.

    Args:
        model: What `dovf.load` returns, or a model's folder.
        window: Seconds that are classified at once. By default, about half a training clip.
        unknown_below: The fused margin under which a stretch is unknown, in place of the model's.
            With `-inf`, nothing is unknown.
    """
    if unknown_below is not None and not unknown_below < np.inf:
        raise InputError(f"unknown_below must be a finite margin, not {unknown_below}.")
    model = loaded(model)
    classifier = model.classifier
    if unknown_below is not None:
        classifier = replace(classifier, unknown_below=unknown_below)
    spans, rows = slide(
        Path(video),
        Windows.of_model(model, window),
        partial(_judge, model),
        model.compute,
        model.reader,
        model.hardware,
    )
    margins, strange = rows[:, :-1], rows[:, -1] > 0
    segments = segments_of(spans, margins, strange, classifier)
    whole = model.prediction(video, margins.mean(axis=0))
    chances = probabilities(margins, classifier.temperature)
    return Timeline(whole, segments, spans, margins, chances)


def _judge(model: Predictor, window: Bags) -> np.ndarray:
    """The fused margins, and then 1 if any stream finds the window like none of its classes."""
    classifier, strange = model.classifier, False
    with computing_on(model.hardware.gpus):
        vectors = classifier.vectors(source_of([window]))
        margins = classifier.fuse(classifier.stream_scores(vectors))
    for name, stream in classifier.streams.items():
        if stream.weight and (known := stream.familiarity):
            extractor, least = model.extractors[name], known.least
            if isinstance(extractor, MotionHistograms):
                # Motion's likeness swings with the number of tubes, and is trusted only for a
                # still scene, which has one as a placeholder.
                least = STILL_LIKENESS if len(window[name, extractor.outputs[0]]) <= 1 else -1
            strange |= known.likeness(vectors[name][:])[0] < least
    return np.append(margins, strange)
