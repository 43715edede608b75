"""What turns a video into local features."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dovf.bag import Bag
from dovf.components import describe
from dovf.video import Reader, Video
from dovf.video.gathering import Request

if TYPE_CHECKING:
    from torch import Tensor, nn

    from dovf.store import FeatureStore, VideoFile


@dataclass(frozen=True)
class Cells:
    """What a module returns for an output that has many features for each row of the chunk.

    Args:
        values: (N, moments, places, D). The moments share a row's frames out evenly.
        positions: (places, 2) x and y as fractions of the frame.
    """

    values: "Tensor"
    positions: np.ndarray


@dataclass(frozen=True)
class Chunk:
    """Some rows of a video on their way to becoming features.

    Args:
        arrays: The input of the extractor's module or, if it has none, the features by output.
        times: Seconds of each row.
        positions: Place of each row, if it has one.
        frame_times: Seconds of each row's frames, (N, frames), if the module may return `Cells`.
    """

    arrays: dict[str, np.ndarray]
    times: np.ndarray
    positions: np.ndarray | None = None
    frame_times: np.ndarray | None = None

    def bag(self, features: "np.ndarray | Tensor | Cells") -> Bag:
        """One output's features, with their times and places."""
        if not isinstance(features, Cells):
            return Bag(_array(features), self.times, self.positions)
        assert self.frame_times is not None
        n_rows, n_moments, n_places, length = features.values.shape
        shares = np.array_split(self.frame_times, n_moments, axis=1)
        return Bag(
            _array(features.values).reshape(-1, length),
            np.stack([share.mean(1) for share in shares], axis=1).repeat(n_places),
            np.tile(features.positions, (n_rows * n_moments, 1)),
        )


def _array(values: "np.ndarray | Tensor") -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.float().cpu().numpy()


class Extractor(ABC):
    """Makes local features in two steps: `prepare` in a worker, then `module` on the device."""

    @property
    @abstractmethod
    def outputs(self) -> list[str]:
        """The kinds of feature made: layers or descriptors."""

    @abstractmethod
    def request(self, video: Video) -> Request:
        """The frames needed."""

    @abstractmethod
    def prepare(self, video: Video, batch: np.ndarray, pictures: np.ndarray) -> Chunk:
        """Do the CPU's share of the work on one batch of the request."""

    def module(self) -> "nn.Module | None":
        """The device's share: takes a chunk's arrays by keyword, returns features by output."""
        return None

    @property
    def uses_device(self) -> bool:
        """Whether there is a `module`, and so whether precision changes the features."""
        return type(self).module is not Extractor.module

    def identity(self) -> dict[str, Any]:
        """Everything that decides an output's values, and nothing else. The store keys by it."""
        return describe(self)

    def with_outputs(self, outputs: list[str]) -> "Extractor":
        """The same, but for its outputs. Needed only where `identity` leaves them out."""
        return self

    def for_long_videos(self, clip_seconds: float) -> "Extractor":
        """The same, but taking from every `clip_seconds` of a video what it takes from a clip."""
        return self

    def most_rows(self) -> int | None:
        """The most rows that a video can give, if that is known beforehand."""
        return None

    def fewest_columns(self) -> int | None:
        """The length of its shortest output, if that is known beforehand."""
        return None

    @property
    def varies_by_split(self) -> bool:
        return False

    def for_split(self, number: int | None) -> "Extractor":
        """The extractor to use on a split, which is this one unless its weights depend on it."""
        return self

    def has_seen(self, video: "VideoFile") -> bool:
        """Whether its weights were trained on this video."""
        return False

    def cache_in(self, store: "FeatureStore", reader: Reader) -> None:  # noqa: B027
        """Offer a store for whatever is worth keeping on the way to features."""

    def expect_gpu(self, on_gpu: bool) -> None:  # noqa: B027
        """Say whether the module will be on a GPU, to which `prepare` may then leave more."""

    def save_weights(self, path: Path) -> None:  # noqa: B027
        """Write what the settings alone do not rebuild, if anything."""

    def load_weights(self, path: Path) -> None:  # noqa: B027
        """Take up what `save_weights` wrote."""
