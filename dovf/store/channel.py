"""The stored bags of one kind of local feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np

from dovf.bag import Bag
from dovf.errors import InputError
from dovf.store.atomic import read_note, write_json
from dovf.store.entries import Arrays, digest_of, read_entry, write_entry
from dovf.store.outdated import MARK
from dovf.store.videos import VideoFile


@dataclass(frozen=True)
class Channel:
    """A folder of entries, one a video, made with the same weights and settings."""

    folder: Path

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def name(self) -> str:
        """The stream and output that it was first made for, such as `appearance/pooled`."""
        return read_note(self.folder / "channel.json").get("name", "?")

    @property
    def identity(self) -> dict[str, Any]:
        """What the key is the hash of."""
        return read_note(self.folder / "channel.json").get("identity", {})

    def entries(self) -> list[Path]:
        return sorted(self.folder.glob("*.safetensors"))

    def entry(self, video: VideoFile, part: int | None = None) -> Path:
        """A video's file. Cached flow has several, told apart by `part`."""
        return self.folder / f"{video.digest}{'' if part is None else f'-{part}'}.safetensors"

    def digests(self) -> set[str]:
        """Of the videos that have an entry."""
        return set(map(digest_of, self.entries()))

    def __contains__(self, video: VideoFile) -> bool:
        """Whether the video has an entry that is undamaged."""
        return read_entry(self.entry(video)) is not None

    def read(self, video: VideoFile) -> Bag:
        arrays = self._arrays(video)
        return Bag(arrays["values"], arrays["times"], arrays.get("positions"))

    def duration(self, video: VideoFile) -> float:
        """The video's length in seconds."""
        return float(self._arrays(video)["duration"])

    def bags(self, videos: Sequence[VideoFile]) -> Sequence[Bag]:
        """The bags of `videos`, each read only when it is asked for."""
        return _StoredBags(self, videos)

    def write(self, video: VideoFile, bag: Bag, duration: float) -> None:
        arrays = {name: array for name, array in vars(bag).items() if array is not None}
        write_entry(self.entry(video), arrays | {"duration": np.array(duration)} | MARK)
        self._failure_note(video).unlink(missing_ok=True)

    def note_failure(self, video: VideoFile, reason: str) -> None:
        """Tell other processes why an entry is missing. The video is still tried next time."""
        if self.failure(video) != reason:  # The store may be read-only.
            write_json(self._failure_note(video), {"reason": reason})

    def failure(self, video: VideoFile) -> str | None:
        return read_note(self._failure_note(video)).get("reason")

    def _failure_note(self, video: VideoFile) -> Path:
        return self.entry(video).with_suffix(".failed")

    def _arrays(self, video: VideoFile) -> Arrays:
        arrays = read_entry(self.entry(video))
        if arrays is None:
            raise InputError(
                f"The store has no sound {self.name} entry for {video.path}; extract it."
            )
        return arrays


@dataclass(frozen=True)
class _StoredBags(Sequence[Bag]):
    channel: Channel
    videos: Sequence[VideoFile]

    def __len__(self) -> int:
        return len(self.videos)

    @overload
    def __getitem__(self, index: int) -> Bag: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Bag]: ...
    def __getitem__(self, index: int | slice) -> Bag | Sequence[Bag]:
        if isinstance(index, slice):
            return _StoredBags(self.channel, self.videos[index])
        return self.channel.read(self.videos[index])
