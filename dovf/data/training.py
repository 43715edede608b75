"""The LightningDataModule of training."""

from dataclasses import replace
from typing import Any

import torch
from lightning import LightningDataModule, Trainer
from torch.utils.data import DataLoader, Dataset

from dovf.data.collection import Clip, Split
from dovf.data.flow_fields import FlowCache
from dovf.data.preparation import fill_flow_cache, probe
from dovf.data.protocol import Protocol, Roster, require_one_label
from dovf.data.snippets import (
    Batch,
    EpochSampler,
    EvaluationSnippets,
    Example,
    SnippetReader,
    TrainingSnippets,
)
from dovf.data.splitting import draw_split
from dovf.data.workers import settle_worker
from dovf.errors import InputError, require_positive
from dovf.hardware import default_workers
from dovf.store import FeatureStore
from dovf.video import Reader
from dovf.video.sampling import Amount
from dovf.video.views import View


class PatientLoader(DataLoader[Batch]):
    """Starts its workers at the first batch. A resumed run knows its epoch only by then."""

    def __iter__(self) -> Any:
        yield from super().__iter__()


class VideoData(LightningDataModule):
    """One split of labelled videos, read as the model's blueprint and `drawing` say.

    Args:
        videos: A folder of class folders, perhaps under train, val and test; or a CSV manifest.
        splits: A folder of official UCF101 or HMDB51 lists.
        split: The number of the split.
        group: A regular expression that finds a clip's source in its file name.
        folds: Without given splits, one part in so many is held out for testing.
        validation: One part in so many of the training videos is held out for validation, unless
            the data has val videos of its own. By default, none is.
        seed: Decides those parts, the order of the videos and every random crop.
        batch_size: Training examples a step, over all devices together.
        test_samples: Snippets of a video that is scored: `25`, `2/s`, `every 16` or `all`.
        test_view: Their crops: `centre`, `five_crop`, `ten_crop` or `whole`.
        reader: `pyav` or `decord`.
        workers: Decoding processes a device. By default, one a core, up to 12.
        store: Where flow is cached. By default $DOVF_STORE, or the user's cache.
    """

    trainer: Trainer

    def __init__(
        self,
        videos: str | None = None,
        splits: str | None = None,
        split: int = 1,
        group: str | None = None,
        folds: int = 4,
        validation: int | None = None,
        seed: int = 0,
        batch_size: int = 32,
        test_samples: int | str = 25,
        test_view: View = "centre",
        reader: Reader = "pyav",
        workers: int | None = None,
        store: str | None = None,
    ) -> None:
        super().__init__()
        require_positive(batch_size=batch_size)
        Amount.parse(test_samples)
        if workers is not None and workers < 0:
            raise InputError(f"workers must be zero or more, not {workers}.")
        if min(folds, 2 if validation is None else validation) < 2:
            raise InputError(
                "folds and validation must be 2 or more: one part in so many is held out."
            )
        self.protocol = Protocol(
            videos and str(videos), splits and str(splits), split, group, folds, seed
        )
        self.validation, self.batch_size, self.workers = validation, batch_size, workers
        self.test_samples, self.test_view = test_samples, test_view
        self.reader, self.store_folder = reader, store
        self.examples: dict[str, list[Example]] = {}
        self._given: tuple[Split, list[str]] | None = None

    def use(self, split: Split, classes: list[str]) -> None:
        """Take a split that has been chosen already, in place of `videos`."""
        self._given = split, classes

    def setup(self, stage: str) -> None:
        if not self.examples:
            self._find_examples()
        if stage == "validate" and not self.examples["val"]:
            raise InputError(
                "There are no validation videos; set data.validation, to 5 for example."
            )
        if stage == "fit" and not self.examples["val"]:
            self.trainer.limit_val_batches = 0

    @property
    def n_workers(self) -> int:
        return default_workers(self.trainer.num_devices) if self.workers is None else self.workers

    def train_dataloader(self) -> DataLoader[Batch]:
        model: Any = self.trainer.lightning_module
        ranks, seed = self.trainer.world_size, self.protocol.seed
        if self.batch_size % ranks:
            raise InputError(
                f"A batch_size of {self.batch_size} cannot be shared by {ranks} devices."
            )
        dataset = TrainingSnippets(
            self.examples["train"], self._reader("train"), model.drawing, seed
        )
        sampler = EpochSampler(dataset, ranks, self.trainer.global_rank, seed=seed)
        size = self.batch_size // ranks
        # A small last batch would upset batch norm. Other videos miss out each epoch.
        return self._loader(
            dataset, batch_size=size, sampler=sampler, drop_last=len(sampler) >= size
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._evaluation_loader("test")

    def _evaluation_loader(self, role: str) -> DataLoader[Batch]:
        # A video at a time, as videos differ in shape.
        dataset = EvaluationSnippets(self.examples[role], self._reader(role), self.test_samples)
        return self._loader(dataset, batch_size=1)

    def _reader(self, role: str) -> SnippetReader:
        """Workers compute flow as they need it, unless there is a GPU to do it all first."""
        model: Any = self.trainer.lightning_module
        spec, strategy = model.blueprint.input, self.trainer.strategy
        cache = FlowCache(self.store, spec, self.reader) if spec.is_flow else None
        reader = SnippetReader(spec, self.reader, cache)
        if (
            cache
            and spec.flow == "tvl1"
            and not spec.warped
            and strategy.root_device.type == "cuda"
        ):
            share = self.examples[role][self.trainer.global_rank :: self.trainer.world_size]
            fill_flow_cache(share, reader, self.n_workers, strategy.root_device)
            strategy.barrier()
        return reader

    def _loader(self, dataset: Dataset[Batch], **options: Any) -> DataLoader[Batch]:
        return PatientLoader(
            dataset,
            num_workers=self.n_workers,
            worker_init_fn=settle_worker,
            persistent_workers=self.n_workers > 0,
            pin_memory=self.trainer.strategy.root_device.type == "cuda",
            # Its own generator, so that starting workers leaves dropout's random numbers alone.
            generator=torch.Generator(),
            **options,
        )

    def _find_examples(self) -> None:
        protocol, self.store = self.protocol, FeatureStore(self.store_folder, create=True)
        if self._given:
            split, classes = self._given
            clips = split.clips
        else:
            if protocol.data is None:
                raise InputError("Name the videos with --data.videos: a folder or a CSV manifest.")
            collection = protocol.collection()
            clips, classes = protocol.labelled_clips(collection), collection.classes
        require_one_label(clips)
        roster = Roster(clips, self.store)
        times = probe(roster, self.store, self.reader, self.n_workers)
        split = roster.usable(
            split if self._given else protocol.choose_splits(collection, roster)[0]
        )
        if self.validation and not split.val:
            inner = draw_split(
                split.train, roster.groups(protocol.group), self.validation, protocol.seed
            )
            split = replace(split, train=inner.train, val=inner.test)

        def example(clip: Clip) -> Example:
            return Example(roster.files[clip], classes.index(str(clip.label)), times[clip])

        self.classes = classes
        self.examples = {
            role: [*map(example, getattr(split, role))] for role in ("train", "val", "test")
        }
