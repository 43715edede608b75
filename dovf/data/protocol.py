"""Deciding which videos train and which test, without leaks."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

from dovf.data.collection import Clip, Collection, Split, check_spelling, labels_in
from dovf.data.names import matched_source
from dovf.data.sources import read_collection
from dovf.data.splitting import draw_split, leave_out_split, source_groups
from dovf.errors import InputError, VideoError, some
from dovf.store import FeatureStore, VideoFile

log = logging.getLogger(__name__)

LeaveOut = Literal["videos", "groups"]


class Roster:
    """Clips as the store knows them.

    Attributes:
        files: Those not known to be unreadable.
        skipped: The others, each with the reason.
    """

    def __init__(self, clips: Iterable[Clip], store: FeatureStore) -> None:
        self.files: dict[Clip, VideoFile] = {}
        self.skipped: dict[Clip, str] = {}
        pool = ThreadPoolExecutor()
        try:
            jobs = {clip: pool.submit(store.index.identify, clip.path, clip.name) for clip in clips}
            for clip, job in jobs.items():
                try:
                    self.files[clip] = job.result()
                except VideoError as error:
                    self.skip(clip, error.reason)
        finally:
            # Else Ctrl-C would wait until every video is hashed.
            pool.shutdown(cancel_futures=True)

    def skip(self, clip: Clip, reason: str) -> None:
        log.warning("Skipping %s: %s", clip.path, reason)
        self.files.pop(clip, None)
        self.skipped[clip] = reason

    def groups(self, pattern: str | None) -> dict[Clip, int]:
        digests = {clip: file.digest for clip, file in self.files.items()}
        return source_groups(list(self.files), digests, pattern)

    def usable(self, split: Split) -> Split:
        """The split without unreadable videos, and without training copies of scored ones."""
        files = self.files
        train, val, test = (
            [c for c in part if c in files] for part in (split.train, split.val, split.test)
        )
        folds = [kept for fold in split.folds if (kept := [c for c in fold if c in files])]
        if not folds:
            scored = {files[clip].digest for clip in val + test}
            train = [clip for clip in train if files[clip].digest not in scored]
        split = replace(split, train=train, val=val, test=test, folds=folds)
        for fold in folds:
            if len(labels_in(split.without(fold))) < 2:
                raise InputError(
                    f"Leaving out {some(clip.name for clip in fold)} leaves fewer than two "
                    "classes to train on."
                )
        if len(labels_in(train)) < 2:
            raise InputError(
                f"{split.name} has usable training videos of fewer than two classes "
                "(unreadable videos and copies of test videos do not count)."
            )
        if not test:
            raise InputError(f"{split.name} has no readable test video.")
        return split


def require_one_label(clips: Iterable[Clip]) -> None:
    if several := [clip.name for clip in clips if clip.other_labels]:
        raise InputError(
            f"Training or testing a network takes one label a video, unlike {some(several)}; "
            "give the network weights and use dovf run."
        )


@dataclass(frozen=True)
class Protocol:
    """The settings that choose videos and splits; see `Recipe`."""

    data: str | None
    splits: str | None = None
    split: int | None = None
    group: str | None = None
    folds: int | LeaveOut = 4
    seed: int = 0

    @property
    def leaves_out(self) -> bool:
        return isinstance(self.folds, str)

    def collection(self) -> Collection:
        if self.data is None:
            raise InputError("Name the videos: a folder or a CSV manifest.")
        collection = read_collection(self.data, self.splits)
        if collection.n_absent:
            log.warning("%d listed videos are absent", collection.n_absent)
        if self.leaves_out and collection.splits:
            log.warning("Setting the given split aside: every video is held out in turn")
            return replace(collection, splits=[])
        return collection

    def labelled_clips(self, collection: Collection) -> list[Clip]:
        """The clips that the chosen splits have a use for."""
        if not collection.classes and all(clip.path.is_dir() for clip in collection.clips):
            raise InputError(
                f"{self.data} has no labelled video: a folder of images such as "
                f"{collection.clips[0].name} is one video, and must lie in its class's folder "
                "or be on a list; dovf does not classify plain images."
            )
        if len(collection.classes) < 2:
            found = f"only '{collection.classes[0]}'" if collection.classes else "no labels"
            raise InputError(
                f"A classifier needs two classes or more, but {self.data} has {found}; "
                "use a folder for each class, or a manifest with a label column."
            )
        # Only here, as extraction and search take folders of any name.
        if self.data and not self.splits:
            check_spelling(self.data, collection.classes)
        splits = self._chosen(collection.splits) if collection.splits else []
        used = {clip for split in splits for clip in split.clips}
        return [clip for clip in collection.clips if (clip in used if splits else clip.label)]

    def choose_splits(self, collection: Collection, roster: Roster) -> list[Split]:
        """The given splits, or one drawn from the videos that are not known to be unreadable."""
        if not roster.files:
            raise InputError(f"None of the videos in {self.data} could be read.")
        groups = roster.groups(self.group)
        if isinstance(self.folds, str):
            return self._chosen([self._leave_out(roster, groups)])
        splits = collection.splits or [draw_split(list(groups), groups, self.folds, self.seed)]
        for split in self._chosen(splits):
            self._refuse_divided_groups(split)
        return self._chosen(splits)

    def _leave_out(self, roster: Roster, groups: dict[Clip, int]) -> Split:
        by_video = leave_out_split({clip: file.digest for clip, file in roster.files.items()})
        if self.folds == "videos":
            return by_video
        by_group = leave_out_split(groups)
        if len(by_group.folds) == len(by_video.folds):
            raise InputError(
                "No two videos share a group; pass --group or a manifest with a group column, "
                "or use --folds videos."
            )
        return by_group

    def _refuse_divided_groups(self, split: Split) -> None:
        """Only the user's own groups count here: HMDB51's lists share titles between classes."""

        def named(clip: Clip) -> str | None:
            return clip.group or (matched_source(clip.path, self.group) if self.group else None)

        trained, tested = (set(map(named, part)) for part in (split.train, split.test))
        if shared := sorted(filter(None, trained & tested)):
            raise InputError(
                f"{split.name} both trains and tests on the group {some(shared)}, which is a leak; "
                "change the split or leave the groups out."
            )

    def _chosen(self, splits: list[Split]) -> list[Split]:
        chosen = [split for split in splits if self.split in (None, split.number)]
        if not chosen:
            raise InputError(
                f"There is no split {self.split}, only {some(s.name for s in splits)}."
            )
        return chosen
