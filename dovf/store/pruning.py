"""Freeing a store's disk space."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from dovf.store.entries import digest_of, read_entry
from dovf.store.leftovers import PARTIAL, is_orphan
from dovf.store.store import FeatureStore

ABANDONED_AFTER = 3600
"""Seconds. A younger partial file may belong to another machine that is still writing it."""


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
    # The store may share its folder with the partial downloads of other programs.
    partials = store.root.rglob(f".*{'[0-9a-f]' * 32}{PARTIAL}")
    doomed = set(filter(_is_abandoned, partials))
    for channel in store.channels():
        if channel in unwanted:
            doomed |= {path for path in channel.folder.rglob("*") if path.is_file()}
            continue
        for entry in channel.entries():
            if (missing and digest_of(entry) not in kept) or read_entry(entry) is None:
                doomed.add(entry)
    size = sum(path.stat().st_size for path in doomed)
    if not dry_run:
        for path in doomed:
            path.unlink()
        for channel in unwanted:
            shutil.rmtree(channel.folder)
        for video in gone:
            store.index.forget(video)
    return len(doomed), size


def _is_abandoned(partial: Path) -> bool:
    try:
        age = time.time() - partial.stat().st_mtime
    except FileNotFoundError:  # Its writer has just finished.
        return False
    return partial.is_file() and (age > ABANDONED_AFTER or is_orphan(partial))
