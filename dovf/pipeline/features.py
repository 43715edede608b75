"""Making sure that the store holds a recipe's features of some videos."""

import logging
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dovf.bag import Bag
from dovf.data import Clip, Collection, read_collection
from dovf.errors import InputError, VideoError, unknown
from dovf.extractor import Extractor
from dovf.pipeline.building import build_recipe
from dovf.pipeline.layering import Config
from dovf.pipeline.recipe import Recipe
from dovf.store import Channel, FeatureStore, VideoFile

log = logging.getLogger(__name__)


class Features:
    """A collection's features in a store.

    Attributes:
        files: The videos that could be read.
        skipped: The others, each with the reason.
        channels: Where the features are, by stream and output.
        n_decoded: Videos that were not in the store yet.
    """

    def __init__(self, clips: Sequence[Clip], recipe: Recipe) -> None:
        self.recipe, self.store = recipe, FeatureStore(recipe.store, create=True)
        self.files: dict[Clip, VideoFile] = {}
        self.skipped: dict[Clip, str] = {}
        self.channels: dict[tuple[str, str], Channel] = {}
        self.n_decoded = 0
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(self.store.index.identify, c.path, c.name) for c in clips]
        for clip, job in zip(clips, jobs, strict=True):
            try:
                self.files[clip] = job.result()
            except VideoError as error:
                self._skip(clip, error.reason)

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

    def extract(self, extractors: Mapping[str, Extractor], clips: Iterable[Clip]) -> None:
        """Compute whatever the store lacks of these clips."""
        self.channels = {
            (name, output): self.store.open_channel(
                f"{name}/{output}", identity | {"output": output}
            )
            for name, identity in ((n, self._identity(e)) for n, e in extractors.items())
            for output in extractors[name].outputs
        }
        wanted = [clip for clip in clips if clip in self.files]
        distinct = {self.files[clip].digest: self.files[clip] for clip in wanted}
        lacking = {video: names for video in distinct.values() if (names := self._lacking(video))}
        log.info(
            "%d of %d videos are in the store already", len(distinct) - len(lacking), len(distinct)
        )
        if not lacking:
            return
        started = time.perf_counter()
        self._compute(extractors, lacking)
        failures = {v.digest: self._failure(v) for v in lacking if self._lacking(v)}
        for clip in wanted:
            if reason := failures.get(self.files[clip].digest):
                self._skip(clip, reason)
        if done := len(lacking) - len(failures):
            self.n_decoded += done
            seconds = time.perf_counter() - started
            log.info("Extracted %d videos in %.1f s, %.2f s each", done, seconds, seconds / done)

    def _identity(self, extractor: Extractor) -> dict[str, Any]:
        identity: dict[str, Any] = {"extractor": extractor.identity(), "reader": self.recipe.reader}
        if extractor.uses_device:
            identity["precision"] = self.recipe.trainer.settled_precision
        return identity

    def _lacking(self, video: VideoFile) -> list[str]:
        """The extractors that must still see a video. Streams that share one need it once."""
        sources = {channel: name for (name, _), channel in self.channels.items()}
        return sorted({name for channel, name in sources.items() if video not in channel})

    def _compute(
        self, extractors: Mapping[str, Extractor], lacking: Mapping[VideoFile, list[str]]
    ) -> None:
        from dovf.data.chunks import Task
        from dovf.pipeline.launching import Job

        tasks = [Task(video, names) for video, names in lacking.items()]
        needed = {name: extractors[name] for name in sorted(set().union(*lacking.values()))}
        recipe = self.recipe
        Job(tasks, needed, self.store, self.channels, recipe.reader, recipe.trainer).launch()

    def _failure(self, video: VideoFile) -> str:
        reasons = (channel.failure(video) for channel in self.channels.values())
        return next(filter(None, reasons), "its features did not reach the store")

    def _skip(self, clip: Clip, reason: str) -> None:
        log.warning("Skipping %s: %s", clip.path, reason)
        self.files.pop(clip, None)
        self.skipped[clip] = reason


def collection_of(recipe: Recipe) -> Collection:
    if recipe.data is None:
        raise InputError("Name the videos: a folder or a CSV manifest.")
    collection = read_collection(recipe.data, recipe.splits)
    if collection.n_absent:
        log.warning("%d listed videos are absent", collection.n_absent)
    return collection


def extract(
    data: str | os.PathLike[str] | None = None, *, config: Config = None, **settings: Any
) -> Features:
    """Store the recipe's local features of every video in `data`, labelled or not.

    Args:
        config: YAML files, shipped names or dictionaries, laid over one another in order.
        settings: Any setting of a recipe, such as `store="features"`.
    """
    recipe = build_recipe(config, settings | ({"data": data} if data else {}))
    clips = collection_of(recipe).clips
    features = Features(clips, recipe)
    features.extract(recipe.extractors, clips)
    if not features.files:
        raise InputError(f"None of the videos in {recipe.data} could be read.")
    return features
