"""A short video of the strongest, or the most varied, stretches of a long one."""

from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from dovf.data.collection import clean_label
from dovf.encoders import Mean
from dovf.errors import InputError, require_positive, unknown
from dovf.evaluation.feature_map import reduce, sketch
from dovf.footage.frames import pictures_at, with_video
from dovf.footage.outputs import File, output_file
from dovf.footage.sliding import slide
from dovf.footage.space import Space
from dovf.footage.timelines import timeline
from dovf.footage.windows import SHORTEST, Windows, frozen_extractors, overlap
from dovf.models.compute import Compute
from dovf.normalise import unit_norm
from dovf.pipeline.building import build_recipe
from dovf.pipeline.layering import Config
from dovf.pipeline.predictor import Bags, Model, Predictor, loaded
from dovf.pipeline.recipe import Recipe
from dovf.store.atomic import replacing
from dovf.video import Video
from dovf.video.writing import write_video


@dataclass(frozen=True)
class Highlight:
    """A stretch of the source, in seconds.

    Args:
        score: The label's probability or, without a model, the share of the video that is most
            like this stretch.
    """

    start: float
    end: float
    label: str | None
    score: float


def highlights(
    video: File,
    out: File,
    *,
    model: Model | None = None,
    label: str | None = None,
    count: int = 5,
    length: float = 3.0,
    overwrite: bool = False,
    config: Config = None,
    **settings: Any,
) -> list[Highlight]:
    """Write at most `count` stretches of about `length` seconds to an MP4 file, in their order.

    Args:
        model: Chooses the strongest stretches of `label`, or of each class in turn. Without one,
            each stretch stands for a group of like ones.
        config: With `settings`, the recipe whose features are used if there is no model.
    """
    require_positive(count=count, length=length)
    if length < SHORTEST:
        raise InputError(f"length must be {SHORTEST} seconds or more, not {length}.")
    source, out = Path(video), output_file(out, (".mp4",), overwrite, video)
    recipe = build_recipe(config, settings)
    if model is not None:
        chosen = _strongest(loaded(model, recipe.trainer.accelerator), source, label, count, length)
    elif label is None:
        chosen = _varied(recipe, source, count, length)
    else:
        raise InputError(f"Finding '{label}' needs a model that was trained on it.")
    chosen.sort(key=lambda highlight: highlight.start)
    with replacing(out) as partial:
        with_video(source, lambda opened: _write(opened, chosen, partial))
    return chosen


def _strongest(
    model: Predictor, source: Path, label: str | None, count: int, length: float
) -> list[Highlight]:
    """Only from the timeline's segments of a class, so that nothing else fills the count up."""
    if label is not None and (label := clean_label(label)) not in model.classes:
        raise unknown("class", label, model.classes)
    line = timeline(model, source)
    ranked: dict[str, list[tuple[float, Highlight]]] = {}
    middles = line.spans.mean(axis=1)
    for segment in line.segments:
        if not segment.known or label not in (None, segment.label):
            continue
        column, span = model.classes.index(segment.label), min(length, segment.end - segment.start)
        for row in np.flatnonzero((segment.start <= middles) & (middles <= segment.end)):
            start = float(np.clip(middles[row] - span / 2, segment.start, segment.end - span))
            chance = float(line.chances[row, column])
            found = Highlight(round(start, 3), round(start + span, 3), segment.label, chance)
            ranked.setdefault(segment.label, []).append((-line.margins[row, column], found))
    if not ranked:
        wanted = "any trained class" if label is None else f"'{label}'"
        raise InputError(f"Nothing in {source} looks like {wanted}.")
    queues = sorted((_apart(found, count) for found in ranked.values()), key=lambda q: -q[0].score)
    return list(filter(None, chain.from_iterable(zip_longest(*queues))))[:count]


def _apart(ranked: list[tuple[float, Highlight]], count: int) -> list[Highlight]:
    taken: list[Highlight] = []
    for _, new in sorted(ranked, key=lambda pair: pair[0]):
        if len(taken) < count and not overlap(
            (new.start, new.end), [(h.start, h.end) for h in taken]
        ):
            taken.append(new)
    return taken


def _varied(recipe: Recipe, source: Path, count: int, length: float) -> list[Highlight]:
    """The most typical window of each of `count` clusters."""
    extractors, device = frozen_extractors(recipe), recipe.trainer.device
    compute = Compute(extractors, recipe.trainer.settled_precision).place(device)
    widths: dict[str, int] = {}

    def means(bags: Bags) -> np.ndarray:
        """Means need no codebook, which would have to see the whole video first."""
        parts = []
        for name, extractor in extractors.items():
            vector = np.hstack([Mean().transform([bags[name, o]]) for o in extractor.outputs])
            parts.append(sketch(unit_norm(vector))[0])
            widths[name] = len(parts[-1])
        return np.concatenate(parts)

    windows = Windows(length, overlap=1)
    spans, rows = slide(source, windows, means, compute, recipe.reader, recipe.trainer)
    streams = dict(zip(widths, np.hsplit(rows, np.cumsum(list(widths.values()))[:-1]), strict=True))
    points = reduce(Space(streams, {n: s.weight for n, s in recipe.streams.items()}).place(streams))
    distinct = len(np.unique(rows, axis=0))
    clusters = KMeans(min(count, distinct), n_init=10, random_state=0).fit_predict(points)
    chosen = []
    for cluster in np.unique(clusters):
        members = np.flatnonzero(clusters == cluster)
        typical = np.linalg.norm(points[members] - points[members].mean(axis=0), axis=1).argmin()
        start, end = spans[members[typical]].round(3).tolist()
        chosen.append(Highlight(start, end, None, len(members) / len(points)))
    return chosen


def _write(video: Video, chosen: list[Highlight], path: Path) -> None:
    step = 1 / video.fps
    counts = [max(1, round((h.end - h.start) / step)) for h in chosen]
    seconds = [h.start + (np.arange(n) + 0.5) * step for h, n in zip(chosen, counts, strict=True)]
    width, height = (side + side % 2 for side in video.size)
    pictures = pictures_at(video, np.sort(np.concatenate(seconds)), (width, height))
    write_video(path, pictures, fps=video.fps)
