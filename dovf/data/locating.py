"""Finding what a list names, though the list was written on another system."""

# A Path for every step of every row would take most of the time.
# ruff: noqa: PTH110, PTH111, PTH112, PTH114, PTH118, PTH208

import os
import unicodedata
from pathlib import Path


class Locator:
    """Relative paths start at `root`. Folders are listed once, as a list may have millions of rows.

    Windows and macOS ignore a name's case, and macOS how its accents are composed. So does this,
    where the exact name is not there and only one other fits.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[str, dict[str, str | None]] = {}
        self._real: dict[str, str] = {}

    def place(self, written: str) -> str:
        """The path as it is on disk or, if there is no such thing, as it is written."""
        path = os.path.join(self.root, os.path.expanduser(written.replace("\\", "/")))
        return self._respelt(path) or path

    def find(self, written: str) -> Path | None:
        return Path(path) if os.path.exists(path := self.place(written)) else None

    def identity(self, place: str) -> str:
        """The same for all the ways to one file."""
        folder, name = os.path.split(place.rstrip("/"))
        if os.path.islink(place):
            return os.path.realpath(place)
        if folder not in self._real:
            self._real[folder] = os.path.realpath(folder)
        return os.path.join(self._real[folder], name)

    def _respelt(self, path: str, levels: int = 8) -> str | None:
        if os.path.lexists(path):
            return path
        folder, name = os.path.split(path.rstrip("/"))
        if folder not in self._listings and levels:
            self._listings[folder] = _listing(self._respelt(folder, levels - 1))
        return self._listings.get(folder, {}).get(_folded(name))


def listed_name(written: str) -> str:
    """One spelling for a path in a list."""
    return Path(written.replace("\\", "/")).as_posix()


def _listing(folder: str | None) -> dict[str, str | None]:
    paths: dict[str, str | None] = {}
    if folder and os.path.isdir(folder) and os.access(folder, os.R_OK):
        for name in os.listdir(folder):
            paths[_folded(name)] = None if _folded(name) in paths else os.path.join(folder, name)
    return paths


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
