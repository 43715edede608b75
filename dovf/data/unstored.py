"""Workers for videos that are read for an answer, and never reach a store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

import numba

from dovf.data.workers import CONTEXT, End, Job, in_workers
from dovf.errors import VideoError
from dovf.store import VideoFile
from dovf.video import Reader, open_video

Events = Callable[[Path], Iterable[Any]]


def read_each(paths: Sequence[Path], events: Events, workers: int) -> Iterator[tuple[int, Any]]:
    """Each video's events and then its `End`, with the video's place in `paths`."""
    # A spawned worker takes seconds to import torch. One forked among threads, as a server's are,
    # may inherit a lock that is held, such as numba's, and would look hung.
    if CONTEXT.get_start_method() != "fork" or current_thread() is not main_thread():
        workers = 0
    if workers:
        _start_numba()
    files = [VideoFile(path, str(place), digest="") for place, path in enumerate(paths)]
    for message in in_workers([Job(file, partial(events, file.path)) for file in files], workers):
        yield int(message.video.name), message.event


def read_one(path: Path, events: Events, workers: int) -> Iterator[Any]:
    """One video's events, or a VideoError."""
    for _, event in read_each([path], events, workers):
        if not isinstance(event, End):
            yield event
        elif event.failure:
            raise VideoError(path, event.failure)


def duration_of(path: Path, reader: Reader, workers: int) -> float:
    (seconds,) = read_one(path, lambda path: [open_video(path, reader=reader).duration], workers)
    return seconds


@numba.njit(cache=True)
def _start_numba() -> None:
    """The first compiled call of a process is slow. Made before the fork, it serves both sides."""
