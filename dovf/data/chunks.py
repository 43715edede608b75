"""The LightningDataModule of extraction: workers decode videos and send them on in chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from lightning import LightningDataModule
from torch.utils.data import DataLoader, IterableDataset

from dovf.data.workers import Job, Message, in_workers
from dovf.plan import Plan, Task
from dovf.scanning import scan


@dataclass
class Chunks(IterableDataset[Message]):
    """For each video: what `scan` yields, then an `End`. It has workers of its own."""

    tasks: Sequence[Task]
    plan: Plan
    workers: int = 0

    def __iter__(self) -> Iterator[Message]:
        return in_workers([*map(self._job, self.tasks)], self.workers)

    def _job(self, task: Task) -> Job:
        extractors = {name: self.plan.extractors[name] for name in task.extractors}
        return Job(task.video, partial(scan, task.video.path, extractors, self.plan.reader))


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
        chunks = Chunks(self.share(), self.plan, self.workers)
        return DataLoader(chunks, batch_size=None, collate_fn=_unchanged)


def _unchanged(message: Any) -> Any:
    return message
