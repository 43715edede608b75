"""Dividing videos so that no source is on both sides."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.model_selection import StratifiedGroupKFold

from dovf.data.collection import Clip, Split
from dovf.data.names import known_source, matched_source
from dovf.errors import InputError


def source_groups(
    clips: Sequence[Clip], digests: Mapping[Clip, str], pattern: str | None = None
) -> dict[Clip, int]:
    """A number for each clip, shared by clips with one source or with the same bytes.

    Args:
        pattern: A regular expression. What it finds in a file's name, or its first group if it
            has one, is the source.
    """
    if pattern and not any(matched_source(clip.path, pattern) for clip in clips):
        example = clips[0].path.name
        raise InputError(f"The group pattern '{pattern}' matches no name, such as {example}.")
    linked = DisjointSet(clips)
    first_with: dict[tuple[str, str], Clip] = {}
    for clip in clips:
        name = (
            matched_source(clip.path, pattern) if pattern else known_source(clip.path, clip.label)
        )
        ties = {"bytes": digests.get(clip), "group": clip.group, "name": name}
        for kind, value in ties.items():
            if value:
                linked.merge(clip, first_with.setdefault((kind, value), clip))
    numbers: dict[Clip, int] = {}
    return {clip: numbers.setdefault(linked[clip], len(numbers)) for clip in clips}


def grouped_folds(
    clips: Sequence[Clip], groups: Mapping[Clip, int], n_folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Stratified (training, held-out) positions in `clips`, in up to `n_folds` folds.

    Every fold trains every class, so a class's only source is never held out.
    """
    labels = np.array([clip.label for clip in clips])
    sources = np.array([groups[clip] for clip in clips])
    n_folds = min(n_folds, len(set(sources)), max(Counter(labels).values()))
    if n_folds < 2:
        return []
    splitter = StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        warnings.filterwarnings("ignore", "The number of unique classes")
        proposals = [held_out for _, held_out in splitter.split(labels, labels, sources)]
    folds = []
    for proposal in proposals:
        held_out = np.isin(np.arange(len(clips)), proposal)
        while len(untrained := np.flatnonzero(~np.isin(labels, labels[~held_out]))):
            held_out &= sources != sources[untrained[0]]
        if held_out.any():
            folds.append((np.flatnonzero(~held_out), np.flatnonzero(held_out)))
    return folds


def leave_out_split(units: Mapping[Clip, Hashable]) -> Split:
    """A fold for each set of clips with the same unit."""
    folds = defaultdict(list)
    for clip, unit in units.items():
        folds[unit].append(clip)
    return Split(1, list(units), list(units), folds=list(folds.values()))


def draw_split(clips: Sequence[Clip], groups: Mapping[Clip, int], n_folds: int, seed: int) -> Split:
    """Hold one fold in `n_folds` out for testing: the first of those that test the most classes."""
    folds = grouped_folds(clips, groups, n_folds, seed)
    if not folds:
        raise InputError(
            "No video can be held out for testing, as each class has only one source; "
            "add videos or give a split."
        )
    train, test = max(folds, key=lambda fold: len({clips[i].label for i in fold[1]}))
    return Split(1, [clips[i] for i in train], [clips[i] for i in test])
