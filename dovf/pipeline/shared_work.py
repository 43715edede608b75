"""The trainings and extractions that an ablation's cells need, each counted once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from dovf.data import Clip, Split
from dovf.extractor import Extractor
from dovf.pipeline.features import Features
from dovf.pipeline.runs import Run
from dovf.store.store import key_of


@dataclass
class Pass:
    """One decoding of some videos, for all the extractors that want them."""

    run: Run
    clips: list[Clip]
    extractors: dict[str, Extractor] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)

    def add(self, stream: str, extractor: Extractor, variant: object = None) -> None:
        """Extractors that differ only in their outputs become one, so layers share a forward pass.

        Args:
            variant: Tells apart networks that are alike now but will be trained differently.
        """
        fresh = f"{stream}-{len(self._names) + 1}" if stream in self.extractors else stream
        name = self._names.setdefault(key_of([extractor.identity(), str(variant)]), fresh)
        earlier = self.extractors.get(name, extractor)
        outputs = list(dict.fromkeys([*earlier.outputs, *extractor.outputs]))
        self.extractors[name] = earlier.with_outputs(outputs)

    def execute(self) -> None:
        # The run's own would lose a video that only another cell's extractor fails on.
        own = self.run.features
        clips = [clip for clip in self.clips if clip in own.files]
        Features(clips, own.recipe, own.hung).extract(self.extractors, clips)


class Passes:
    def __init__(self) -> None:
        self._passes: dict[object, Pass] = {}

    def of(self, run: Run, stream: str, split: Split) -> Pass:
        """The pass that serves a stream on a split."""
        clips = split.clips if run.recipe.streams[stream].varies_by_split else run.clips
        recipe = run.recipe
        key = (recipe.store, recipe.reader, recipe.trainer.settled_precision, *clips)
        return self._passes.setdefault(key, Pass(run, clips))

    def __iter__(self) -> Iterator[Pass]:
        return iter(self._passes.values())


def needs(run: Run) -> Iterable[tuple[str, Split]]:
    """Each stream, with each split on which it has other weights."""
    splits = run.splits()
    for name, stream in run.recipe.streams.items():
        for split in splits if stream.varies_by_split else splits[:1]:
            yield name, split
