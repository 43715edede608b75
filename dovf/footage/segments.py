"""From the scores of overlapping windows to labelled stretches of time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit

from dovf.heads import probabilities
from dovf.pipeline.classifier import Classifier

SWITCH_COST = 1.0
"""What a change of label must gain, in log-probability summed over one window's length."""
STRANGE_LEAD = 3.0
"""Log-odds of unknown in a strange window."""


@dataclass(frozen=True)
class Segment:
    """A stretch of a video, in seconds.

    Args:
        score: The label's mean probability there.
        known: False where the stretch is like no trained class.
    """

    start: float
    end: float
    label: str
    score: float
    known: bool = True


def unknown_label(classes: list[str]) -> str:
    """`unknown`, in as many brackets as it takes to be no class's name."""
    label = "unknown"
    while label in {name.casefold() for name in classes}:
        label = f"({label})"
    return label


def segments_of(
    spans: np.ndarray, margins: np.ndarray, strange: np.ndarray, classifier: Classifier
) -> list[Segment]:
    """Segments that cover the video. Each moment goes by the window whose middle is nearest.

    Args:
        strange: For each window, whether its features are like no class's, whatever its margins.
    """
    middles, temperature = spans.mean(axis=1), classifier.temperature
    edges = np.array([0, *(middles[1:] + middles[:-1]) / 2, spans[-1, 1]])
    # Unknown is one more class, whose score is the threshold unless the window is strange.
    floor = -np.inf if classifier.unknown_below is None else classifier.unknown_below
    best = margins.max(axis=1)
    lead = floor - best
    if floor > -np.inf:
        lead[strange] = lead[strange].clip(min=STRANGE_LEAD * temperature)
    evidence = np.column_stack([margins, best + lead]) / temperature
    chances = np.column_stack([probabilities(margins, temperature), expit(lead / temperature)])
    shares = np.diff(edges) / np.ptp(spans[0])
    path = best_path(evidence * shares[:, None], SWITCH_COST)
    labels = [*classifier.classes, unknown_label(classifier.classes)]
    segments = []
    for first, end in pairwise([0, *np.flatnonzero(np.diff(path)) + 1, len(path)]):
        state = int(path[first])
        score = float(np.average(chances[first:end, state], weights=shares[first:end]))
        start, stop = edges[[first, end]].round(3).tolist()
        segments.append(Segment(start, stop, labels[state], score, state < len(labels) - 1))
    return segments


def best_path(evidence: np.ndarray, switch_cost: float) -> np.ndarray:
    """A column for each row, with the most evidence in all, less the cost of changes (Viterbi)."""
    totals = evidence.copy()
    for before, row in pairwise(totals):
        row += np.maximum(before, before.max() - switch_cost)
    path = [totals[-1].argmax()]
    for row in totals[-2::-1]:
        path.append(path[-1] if row[path[-1]] >= row.max() - switch_cost else row.argmax())
    return np.array(path[::-1])
