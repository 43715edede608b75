"""Encoding the same videos for many folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.base import clone

from dovf.data import Clip
from dovf.encoders import Encoder
from dovf.pipeline.features import Features
from dovf.pipeline.recipe import Stream


@dataclass
class FoldEncoding:
    """Vectors of `clips`. An encoder that learns is fitted for each fold; any other runs once."""

    streams: Mapping[str, Stream]
    features: Features
    clips: Sequence[Clip]
    _kept: dict[str, list[np.ndarray]] = field(default_factory=dict)

    def learns(self, name: str) -> bool:
        return type(self.streams[name].encoder).fit is not Encoder.fit

    def vectors(
        self, name: str, train: Sequence[Clip], y: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """For each of a stream's outputs, a row for each of `clips`, learnt from `train` only."""
        if name in self._kept:
            return self._kept[name]
        stream, bags, gpus = (
            self.streams[name],
            self.features.bags,
            self.features.recipe.trainer.gpus,
        )
        vectors = []
        for channel in (f"{name}/{output}" for output in stream.extractor.outputs):
            encoder = clone(stream.encoder).fit(bags(channel, train), y, gpus=gpus)
            vectors.append(encoder.transform(bags(channel, self.clips)))
        if not self.learns(name):
            self._kept[name] = vectors
        return vectors
