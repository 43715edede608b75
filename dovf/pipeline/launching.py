"""Running extraction with Lightning, on one device or many."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from lightning import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from dovf.callbacks import ExtractionProgress, FeatureStoreWriter
from dovf.data.chunks import ExtractionData, Task
from dovf.errors import InputError
from dovf.extractor import Extractor
from dovf.hardware import Hardware, launched_ranks, usable_cores
from dovf.models.extraction import FeatureExtractor
from dovf.store import Channel, FeatureStore
from dovf.video import Reader


@dataclass(frozen=True)
class Job:
    tasks: list[Task]
    extractors: dict[str, Extractor]
    store: FeatureStore
    channels: dict[tuple[str, str], Channel]
    reader: Reader
    hardware: Hardware

    def launch(self) -> None:
        """Do the job here, or in a child if Lightning would have to start this program again."""
        hardware = self.hardware
        ranks, launched = hardware.processes * hardware.num_nodes, launched_ranks()
        if (launched > 1 or hardware.num_nodes > 1) and ranks != launched:
            raise InputError(
                f"trainer.devices and trainer.num_nodes make {ranks} ranks, "
                f"but torchrun or SLURM started {launched}."
            )
        # Built first in any case, so that a wrong setting is told once, by this process.
        module = self.module()
        if ranks == launched:
            self.run(module)
            return
        threads = {"OMP_NUM_THREADS": str(max(1, usable_cores() // ranks))}
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "job.pickle")
            file.write_bytes(pickle.dumps(self))
            environment = threads | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            command = [sys.executable, "-m", "dovf.pipeline.rank", str(file)]
            subprocess.run(command, env=environment, stdout=sys.__stderr__, check=True)

    def module(self) -> FeatureExtractor:
        return FeatureExtractor(self.extractors, self.hardware.settled_precision)

    def run(self, module: FeatureExtractor) -> None:
        """Do this rank's share."""
        hardware = self.hardware
        several = hardware.processes * hardware.num_nodes > 1
        data = ExtractionData(
            self.tasks, self.extractors, reader=self.reader, workers=hardware.settled_workers
        )
        with quiet_lightning():
            trainer = Trainer(
                accelerator=hardware.kind,
                devices=hardware.gpus or hardware.processes,
                num_nodes=hardware.num_nodes,
                # Ranks meet only at the end, however unequal their videos.
                strategy=DDPStrategy(timeout=timedelta(days=7)) if several else "auto",
                # Else, inside a SLURM allocation, Lightning waits for ranks that nobody starts.
                plugins=None if launched_ranks() > 1 else [LightningEnvironment()],
                callbacks=[
                    FeatureStoreWriter(self.store, self.channels),
                    ExtractionProgress(len(self.tasks)),
                ],
                use_distributed_sampler=False,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
            )
            trainer.predict(module, data, return_predictions=False)
            trainer.strategy.barrier()


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's tips, which are about scripts that dovf's users did not write."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PossibleUserWarning)
            warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
