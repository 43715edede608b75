"""Why a model gave its answer: what each stream said, and which moments mattered."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dovf.errors import require_positive
from dovf.footage.canvas import STRIP_HEIGHT, canvas, caption, colour, draw_filmstrip, draw_legend
from dovf.footage.outputs import File
from dovf.footage.windows import rows_of, spread
from dovf.pipeline.predictor import Bags, Model, Prediction, Predictor, loaded


@dataclass(frozen=True)
class Opinion:
    """One stream's own `label`, and its part of the `lead`, with its weight counted in."""

    label: str
    lead: float


@dataclass(frozen=True)
class Moment:
    """A stretch of the video, in seconds.

    Args:
        label: The model's answer to this stretch alone, unless it has no feature.
        alone: The lead that it gives alone, by stream.
        effect: The lead that is lost when it is left out, by stream.
    """

    start: float
    end: float
    label: str | None
    alone: dict[str, float]
    effect: dict[str, float]


@dataclass(frozen=True)
class Explanation:
    """Everything is measured by the `lead`: the label's fused margin, less the `rival`'s."""

    prediction: Prediction
    rival: str
    lead: float
    streams: dict[str, Opinion]
    moments: list[Moment]

    @property
    def decisive(self) -> Moment:
        """The moment without which the most lead is lost."""
        return max(self.moments, key=lambda moment: sum(moment.effect.values()))

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        return fields.pop("prediction") | fields | {"decisive": self.moments.index(self.decisive)}

    def draw(self, path: File) -> None:
        """Write a picture: frames above each stream's bars for each moment."""
        label, chance = next(iter(self.prediction.scores.items()))
        titles = {"alone": "Lead of each moment alone", "effect": "Lead lost without each moment"}
        with canvas(path, 4.8, self.prediction.path) as figure:
            strip, *panels = figure.subplots(3, sharex=True, height_ratios=[STRIP_HEIGHT, 1.1, 1.1])
            draw_filmstrip(strip, self.prediction.path, self.moments[-1].end)
            heading = f"{caption(label)} ({chance:.0%}) leads {caption(self.rival)} by"
            strip.set_title(f"{heading} {self.lead:.2f}", weight="bold")
            starts = np.array([moment.start for moment in self.moments])
            width = self.moments[0].end / (len(self.streams) + 1)
            for axes, (measure, title) in zip(panels, titles.items(), strict=True):
                axes.set_title(title)
                axes.axhline(0, c="#566074", lw=0.8)
                axes.axvspan(self.decisive.start, self.decisive.end, fc="#1b233312")
                bars = [
                    axes.bar(
                        starts + (number + 1) * width,
                        [getattr(moment, measure)[name] for moment in self.moments],
                        width,
                        color=colour(number),
                    )
                    for number, name in enumerate(self.streams)
                ]
            panels[-1].set_xlabel("seconds")
            names = [f"{n} says {caption(o.label)}, {o.lead:+.2f}" for n, o in self.streams.items()]
            draw_legend(figure, bars, names, columns=3)


def explain(model: Model, video: File, *, moments: int = 3) -> Explanation:
    """Classify a video, then each of some equal stretches alone, and the video without each.

    Args:
        model: What `dovf.load` returns, or a model's folder.
        moments: The number of stretches.
    """
    require_positive(moments=moments)
    model = loaded(model)
    harvest = model.compute.harvest(Path(video), model.reader, model.hardware)
    bags, duration = harvest.bags(), harvest.duration
    scores = model.stream_scores([bags])
    prediction = model.prediction(video, model.classifier.fuse(scores)[0])
    label, rival, *_ = prediction.scores
    columns = model.classes.index(label), model.classes.index(rival)

    def leads(scores: dict[str, np.ndarray]) -> dict[str, float]:
        streams = model.classifier.streams
        return {
            n: streams[n].weight * float(s[0, columns[0]] - s[0, columns[1]])
            for n, s in scores.items()
        }

    whole, parts = leads(scores), []
    for start, end in spread(duration, duration / moments).tolist():
        alone, rest = (_scores_of_part(model, bags, start, end, i) for i in (True, False))
        fused = model.classifier.fuse(alone)
        answer = model.classes[fused.argmax()] if fused.any() else None
        effect = {name: whole[name] - lead for name, lead in leads(rest).items()}
        parts.append(Moment(round(start, 3), round(end, 3), answer, leads(alone), effect))
    streams = {n: Opinion(model.classes[s.argmax()], whole[n]) for n, s in scores.items()}
    return Explanation(prediction, rival, sum(whole.values()), streams, parts)


def _scores_of_part(
    model: Predictor, bags: Bags, start: float, end: float, inside: bool
) -> dict[str, np.ndarray]:
    """A stream that has no feature there says nothing, whatever its head's bias."""
    part = {
        channel: rows_of(bag, ((start <= bag.times) & (bag.times < end)) == inside)
        for channel, bag in bags.items()
    }
    present = {stream for (stream, _), bag in part.items() if len(bag)}
    return {name: s * (name in present) for name, s in model.stream_scores([part]).items()}
