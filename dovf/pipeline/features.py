"""Making sure that the store holds a recipe's features of some videos."""

import logging
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dovf import thumbnails
from dovf.bag import Bag
from dovf.data import Clip
from dovf.data.protocol import Roster
from dovf.data.workers import HUNG
from dovf.errors import InputError, unknown
from dovf.extractor import Extractor
from dovf.pipeline.building import build_recipe
from dovf.pipeline.layering import Config
from dovf.pipeline.recipe import Recipe
from dovf.plan import Plan
from dovf.store import Channel, FeatureStore

log = logging.getLogger(__name__)

Hung = set[tuple[str, str]]
"""Readers, each with the digest of a video that it has hung on."""


class Features(Roster):
    """A collection's features in a store.

    Args:
        hung: Shared by the runs of one command, so that it waits for each such video only once.

    Attributes:
        channels: Where they are, by stream and output.
        n_decoded: Videos that had to be extracted.
    """

    def __init__(self, clips: Sequence[Clip], recipe: Recipe, hung: Hung | None = None) -> None:
        self.recipe, self.store = recipe, FeatureStore(recipe.store, create=True)
        self.hung = set() if hung is None else hung
        super().__init__(clips, self.store)
        self.channels: dict[tuple[str, str], Channel] = {}
        self.n_decoded = 0
        self._by_name = {clip.name: clip for clip in reversed(self.files)}
        self._skip_hung()

    def skip(self, clip: Clip, reason: str) -> None:
        if reason == HUNG:
            self.hung.add((self.recipe.reader, self.files[clip].digest))
        super().skip(clip, reason)

    def _skip_hung(self) -> None:
        for clip, file in list(self.files.items()):
            if (self.recipe.reader, file.digest) in self.hung:
                self.skip(clip, HUNG)

    @property
    def names(self) -> list[str]:
        """Of the videos that could be read, in the order of `bags`."""
        return [clip.name for clip in self.files]

    def bags(self, channel: str, clips: Iterable[Clip] | None = None) -> Sequence[Bag]:
        """The bags of a channel such as `appearance/pooled`, read as they are asked for."""
        by_name = {"/".join(source): stored for source, stored in self.channels.items()}
        if channel not in by_name:
            raise unknown("channel", channel, by_name)
        return by_name[channel].bags(
            [self.files[c] for c in (self.files if clips is None else clips)]
        )

    def filmstrip(self, name: str) -> bytes | None:
        """A JPEG of some frames of the video with this name, if the store has one."""
        file = self.files.get(self._by_name[name]) if name in self._by_name else None
        return thumbnails.filmstrip(self.store, file) if file else None

    def extract(self, extractors: Mapping[str, Extractor], clips: Iterable[Clip]) -> None:
        """Compute whatever the store lacks of these clips."""
        hardware = self.recipe.trainer
        plan = Plan(extractors, self.store, self.recipe.reader, hardware.settled_precision)
        self.channels |= plan.features
        self._skip_hung()
        wanted = {clip: self.files[clip] for clip in clips if clip in self.files}
        tasks = plan.tasks(wanted.values())
        if not tasks:
            return
        log.info(
            "Extracting %d of %d videos for %s", len(tasks), len(wanted), ", ".join(extractors)
        )
        started = time.perf_counter()
        from dovf.pipeline.launching import ExtractionJob

        ExtractionJob(plan, tasks, hardware).launch()
        failures = {
            t.video.digest: plan.failure(t.video) for t in plan.tasks(t.video for t in tasks)
        }
        for clip, file in wanted.items():
            if file.digest in failures:
                self.skip(clip, failures[file.digest])
        if done := len(tasks) - len(failures):
            self.n_decoded += done
            seconds = time.perf_counter() - started
            log.info("Extracted %d videos in %.1f s, %.2f s each", done, seconds, seconds / done)


def extract(
    data: str | os.PathLike[str] | None = None, *, config: Config = None, **settings: Any
) -> Features:
    """Store the recipe's local features of every video in `data`, labelled or not.

    Args:
        config: YAML files, shipped names or dictionaries, laid over one another in order.
        settings: Any setting of a recipe, such as `store="features"`.
    """
    recipe = build_recipe(config, settings | ({"data": data} if data else {}))
    for name, stream in recipe.streams.items():
        if stream.training:
            raise InputError(
                f"The stream {name} needs training; use dovf run, or give its extractor weights."
            )
    clips = recipe.protocol.collection().clips
    features = Features(clips, recipe)
    features.extract(
        {n: s.extractor.for_split(recipe.split) for n, s in recipe.streams.items()}, clips
    )
    if not features.files:
        raise InputError(f"None of the videos in {recipe.data} could be read.")
    return features
