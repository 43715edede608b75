"""Late fusion: a weighted sum of raw scores, matched by the names of videos and classes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dovf.errors import InputError, some


@dataclass(frozen=True, eq=False)
class Scores:
    """One classifier's raw scores on labelled videos.

    Args:
        scores: (N, classes).
        labels: (N,) the right column of each row.
        names: The videos.
        classes: The columns, if they are known.
        all_labels: (N, classes) booleans, if a video may have several labels. `labels` is then
            set to the best scored of each video's, so top-k against it is hit@k.
    """

    scores: np.ndarray
    labels: np.ndarray
    names: list[str]
    classes: list[str] | None = None
    all_labels: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.scores.ndim != 2 or 0 in self.scores.shape:
            raise InputError(f"scores must be (videos, classes), not {self.scores.shape}.")
        rows, columns = self.scores.shape
        if self.labels.shape != (rows,) or len(self.names) != rows:
            raise InputError(
                f"{rows} rows of scores need as many labels and names, "
                f"not {self.labels.shape} and {len(self.names)}."
            )
        if self.classes is not None and len(set(self.classes)) != columns:
            raise InputError(f"{columns} columns of scores need as many distinct classes.")
        if not np.isin(self.labels, np.arange(columns)).all():
            raise InputError(f"labels must be whole numbers from 0 to {columns - 1}.")
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"names must be distinct, but {some(repeated)} recur.")
        if len(broken := np.flatnonzero(~np.isfinite(self.scores).all(axis=1))):
            raise InputError(f"the scores of {some(self.names[i] for i in broken)} are not finite.")
        if (marks := self.all_labels) is not None:
            if marks.shape != (rows, columns) or marks.dtype != bool or not marks.any(1).all():
                raise InputError(
                    "all_labels must be booleans like scores, with a true in each row."
                )
            object.__setattr__(self, "labels", best_labels(self.scores, marks))

    @property
    def truth(self) -> np.ndarray:
        """(N, classes) booleans: the right answers."""
        if self.all_labels is not None:
            return self.all_labels
        return self.labels[:, None] == np.arange(self.scores.shape[1])


def best_labels(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The column of each row that scores highest among its right answers."""
    return np.where(truth, scores, -np.inf).argmax(axis=1)


def weighted_sum(scores: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """Σ weight × scores, of arrays that are already aligned."""
    if len(weights) != len(scores):
        raise InputError(f"{len(scores)} sets of scores need as many weights, not {len(weights)}.")
    check_weights(weights)
    return np.tensordot(np.asarray(weights, np.float64), np.stack(scores), axes=1)


def check_weights(weights: Sequence[float]) -> None:
    if not any(weights) or not all(0 <= weight < np.inf for weight in weights):
        raise InputError(f"Weights must be zero or more and not all zero, unlike {list(weights)}.")


def fuse(sources: Mapping[str, Scores], weights: Sequence[float]) -> Scores:
    """Fuse named sources that hold the same videos and classes, in any order."""
    title = next((name for name in sources if sources[name].classes), next(iter(sources)))
    aligned = [_align(source, name, sources[title], title) for name, source in sources.items()]
    model = sources[title]
    return replace(model, scores=weighted_sum(aligned, weights))


def _align(source: Scores, name: str, model: Scores, title: str) -> np.ndarray:
    """The scores of `source` in the rows and columns of `model`."""
    rows = _positions("video", source.names, name, model.names, title)
    columns = list(range(source.scores.shape[1]))
    if source.classes and model.classes:
        columns = _positions("class", source.classes, name, model.classes, title)
    if len(columns) != model.scores.shape[1]:
        raise InputError(
            f"{name} has {len(columns)} classes, but {title} has {model.scores.shape[1]}."
        )
    cells = np.ix_(rows, columns)
    if len(differ := np.flatnonzero((source.truth[cells] != model.truth).any(axis=1))):
        videos = some(model.names[row] for row in differ)
        raise InputError(f"{name} and {title} disagree on the label of {videos}.")
    return source.scores[cells]


def _positions(kind: str, have: list[str], name: str, want: list[str], title: str) -> list[int]:
    for lacking, missing in [(name, set(want) - set(have)), (title, set(have) - set(want))]:
        if missing:
            raise InputError(f"{lacking} lacks the {kind} {some(sorted(missing))}.")
    position = {item: index for index, item in enumerate(have)}
    return [position[item] for item in want]
