"""What is known of a set of videos before any is opened."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dovf.errors import InputError

ROLES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing", "eval", "evaluation", "holdout"], "test"),
}
"""What folders and manifests call the parts of a split."""
# Not those of 1.5 and 15, -1 and 1, A- and A, or C++ and C.
_MARK = r"[\s_.,'\u2018\u2019\u2010-\u2015-]"
MARKS = re.compile(rf"(?<=[^\W\d_]){_MARK}+(?=[^\W_])|(?<=\d){_MARK}+(?=[^\W\d_])|[.,;:]+$")


@dataclass(frozen=True)
class Clip:
    """One video.

    Args:
        name: Unique in its collection: the path from the collection's root.
        group: Clips with the same one share a source, and stay on one side of a drawn split.
        other_labels: As right as `label`.
    """

    path: Path
    name: str
    label: str | None = None
    group: str | None = None
    other_labels: tuple[str, ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        return () if self.label is None else (self.label, *self.other_labels)


@dataclass(frozen=True)
class Split:
    """Training videos, and those that are only scored.

    Args:
        folds: If there are any, each is held out in turn, and every video both trains and tests.
    """

    number: int
    train: list[Clip]
    test: list[Clip]
    val: list[Clip] = field(default_factory=list)
    folds: list[list[Clip]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"split{self.number}"

    @property
    def clips(self) -> list[Clip]:
        return list(dict.fromkeys(self.train + self.val + self.test))

    @property
    def n_train(self) -> int:
        """With folds, the fewest that any of them leaves to train on."""
        return len(self.train) - max(map(len, self.folds), default=0)

    def without(self, fold: list[Clip]) -> list[Clip]:
        held_out = set(fold)
        return [clip for clip in self.train if clip not in held_out]


@dataclass(frozen=True)
class Collection:
    """The videos that were found.

    Args:
        classes: The labels in use, in order.
        splits: Those that the user gave, if any.
        n_absent: Videos that are listed but not there.
        n_unlisted: Videos that are there but on no list.
        multilabel: Whether the lists allow a video several labels.
    """

    clips: list[Clip]
    classes: list[str]
    splits: list[Split] = field(default_factory=list)
    n_absent: int = 0
    n_unlisted: int = 0
    multilabel: bool = False


def role_named(name: str) -> str | None:
    """`train`, `val` or `test`, for a name such as Training or test_set."""
    return ROLES.get(re.sub(r"[ _-]?(set|data|videos|clips)$", "", name.lower()))


def clean_label(text: str) -> str:
    """One spelling for a class, as macOS decomposes the accents in file names."""
    return unicodedata.normalize("NFC", text.strip())


def check_spelling(source: Path | str, labels: Iterable[str]) -> None:
    """Refuse classes that differ only in case, or in the marks between and after their words."""
    spellings: dict[str, str] = {}
    for label in labels:
        first = spellings.setdefault(
            MARKS.sub("", unicodedata.normalize("NFKC", label).casefold()), label
        )
        if first != label:
            raise InputError(
                f"{source} has both '{first}' and '{label}'; spell a class one way, "
                "or tell two classes apart by more than case and punctuation."
            )


def labels_in(clips: Iterable[Clip]) -> set[str]:
    return {label for clip in clips for label in clip.labels}


def sorted_classes(clips: Iterable[Clip]) -> list[str]:
    return sorted(labels_in(clips), key=lambda label: (label.casefold(), label))


def given_splits(roles: Mapping[Clip, str | None]) -> list[Split]:
    """The split that the roles describe. Without test videos, the val videos are tested."""
    train, val, test = (
        [clip for clip in roles if roles[clip] == role] for role in ("train", "val", "test")
    )
    if not val and not test:
        return []
    return [Split(1, train, test or val, val if test else [])]
