"""How often a head is right about a single snippet, as Sports-1M is scored."""

from dataclasses import replace

import numpy as np

from dovf.encoders import Max, Mean
from dovf.evaluation.metrics import hits_at
from dovf.models import Network
from dovf.pipeline.classifier import BagSource, Classifier, Targets
from dovf.pipeline.recipe import Stream


def scores_snippets(stream: Stream) -> bool:
    """Whether a row is a snippet, and one alone gives a vector of the kind that the head knows."""
    network = stream.extractor
    whole_snippets = isinstance(network, Network) and network.maps in ("mean", "flatten")
    return whole_snippets and isinstance(stream.encoder, Mean | Max) and not stream.join


def clip_hits(
    classifier: Classifier, name: str, bags: BagSource, targets: Targets
) -> dict[str, float | None]:
    """Hit@1 and hit@5 over all the snippets of some videos, for the stream `name`."""
    alone = replace(classifier, streams={name: classifier.streams[name]})
    encoders = alone.streams[name].encoders
    hits = []
    for video, truth in enumerate(targets.truth):
        own = [e.transform(list(bags(name, o)[video].values[:, None])) for o, e in encoders.items()]
        known = alone.stream_scores(alone.combine({name: np.hstack(own)}))[name]
        scores = alone.widened(known, targets.classes)
        hits.append([hits_at(k, scores, truth) for k in (1, 5)])
    first, five = np.hstack(hits).mean(axis=1).tolist()
    return {"hit@1": first, "hit@5": five if len(targets.classes) > 5 else None}
