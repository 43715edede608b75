"""The feature store."""

import hashlib
import json
import os
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from dovf.bag import Bag
from dovf.errors import InputError, VideoError, some, unknown
from dovf.store.atomic import read_note, write_json
from dovf.store.channel import Channel
from dovf.store.outdated import Outdated
from dovf.store.videos import VideoFile, VideoIndex

FORMAT, VERSION = "dovf-store", 1


def default_store() -> Path:
    """`DOVF_STORE`, or the user's cache folder."""
    return Path(os.environ.get("DOVF_STORE") or user_cache_path("dovf") / "store")


def key_of(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]


class FeatureStore:
    """Bags of local features, keyed by a video's bytes and by all that shaped them.

    Every file appears by an atomic rename, so any number of processes may share a store.

    Args:
        root: Its folder. By default, `default_store()`.
        create: Whether to start a store if there is none there.
    """

    def __init__(self, root: str | os.PathLike[str] | None = None, *, create: bool = False) -> None:
        self.root = Path(root or default_store()).expanduser().absolute()
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"The store {self.root} is a file, not a folder.")
        marker = self.root / "dovf-store.json"
        if create and not read_note(marker):
            write_json(marker, {"format": FORMAT, "version": VERSION})
        if not marker.exists():
            raise InputError(f"There is no feature store in {self.root}.")
        if (version := read_note(marker).get("version", VERSION)) != VERSION:
            raise InputError(
                f"The store {self.root} has format {version}, but this dovf reads {VERSION}; "
                "upgrade dovf."
            )
        self.index = VideoIndex(self.root / "index", Outdated(self.root / "channels"))

    @property
    def scratch(self) -> Path | None:
        """A folder for large temporary files, or None, for the system's, if this is read-only."""
        return self.root if os.access(self.root, os.W_OK) else None

    def channels(self) -> list[Channel]:
        """Those that hold anything."""
        notes = [
            n
            for n in self.root.glob("channels/*/channel.json")
            if any(p != n for p in n.parent.iterdir())
        ]
        return sorted((Channel(note.parent) for note in notes), key=lambda c: (c.name, c.key))

    def channel(self, name: str) -> Channel:
        """The one channel that has this name, or whose key starts so."""
        channels = self.channels()
        matches = [c for c in channels if name == c.name or (name and c.key.startswith(name))]
        if not matches:
            raise unknown("channel", name, [c.name for c in channels])
        if len(matches) > 1:
            keys = some((channel.key for channel in matches), most=8)
            raise InputError(f"Several channels match '{name}'; give one of the keys {keys}.")
        return matches[0]

    def open_channel(self, name: str, identity: dict[str, Any]) -> Channel:
        """The channel for features made as `identity` says, started if it is new."""
        channel = Channel(self.root / "channels" / key_of(identity))
        if key_of(channel.identity) != channel.key:
            write_json(channel.folder / "channel.json", {"name": name, "identity": identity})
        return channel

    def require_current(self, video: VideoFile) -> None:
        """Refuse what was read from a file that no longer has the bytes that it is known by."""
        if not self.index.is_current(video):
            raise VideoError(video.path, "it changed while it was being read")

    def videos(self, channel: str) -> list[VideoFile]:
        """The files that a channel has features of, by name. A moved file counts once."""
        self.index.renew()
        stored, copies = self.channel(channel).digests(), defaultdict(list)
        for video in sorted(self.index, key=lambda video: video.path):
            if video.digest in stored:
                copies[video.digest].append(video)
        places = ([v for v in same if v.path.exists()] or same[:1] for same in copies.values())
        return sorted(chain.from_iterable(places), key=lambda video: (video.name, video.path))

    def read(self, channel: str, video: str | os.PathLike[str]) -> Bag:
        """The bag of a video file, or of any copy of it."""
        return self.channel(channel).read(self.index.identify(Path(video)))
