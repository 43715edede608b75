"""What training needs to know of its videos beforehand, found in workers and kept in the store."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import torch

from dovf.bag import Bag
from dovf.data.collection import Clip
from dovf.data.flow_fields import BLOCK, compute_fields, frames_of
from dovf.data.protocol import Roster
from dovf.data.snippets import Example, SnippetReader
from dovf.data.workers import End, Job, in_workers
from dovf.errors import VideoError
from dovf.store import FeatureStore, VideoFile
from dovf.video import Reader, open_video
from dovf.video.reader import Recounted

log = logging.getLogger(__name__)

FIELDS_PER_TRIP = 16 * BLOCK


def probe(
    roster: Roster, store: FeatureStore, reader: Reader, workers: int
) -> dict[Clip, np.ndarray]:
    """The times of each readable video's frames. The roster skips the others.

    Workers also keep decord out of this process, which has yet to fork.
    """
    channel = store.open_channel("cache/times", {"times": True, "reader": reader})
    new = {file.digest: file for file in roster.files.values() if file not in channel}
    jobs = [Job(file, partial(_times, store, reader, file)) for file in new.values()]
    failures = {}
    for message in in_workers(jobs, workers):
        if not isinstance(message.event, End):
            channel.write(message.video, *message.event)
        elif message.event.failure:
            failures[message.video.digest] = message.event.failure
    for clip, file in list(roster.files.items()):
        if file.digest in failures:
            roster.skip(clip, failures[file.digest])
    return {clip: channel.read(file).times for clip, file in roster.files.items()}


def _times(store: FeatureStore, reader: Reader, file: VideoFile) -> Iterator[tuple[Bag, float]]:
    """A video's times and its duration."""
    # Only a whole pass shows damage, which would otherwise stop training in mid-epoch.
    video = open_video(file.path)
    with suppress(Recounted):
        deque(video.frames(range(len(video))), maxlen=0)
    if reader != "pyav":
        video = open_video(file.path, reader=reader)
        list(video.frames([len(video) - 1]))
    store.require_current(file)
    yield Bag(video.times[:, None], video.times), video.duration


def fill_flow_cache(
    examples: Sequence[Example], reader: SnippetReader, workers: int, device: torch.device
) -> None:
    """Compute all the flow that is lacking on `device`, while workers decode."""
    assert reader.flow_cache
    trips = []
    for example in examples:
        n_fields = len(reader.spec.step_times(example.times))
        lacking = reader.flow_cache.lacking(example.video.path, range(n_fields))
        starts = range(0, len(lacking), FIELDS_PER_TRIP)
        trips += [(example, lacking[start : start + FIELDS_PER_TRIP]) for start in starts]
    if trips:
        log.info("Computing %d flow fields on %s", sum(len(fields) for _, fields in trips), device)
    jobs = [Job(e.video, partial(_grey_frames, reader, e, fields)) for e, fields in trips]
    for message in in_workers(jobs, workers):
        if not isinstance(message.event, End):
            fields, grey = message.event
            computed = compute_fields(reader.spec, fields, grey, device)
            reader.flow_cache.write(message.video.path, computed)
        elif message.event.failure:
            raise VideoError(message.video.path, message.event.failure)


def _grey_frames(
    reader: SnippetReader, example: Example, fields: list[int]
) -> Iterator[tuple[list[int], dict[int, np.ndarray]]]:
    yield fields, reader.pictures(example, frames_of(fields, len(example.times)))
