"""Removing what an earlier release stored of the videos that are now read otherwise."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from dovf.store.entries import digest_of, read_entry
from dovf.video.revisions import READING, was_read_otherwise

MARK = {"reading": np.array(READING)}
"""Part of every entry that is made of a video."""


@dataclass
class Outdated:
    channels: Path

    def drop(self, path: Path, digest: str) -> None:
        """Only a file with entries is opened. Having been decoded before, it needs no worker."""
        if digest in self._stored and was_read_otherwise(path):
            for entry in self.channels.glob(f"*/{digest}*.safetensors"):
                if (read_entry(entry) or {}).get("reading") != READING:
                    entry.unlink(missing_ok=True)

    @cached_property
    def _stored(self) -> set[str]:
        return set(map(digest_of, self.channels.glob("*/*.safetensors")))
