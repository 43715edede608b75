"""What is known of a set of videos before any is opened."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

ROLES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation", "holdout"], "test"),
}
"""What folders and manifests call the parts of a split."""


@dataclass(frozen=True)
class Clip:
    """One video.

    Args:
        name: Unique in its collection: the path from the collection's root.
        group: Clips with the same one share a source, and stay on one side of a drawn split.
    """

    path: Path
    name: str
    label: str | None = None
    group: str | None = None


@dataclass(frozen=True)
class Split:
    """Training videos, and those that are only scored."""

    number: int
    train: list[Clip]
    test: list[Clip]
    val: list[Clip] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"split{self.number}"

    @property
    def clips(self) -> list[Clip]:
        return self.train + self.val + self.test


@dataclass(frozen=True)
class Collection:
    """The videos that were found.

    Args:
        classes: The labels in use, in order.
        splits: Those that the user gave, if any.
        n_absent: Videos that are listed but not there.
        n_unlisted: Videos that are there but on no list.
    """

    clips: list[Clip]
    classes: list[str]
    splits: list[Split] = field(default_factory=list)
    n_absent: int = 0
    n_unlisted: int = 0


def role_named(name: str) -> str | None:
    """`train`, `val` or `test`, for a name such as Training or test_set."""
    return ROLES.get(re.sub(r"[ _-]?(set|data|videos|clips)$", "", name.lower()))


def clean_label(text: str) -> str:
    """One spelling for a class, as macOS decomposes the accents in file names."""
    return unicodedata.normalize("NFC", text.strip())


def sorted_classes(clips: Iterable[Clip]) -> list[str]:
    labels = {clip.label for clip in clips if clip.label is not None}
    return sorted(labels, key=lambda label: (label.casefold(), label))


def given_splits(roles: Mapping[Clip, str | None]) -> list[Split]:
    """The split that the roles describe. Without test videos, the val videos are tested."""
    train, val, test = (
        [clip for clip in roles if roles[clip] == role] for role in ("train", "val", "test")
    )
    if not val and not test:
        return []
    return [Split(1, train, test or val, val if test else [])]
