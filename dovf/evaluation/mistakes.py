"""Where a classifier goes wrong: by class, by pair of classes, and by video."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dovf.heads.fusion import Scores


class Entry(NamedTuple):
    """`n` of the `total` tests of the class `label` were given `answer`."""

    label: int
    answer: int
    n: int
    total: int

    @property
    def share(self) -> float:
        return self.n / self.total


class Confusion:
    """The confusion matrices of some splits' metrics, summed."""

    def __init__(self, splits: Iterable[Mapping[str, Any]]) -> None:
        self._counts = np.sum([split["confusion"] for split in splits], axis=0)
        self._totals = self._counts.sum(axis=1)

    def entries(self) -> list[Entry]:
        """Those that are not zero."""
        return [self._entry(label, answer) for label, answer in np.argwhere(self._counts).tolist()]

    def classes(self) -> list[Entry]:
        """The diagonal of the classes that were tested, weakest first."""
        tested = np.flatnonzero(self._totals).tolist()
        return sorted((self._entry(label, label) for label in tested), key=lambda e: e.share)

    def pairs(self) -> list[Entry]:
        """The errors, commonest first."""
        return sorted((e for e in self.entries() if e.label != e.answer), key=lambda e: -e.n)

    def _entry(self, label: int, answer: int) -> Entry:
        return Entry(label, answer, int(self._counts[label, answer]), int(self._totals[label]))


@dataclass(frozen=True)
class Mistake:
    """`lead` is by how much the wrong `answer` outscored `label`, which came `rank`th."""

    name: str
    label: int
    answer: int
    lead: float
    rank: int


def confident_mistakes(splits: Iterable[Scores]) -> list[Mistake]:
    """Each video that some split got wrong, once, by falling lead."""
    found = []
    for split in splits:
        for name, row, label in zip(split.names, split.scores, split.labels, strict=True):
            if (answer := int(row.argmax())) != label:
                lead, rank = float(row[answer] - row[label]), int((row >= row[label]).sum())
                found.append(Mistake(name, int(label), answer, lead, rank))
    worst: dict[str, Mistake] = {}
    for mistake in sorted(found, key=lambda mistake: -mistake.lead):
        worst.setdefault(mistake.name, mistake)
    return list(worst.values())
