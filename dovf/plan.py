"""Where some extractors' features go in a store, and what it still lacks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dovf.extractor import Extractor
from dovf.hardware import Precision
from dovf.store import Channel, FeatureStore, VideoFile
from dovf.video import Reader


@dataclass(frozen=True)
class Task:
    """A video, and the extractors that have yet to see it."""

    video: VideoFile
    extractors: list[str]


class Plan:
    """Named extractors, bound to a store.

    Attributes:
        channels: Where each output of each extractor goes.
    """

    def __init__(
        self,
        extractors: Mapping[str, Extractor],
        store: FeatureStore,
        reader: Reader = "pyav",
        precision: Precision = "32-true",
    ) -> None:
        self.extractors, self.store = dict(extractors), store
        self.reader, self.precision = reader, precision
        self.channels: dict[tuple[str, str], Channel] = {}
        for name, extractor in extractors.items():
            extractor.cache_in(store, reader)
            identity: dict[str, Any] = {"extractor": extractor.identity(), "reader": reader}
            if extractor.uses_device:
                identity["precision"] = precision
            for output in extractor.outputs:
                channel = store.open_channel(f"{name}/{output}", identity | {"output": output})
                self.channels[name, output] = channel

    def tasks(self, videos: Iterable[VideoFile]) -> list[Task]:
        """What is left to do. Copies of a video, and streams that share a channel, count once."""
        makers = {channel: name for (name, _), channel in self.channels.items()}
        tasks = (
            Task(video, sorted({name for channel, name in makers.items() if video not in channel}))
            for video in {video.digest: video for video in videos}.values()
        )
        return [task for task in tasks if task.extractors]

    def failure(self, video: VideoFile) -> str:
        """Why a video is still lacking after extraction."""
        reasons = (channel.failure(video) for channel in self.channels.values())
        return next(filter(None, reasons), "its features did not reach the store")
