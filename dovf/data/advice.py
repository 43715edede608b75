"""Telling the user what is odd about a split, though it can be run."""

import logging
from collections import defaultdict

from dovf.data.collection import Split
from dovf.data.protocol import Roster
from dovf.errors import some

log = logging.getLogger(__name__)


def log_doubts(listed: Split, classes: list[str], roster: Roster) -> None:
    split = roster.usable(listed)
    log.info("%s has %d classes: %s", split.name, len(classes), some(classes, most=12))
    trained, tested = ({str(clip.label) for clip in part} for part in (split.train, split.test))
    labels_of = defaultdict(set)
    for clip in split.clips:
        labels_of[roster.files[clip].digest].add(clip.label)
    doubts = {
        "These classes have no training video, so their test videos count as wrong": tested
        - trained,
        "These classes have no test video, so the accuracy says nothing of them": trained - tested,
        "These are identical files with different labels": {
            clip.name for clip in split.clips if len(labels_of[roster.files[clip].digest]) > 1
        },
    }
    for doubt, names in doubts.items():
        if names:
            log.warning("%s: %s", doubt, some(sorted(names)))
