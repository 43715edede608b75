"""The videos or moments of a collection that are most like a clip."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dovf.data.unstored import duration_of
from dovf.device import computing_on
from dovf.errors import InputError, require_positive
from dovf.evaluation.feature_map import sketch
from dovf.footage.outputs import File
from dovf.footage.space import Space
from dovf.footage.windows import Windows, frozen_extractors, in_order, overlap, window_of
from dovf.matrices import blocks
from dovf.models.compute import Compute
from dovf.normalise import unit_norm
from dovf.pipeline.building import build_recipe
from dovf.pipeline.classifier import encode, fit_encoders
from dovf.pipeline.features import Features
from dovf.pipeline.layering import Config
from dovf.pipeline.predictor import Bags, Model, loaded, source_of

MOMENTS = Windows(length=3)
"""Without a model, which knows the length of its clips."""
SCORES, SCORES_SAY = "/scores", 2
"""A model's class scores are one more stream, with so many times the weight of all the others."""
BATCH = 16


@dataclass(frozen=True)
class Match:
    """A video or a moment of it. `similarity` is 1 for the query itself, and about 0 by chance."""

    path: str
    start: float
    end: float
    similarity: float


class Index:
    """A collection that is ready for any number of queries. See `search` for the arguments."""

    def __init__(
        self,
        data: File,
        *,
        model: Model | None = None,
        moments: bool = False,
        config: Config = None,
        **settings: Any,
    ) -> None:
        import faiss

        recipe = build_recipe(config, settings | {"data": data})
        self._model = None if model is None else loaded(model, recipe.trainer.accelerator)
        if self._model:
            # As in the model's own run, so that its stored features serve.
            trainer = replace(recipe.trainer, precision=self._model.settled_precision)
            recipe = replace(recipe, reader=self._model.reader, trainer=trainer)
            self._extractors, windows = self._model.extractors, Windows.of_model(self._model)
        else:
            self._extractors, windows = frozen_extractors(recipe), MOMENTS
        self._recipe, clips = recipe, recipe.protocol.collection().clips
        features = Features(clips, recipe)
        features.extract(windows.sampling(self._extractors) if moments else self._extractors, clips)
        if not features.files:
            raise InputError(f"None of the videos in {data} could be read.")

        if self._model:
            streams = self._model.classifier.streams
            self._encoders = {name: stream.encoders for name, stream in streams.items()}
            weights = {name: stream.weight for name, stream in streams.items()}
        else:
            self._encoders = fit_encoders(
                recipe.streams, lambda s, o: features.bags(f"{s}/{o}"), None, recipe.trainer.gpus
            )
            weights = {name: stream.weight for name, stream in recipe.streams.items()}
        self._places: list[Match] = []
        vectors = self._vectors(self._entries(features, windows if moments else None))
        self._space = Space(vectors, weights | {SCORES: SCORES_SAY * sum(weights.values())})
        self._index = faiss.IndexFlatIP(sum(X.shape[1] for X in vectors.values()))
        for rows in blocks(len(self._places)):
            self._index.add(self._space.place(vectors, rows))
        # A moment that is found hides its neighbours on both sides.
        self._hits_a_match = 2 * windows.overlap + 3 if moments else 1

    def search(self, clip: File, top: int = 5) -> list[Match]:
        """The best matches, of which no two overlap."""
        require_positive(top=top)
        bags = self._compute.video(Path(clip), self._recipe.reader, self._recipe.trainer)
        query = self._space.place(self._vectors([bags]))
        count = min(top * self._hits_a_match, len(self._places))
        (similarities,), (rows,) = self._index.search(query, count)
        matches: list[Match] = []
        for row, similarity in zip(rows, similarities.tolist(), strict=True):
            new = replace(self._places[row], similarity=similarity)
            taken = [(old.start, old.end) for old in matches if old.path == new.path]
            if not overlap((new.start, new.end), taken):
                matches.append(new)
        return matches[:top]

    @cached_property
    def _compute(self) -> Compute:
        """For queries, which need no place in the store."""
        hardware = self._recipe.trainer
        return Compute(self._extractors, hardware.settled_precision).place(hardware.device)

    def _entries(self, features: Features, windows: Windows | None) -> Iterator[Bags]:
        """The bags of each video or window, whose place is noted on the way."""
        for file in features.files.values():
            bags = {source: in_order(c.read(file)) for source, c in features.channels.items()}
            duration = next(iter(features.channels.values())).duration(file)
            for start, end in windows.spans(duration).tolist() if windows else [(0.0, duration)]:
                self._places.append(Match(str(file.path), round(start, 3), round(end, 3), 0))
                yield window_of(bags, start, end, self._extractors)

    def _vectors(self, entries: Iterable[Bags]) -> dict[str, np.ndarray]:
        entries = iter(entries)
        parts = list(map(self._encoded, iter(lambda: list(islice(entries, BATCH)), [])))
        return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}

    def _encoded(self, entries: Sequence[Bags]) -> dict[str, np.ndarray]:
        with computing_on(self._recipe.trainer.gpus):
            own = {n: encode(n, e, source_of(entries), None) for n, e in self._encoders.items()}
            vectors = {name: sketch(unit_norm(X[:])) for name, X in own.items()}
            if self._model:
                classifier = self._model.classifier
                vectors[SCORES] = classifier.fuse(classifier.stream_scores(classifier.combine(own)))
        return vectors


def search(
    clip: File,
    data: File,
    *,
    model: Model | None = None,
    moments: bool = False,
    top: int = 5,
    config: Config = None,
    **settings: Any,
) -> list[Match]:
    """The `top` videos of `data` that are most like `clip`, the best first.

    Args:
        data: A folder, a CSV manifest or one video. Labels are not used.
        model: Its features, encoders and class scores then measure likeness. Without one, the
            recipe's encoders are fitted to `data`.
        moments: Whether to find stretches of the videos in place of whole ones.
        config: With `settings`, the recipe, as for `dovf.extract`.
    """
    require_positive(top=top)
    # A wrong query should not wait for a whole collection to be extracted.
    recipe = build_recipe(config, settings | {"data": data})
    duration_of(Path(clip), recipe.reader, recipe.trainer.settled_workers)
    return Index(data, model=model, moments=moments, config=config, **settings).search(clip, top)
