"""Telling the user what is odd about a split, though it can be run."""

import logging
from collections import Counter, defaultdict

from dovf.data.collection import Split, labels_in
from dovf.data.protocol import Roster
from dovf.errors import some

log = logging.getLogger(__name__)


def log_doubts(listed: Split, classes: list[str], roster: Roster, group: str | None) -> None:
    split = roster.usable(listed)
    log.info("%s has %d classes: %s", split.name, len(classes), some(classes, most=12))
    trained, tested = labels_in(split.train), labels_in(split.test)
    labels_of = defaultdict(set)
    for clip in split.clips:
        labels_of[roster.files[clip].digest].add(clip.labels)
    folds_with = Counter(label for fold in split.folds for label in labels_in(fold))
    doubts = {
        "These classes have no training video, so their test videos count as wrong": tested
        - trained,
        "These classes have no test video, so the accuracy says nothing of them": trained - tested,
        "These classes lie in one fold only, so their videos count as wrong": {
            label for label, count in folds_with.items() if count == 1
        },
        "These are identical files with different labels": {
            clip.name for clip in split.clips if len(labels_of[roster.files[clip].digest]) > 1
        },
    }
    if split.folds and len(split.folds) > len(set(roster.groups(group).values())):
        log.warning("Clips of one source train and test each other; --folds groups prevents that")
    for doubt, names in doubts.items():
        if names:
            log.warning("%s: %s", doubt, some(sorted(names)))
