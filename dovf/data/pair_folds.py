"""Dividing pairs so that no video, or source, that is held out is also trained on."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedGroupKFold

from dovf.data.collection import Clip
from dovf.data.pairs import Pair
from dovf.errors import InputError

LARGEST_FOLD = 1.5
"""Of an even share, when pairs that are linked by their videos are kept together."""


def pair_folds(
    pairs: Sequence[Pair], groups: Mapping[Clip, int], n_folds: int, seed: int
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """(training, held-out) positions in `pairs`, for each listed fold or `n_folds` drawn ones."""
    sources = np.array([[groups[clip] for clip in pair.clips] for pair in pairs])
    same = np.array([pair.same for pair in pairs])
    listed = [pair.fold for pair in pairs]
    names = np.array(listed) if all(listed) else _draw(sources, same, n_folds, seed)
    folds = {}
    for name in sorted(set(names.tolist()), key=lambda name: (len(name), name)):
        held_out = names == name
        train = ~np.isin(sources, sources[held_out]).any(axis=1)
        if len(set(same[train])) < 2:
            raise InputError(
                f"Without the videos of fold {name}, there are not both same and different pairs "
                "to train on; list more folds, or pairs that share fewer videos."
            )
        folds[name] = np.flatnonzero(train), np.flatnonzero(held_out)
    return folds


def _draw(sources: np.ndarray, same: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Each pair's fold. Folds share no source, unless too many pairs hang together for that."""
    if min(same.sum(), (~same).sum()) < n_folds:
        raise InputError(
            f"{n_folds} folds need as many same and as many different pairs, "
            f"not {same.sum()} and {(~same).sum()}; add pairs or lower --folds."
        )
    linked = DisjointSet(sources.ravel().tolist())
    for first, second in sources.tolist():
        linked.merge(first, second)
    units = [linked[first] for first in sources[:, 0].tolist()]
    sizes = Counter(units).values()
    if len(sizes) < n_folds or max(sizes) > LARGEST_FOLD * len(units) / n_folds:
        units = list(range(len(units)))
    splitter = StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)
    numbers = np.empty(len(units), int)
    for number, (_, held_out) in enumerate(splitter.split(same, same, units), start=1):
        numbers[held_out] = number
    return numbers.astype(str)
