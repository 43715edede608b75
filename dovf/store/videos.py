"""Knowing a video by its bytes, without reading them every time."""

import errno
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dovf.errors import VideoError
from dovf.store.atomic import read_note, write_json
from dovf.store.outdated import Outdated
from dovf.video.frame_folders import frame_files, frame_rate
from dovf.video.revisions import READING


@dataclass(frozen=True)
class VideoFile:
    """A file or folder of frames, its name in its collection, and the SHA-256 of its bytes."""

    path: Path
    name: str
    digest: str


class VideoIndex:
    """Remembers each file's digest for as long as its size and times of change stay the same."""

    def __init__(self, folder: Path, outdated: Outdated) -> None:
        self.folder, self._outdated = folder, outdated

    def identify(self, path: Path, name: str | None = None) -> VideoFile:
        path = path.absolute()
        note = read_note(self._note_path(path))
        try:
            stamp = _stamp(path)
            digest = note["digest"] if note.get("stamp") == stamp else _hash(path)
        except OSError as error:
            raise VideoError(path, str(error.strerror).lower()) from error
        name = name or note.get("name", path.name)
        content = {"digest": digest, "reading": READING}
        if note | content != note:
            self._outdated.drop(path, digest)
        fresh = {"path": str(path), "name": name, "stamp": stamp} | content
        if fresh != note:
            self._remember(path, fresh)
        return VideoFile(path, name, digest)

    def renew(self) -> None:
        """Identify again the files that only an earlier release has seen."""
        for note in self._notes():
            if note.get("reading") != READING:
                with suppress(VideoError):
                    self.identify(Path(note["path"]))

    def __iter__(self) -> Iterator[VideoFile]:
        """Every file as it was when last seen."""
        return (VideoFile(Path(n["path"]), n["name"], n["digest"]) for n in self._notes())

    def is_current(self, video: VideoFile) -> bool:
        """Whether the file is still there with the same bytes."""
        try:
            return (
                self.identify(video.path).digest == video.digest if video.path.exists() else False
            )
        except VideoError:
            return False

    def forget(self, video: VideoFile) -> None:
        self._note_path(video.path).unlink(missing_ok=True)

    def _notes(self) -> list[dict[str, Any]]:
        notes = map(read_note, self.folder.glob("*.json"))
        return [note for note in notes if note.keys() >= {"path", "name", "digest"}]

    def _remember(self, path: Path, note: dict[str, Any]) -> None:
        """A note only saves time, so a read-only store serves without it."""
        try:
            write_json(self._note_path(path), note)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise

    def _note_path(self, path: Path) -> Path:
        return self.folder / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}.json"


def _stamp(path: Path) -> list[int] | str:
    if path.is_dir():
        return _of_frames(path, lambda file: (file.name, _status(file)))
    return _status(path)


def _hash(path: Path) -> str:
    return _of_frames(path, _file_hash) if path.is_dir() else _file_hash(path)


def _of_frames(folder: Path, fact: Callable[[Path], object]) -> str:
    """A digest of a folder's frame rate, and of a fact about each of its frames."""
    facts = [frame_rate(folder), *map(fact, frame_files(folder))]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _status(path: Path) -> list[int]:
    # ctime moves even when a copy restores the modification time.
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _file_hash(path: Path) -> str:
    if not path.is_file():
        raise VideoError(path, "it is not a file")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
