"""One pass over a video of any length, which hands each window out as soon as it is complete."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from dovf.bag import Bag
from dovf.data.unstored import duration_of
from dovf.errors import VideoError
from dovf.extractor import Chunk, Extractor
from dovf.footage.frames import with_video
from dovf.footage.windows import Windows, in_order, rows_from, window_of
from dovf.hardware import Hardware
from dovf.models.compute import Compute, Piece
from dovf.pipeline.predictor import Bags
from dovf.scanning import Start
from dovf.video import Reader, Video

log = logging.getLogger(__name__)

QUIET_SECONDS = 10


def slide(
    path: Path,
    windows: Windows,
    row_of: Callable[[Bags], np.ndarray],
    compute: Compute,
    reader: Reader,
    hardware: Hardware,
) -> tuple[np.ndarray, np.ndarray]:
    """The windows' spans, and a row for each."""
    device, duration = hardware.device, duration_of(path, reader, hardware.settled_workers)
    extractors = windows.sampling(compute.extractors, duration)

    @cache
    def stillness(name: str) -> dict[str, Bag]:
        return compute(name, with_video(path, lambda v: _frozen(v, extractors[name])), device)

    def row(bags: Bags) -> np.ndarray:
        # Where nothing moves there are no motion features, but a still training clip had some.
        empty = [(n, o) for (n, o), bag in bags.items() if not (bag or extractors[n].uses_device)]
        return row_of(
            {**bags, **{(name, output): stillness(name)[output] for name, output in empty}}
        )

    told = time.monotonic()
    for event in compute.pieces(path, extractors, reader, hardware):
        if isinstance(event, Start):
            spans = windows.spans(event.duration)
            slider, rows = _Slider(extractors, spans), list[np.ndarray]()
            continue
        if not all(np.isfinite(bag.values).all() for bag in event[1].values()):
            raise VideoError(path, f"its {event[0]} features are not finite")
        slider.add(event)
        rows += map(row, slider.windows())
        if time.monotonic() > told + QUIET_SECONDS:
            log.info("%s: %d of %d windows", path.name, len(rows), len(spans))
            told = time.monotonic()
    return spans, np.array([*rows, *map(row, slider.windows(finished=True))])


def _frozen(video: Video, extractor: Extractor) -> Chunk:
    """The first chunk of a video, had its first frame never changed."""
    request = extractor.request(video)
    batch, picture = request.batches[0], request.picture(next(video.frames([0])))
    return extractor.prepare(video, batch, np.tile(picture, batch.shape + (1,) * picture.ndim))


class _Slider:
    """Holds features only from when they come until the last window that needs them is out."""

    def __init__(self, extractors: Mapping[str, Extractor], spans: np.ndarray) -> None:
        self._extractors, self._spans = extractors, deque(spans)
        self._held: dict[tuple[str, str], Bag] = {}
        self._complete_until = dict.fromkeys(extractors, 0.0)

    def add(self, piece: Piece) -> None:
        extractor, bags = piece
        for output, bag in bags.items():
            if len(bag):
                # Neighbouring chunks may interleave, so only what precedes this one is complete.
                self._complete_until[extractor] = bag.times.min()
            if (old := self._held.get((extractor, output))) is not None:
                bag = Bag.join([rows_from(old, self._spans[0][0]), bag])
            self._held[extractor, output] = in_order(bag)

    def windows(self, *, finished: bool = False) -> Iterator[Bags]:
        until = math.inf if finished else min(self._complete_until.values())
        while self._spans and self._spans[0][1] <= until:
            start, end = self._spans.popleft()
            yield window_of(self._held, start, end, self._extractors)
