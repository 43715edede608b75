"""Where some extractors' features go in a store, and what it still lacks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dovf import thumbnails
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
    """Named extractors, bound to a store. Thumbnails ride along on any pass that they need.

    Attributes:
        features: Where each output of each given extractor goes.
        channels: The same, and where the thumbnails go.
    """

    def __init__(
        self,
        extractors: Mapping[str, Extractor],
        store: FeatureStore,
        reader: Reader = "pyav",
        precision: Precision = "32-true",
    ) -> None:
        self.extractors = {**extractors, thumbnails.NAME: thumbnails.Thumbnails()}
        self.store, self.reader, self.precision = store, reader, precision
        self.features: dict[tuple[str, str], Channel] = {}
        for name, extractor in extractors.items():
            extractor.cache_in(store, reader)
            identity: dict[str, Any] = {"extractor": extractor.identity(), "reader": reader}
            if extractor.uses_device:
                identity["precision"] = precision
            for output in extractor.outputs:
                channel = store.open_channel(f"{name}/{output}", identity | {"output": output})
                self.features[name, output] = channel
        self._strips = thumbnails.channel_in(store)
        self.channels = self.features | {(thumbnails.NAME, thumbnails.OUTPUT): self._strips}

    def tasks(self, videos: Iterable[VideoFile]) -> list[Task]:
        """What is left to do. Copies of a video, and streams that share a channel, count once."""
        makers = {channel: name for (name, _), channel in self.features.items()}
        tasks = []
        for video in {video.digest: video for video in videos}.values():
            if names := sorted({name for channel, name in makers.items() if video not in channel}):
                tasks.append(
                    Task(video, names if video in self._strips else [*names, thumbnails.NAME])
                )
        return tasks

    def failure(self, video: VideoFile) -> str:
        """Why a video is still lacking after extraction."""
        reasons = (channel.failure(video) for channel in self.features.values())
        return next(filter(None, reasons), "its features did not reach the store")
