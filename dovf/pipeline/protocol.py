"""Deciding which videos train and which test, without leaks."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from dovf.data import Clip, Collection, Split
from dovf.data.splitting import draw_split
from dovf.errors import InputError, some
from dovf.pipeline.recipe import Recipe
from dovf.store import VideoFile

log = logging.getLogger(__name__)


def labelled_clips(collection: Collection, recipe: Recipe) -> list[Clip]:
    """The clips that a run has a use for."""
    if len(collection.classes) < 2:
        found = f"only '{collection.classes[0]}'" if collection.classes else "no labels"
        raise InputError(
            f"A classifier needs two classes or more, but {recipe.data} has {found}; "
            "use a folder for each class, or a manifest with a label column."
        )
    splits = _chosen(collection.splits, recipe.split) if collection.splits else []
    used = {clip for split in splits for clip in split.clips}
    return [clip for clip in collection.clips if (clip in used if splits else clip.label)]


def choose_splits(
    collection: Collection, groups: Mapping[Clip, int], recipe: Recipe
) -> list[Split]:
    splits = collection.splits or [draw_split(list(groups), groups, recipe.folds, recipe.seed)]
    return _chosen(splits, recipe.split)


def _chosen(splits: list[Split], number: int | None) -> list[Split]:
    chosen = [split for split in splits if number is None or split.name == f"split{number}"]
    if not chosen:
        raise InputError(f"There is no split {number}, only {some(s.name for s in splits)}.")
    return chosen


def usable(split: Split, files: Mapping[Clip, VideoFile]) -> Split:
    """The split without unreadable videos, and without training copies of scored ones."""
    train, val, test = (
        [c for c in part if c in files] for part in (split.train, split.val, split.test)
    )
    scored = {files[clip].digest for clip in val + test}
    train = [clip for clip in train if files[clip].digest not in scored]
    if len({clip.label for clip in train}) < 2:
        raise InputError(
            f"{split.name} has usable training videos of fewer than two classes "
            "(unreadable videos and copies of test videos do not count)."
        )
    if not test:
        raise InputError(f"{split.name} has no readable test video.")
    return replace(split, train=train, val=val, test=test)
