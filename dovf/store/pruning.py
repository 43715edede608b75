"""Freeing a store's disk space."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from dovf.store.atomic import PARTIAL
from dovf.store.channel import digest_of
from dovf.store.entries import read_entry
from dovf.store.store import FeatureStore

ABANDONED_AFTER = 3600
"""Seconds. A younger partial file may belong to a process that is still writing it."""


def prune(
    store: FeatureStore,
    *,
    channels: Sequence[str] = (),
    missing: bool = False,
    dry_run: bool = False,
) -> tuple[int, int]:
    """Remove damaged entries and abandoned files, and return the count and the bytes.

    Args:
        channels: Names or keys of channels to remove whole.
        missing: Whether to remove the features of videos that are gone or have changed.
        dry_run: Whether only to count.
    """
    unwanted = {store.channel(name) for name in channels}
    videos = list(store.index)
    gone = {video for video in videos if missing and not store.index.is_current(video)}
    kept = {video.digest for video in videos if video not in gone}
    doomed: list[Path] = []
    for channel in store.channels():
        if channel in unwanted:
            doomed += [path for path in channel.folder.rglob("*") if path.is_file()]
            continue
        partials = channel.folder.glob(f"*{PARTIAL}")
        doomed += [p for p in partials if time.time() - p.stat().st_mtime > ABANDONED_AFTER]
        for entry in channel.entries():
            if (missing and digest_of(entry) not in kept) or read_entry(entry) is None:
                doomed.append(entry)
    size = sum(path.stat().st_size for path in doomed)
    if not dry_run:
        for path in doomed:
            path.unlink()
        for channel in unwanted:
            shutil.rmtree(channel.folder)
        for video in gone:
            store.index.forget(video)
    return len(doomed), size
