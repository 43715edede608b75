"""What training needs to know of its videos beforehand, found in workers and kept in the store."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from dovf.bag import Bag
from dovf.data.chunks import settle_worker, unchanged
from dovf.data.collection import Clip
from dovf.data.flow_fields import BLOCK, compute_fields, frames_of
from dovf.data.protocol import Roster
from dovf.data.snippets import Example, SnippetReader
from dovf.errors import VideoError
from dovf.store import Channel, FeatureStore, VideoFile
from dovf.video import Reader, open_video
from dovf.video.reader import Recounted

log = logging.getLogger(__name__)

FIELDS_PER_TRIP = 16 * BLOCK


@dataclass(frozen=True)
class _Calls(Dataset[Any]):
    function: Callable[[Any], Any]
    items: Sequence[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        return self.function(self.items[index])


def in_workers(function: Callable[[Any], Any], items: Sequence[Any], workers: int) -> Iterator[Any]:
    """Keeps decord out of this process, which has yet to fork."""
    yield from DataLoader(
        _Calls(function, items),
        batch_size=None,
        collate_fn=unchanged,
        num_workers=min(workers, len(items)),
        worker_init_fn=settle_worker,
        generator=torch.Generator(),
    )


def probe(
    roster: Roster, store: FeatureStore, reader: Reader, workers: int
) -> dict[Clip, np.ndarray]:
    """The times of each readable video's frames. The roster skips the others."""
    channel = store.open_channel("cache/times", {"times": True, "reader": reader})
    new = {clip: file for clip, file in roster.files.items() if file not in channel}
    failures = in_workers(partial(_store_times, channel, reader), list(new.values()), workers)
    for clip, reason in zip(new, failures, strict=True):
        if reason:
            roster.skip(clip, reason)
    return {clip: channel.read(file).times for clip, file in roster.files.items()}


def _store_times(channel: Channel, reader: Reader, file: VideoFile) -> str | None:
    """Store a video's times, or return why it cannot be read."""
    try:
        # Only a whole pass shows damage, which would otherwise stop training in mid-epoch.
        video = open_video(file.path)
        with suppress(Recounted):
            deque(video.frames(range(len(video))), maxlen=0)
        if reader != "pyav":
            video = open_video(file.path, reader=reader)
            list(video.frames([len(video) - 1]))
    except VideoError as error:
        return error.reason
    channel.write(file, Bag(video.times[:, None], video.times), video.duration)
    return None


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
    for path, fields, grey in in_workers(partial(_grey_frames, reader), trips, workers):
        reader.flow_cache.write(path, compute_fields(reader.spec, fields, grey, device))


def _grey_frames(
    reader: SnippetReader, trip: tuple[Example, list[int]]
) -> tuple[Path, list[int], dict[int, np.ndarray]]:
    example, fields = trip
    return (
        example.video.path,
        fields,
        reader.pictures(example, frames_of(fields, len(example.times))),
    )
