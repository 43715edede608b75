"""One pass over a video for several extractors, and putting its results together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dovf.bag import Bag
from dovf.errors import VideoError
from dovf.extractor import Chunk, Extractor
from dovf.video import Reader, open_video
from dovf.video.gathering import gather
from dovf.video.reader import Recounted


@dataclass(frozen=True)
class Start:
    """A pass over a video begins. Chunks of an earlier pass no longer count."""

    duration: float


@dataclass(frozen=True)
class NamedChunk:
    extractor: str
    chunk: Chunk


def scan(
    path: Path, extractors: Mapping[str, Extractor], reader: Reader
) -> Iterator[Start | NamedChunk]:
    """Decode a video once for all `extractors`."""
    video = open_video(path, reader=reader)

    def one_pass() -> Iterator[Start | NamedChunk]:
        yield Start(video.duration)
        requests = {name: extractor.request(video) for name, extractor in extractors.items()}
        for name, batch, pictures in gather(video, requests):
            yield NamedChunk(name, extractors[name].prepare(video, batch, pictures))

    try:
        yield from one_pass()
    except Recounted:
        yield from one_pass()


class Harvest:
    """The features of one pass, as they come in."""

    def __init__(self, path: Path, start: Start) -> None:
        self.path, self.duration = path, start.duration
        self._pieces: dict[tuple[str, str], list[Bag]] = defaultdict(list)

    def add(self, extractor: str, bags: Mapping[str, Bag]) -> None:
        for output, bag in bags.items():
            self._pieces[extractor, output].append(bag)

    def bags(self) -> dict[tuple[str, str], Bag]:
        """The whole video's bags, by extractor and output."""
        bags = {channel: Bag.join(pieces) for channel, pieces in self._pieces.items()}
        for (extractor, output), bag in bags.items():
            if not np.isfinite(bag.values).all():
                raise VideoError(self.path, f"its {extractor}/{output} features are not finite")
        return bags
