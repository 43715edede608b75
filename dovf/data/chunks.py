"""The LightningDataModule of extraction: workers decode videos and send them on in chunks."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
from lightning import LightningDataModule
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from dovf.errors import VideoError
from dovf.plan import Plan, Task
from dovf.scanning import NamedChunk, Start, scan
from dovf.store import VideoFile


@dataclass(frozen=True)
class End:
    """A video is over, for a `failure` if it could not be read."""

    failure: str | None = None


@dataclass(frozen=True)
class Message:
    video: VideoFile
    event: Start | NamedChunk | End


@dataclass
class Chunks(IterableDataset[Message]):
    tasks: Sequence[Task]
    plan: Plan

    def __iter__(self) -> Iterator[Message]:
        worker = get_worker_info()
        for task in self.tasks[worker.id :: worker.num_workers] if worker else self.tasks:
            extractors = {name: self.plan.extractors[name] for name in task.extractors}
            try:
                for event in scan(task.video.path, extractors, self.plan.reader):
                    yield Message(task.video, event)
            except VideoError as error:
                yield Message(task.video, End(error.reason))
            else:
                yield Message(task.video, End())


class ExtractionData(LightningDataModule):
    """Deals `tasks`, which must be the same on every rank, out to ranks and their workers."""

    def __init__(self, plan: Plan, tasks: Sequence[Task], workers: int = 0) -> None:
        super().__init__()
        self.plan, self.tasks, self.workers = plan, tasks, workers

    def share(self) -> Sequence[Task]:
        """This rank's tasks."""
        trainer = self.trainer
        return self.tasks[trainer.global_rank :: trainer.world_size] if trainer else self.tasks

    def transfer_batch_to_device(
        self, batch: Message, device: object, dataloader_idx: int
    ) -> Message:
        # Only some chunks need the device, and the module moves those.
        return batch

    def predict_dataloader(self) -> DataLoader[Message]:
        tasks = self.share()
        workers = min(self.workers, len(tasks)) if len(tasks) > 1 else 0
        return DataLoader(
            Chunks(tasks, self.plan),
            batch_size=None,
            collate_fn=unchanged,
            num_workers=workers,
            worker_init_fn=settle_worker,
            in_order=not workers,
        )


def settle_worker(_: int) -> None:
    """Keep a worker to one thread that yields to the network, whose threads wait for each other."""
    cv2.setNumThreads(0)
    if hasattr(os, "nice"):
        os.nice(10)


def unchanged(message: Any) -> Any:
    return message
