"""Running extraction with Lightning, on one device or many."""

from dataclasses import dataclass
from datetime import timedelta

from lightning import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy

from dovf.callbacks import ExtractionProgress, FeatureStoreWriter
from dovf.data.chunks import ExtractionData
from dovf.errors import InputError
from dovf.hardware import Hardware, launched_ranks
from dovf.models.extraction import FeatureExtractor
from dovf.pipeline.lightning_errors import plain_errors
from dovf.pipeline.ranks import run_in_child
from dovf.plan import Plan, Task


@dataclass(frozen=True)
class ExtractionJob:
    plan: Plan
    tasks: list[Task]
    hardware: Hardware

    def launch(self) -> None:
        """Do the job here, or in a child if Lightning would have to start this program again."""
        ranks, launched = self.hardware.processes * self.hardware.num_nodes, launched_ranks()
        if ranks == launched:
            self.run()
        elif launched == self.hardware.num_nodes == 1:
            run_in_child(self.run, ranks)
        else:
            raise InputError(
                f"trainer.devices and trainer.num_nodes make {ranks} ranks, "
                f"but torchrun or SLURM started {launched}."
            )

    def run(self) -> None:
        """Do this rank's share."""
        hardware = self.hardware
        several = hardware.processes * hardware.num_nodes > 1
        module = FeatureExtractor(self.plan)
        data = ExtractionData(self.plan, self.tasks, hardware.settled_workers)
        with plain_errors():
            trainer = Trainer(
                accelerator=hardware.kind,
                devices=hardware.gpus or hardware.processes,
                num_nodes=hardware.num_nodes,
                # Ranks meet only at the end, however unequal their videos.
                strategy=DDPStrategy(timeout=timedelta(days=7)) if several else "auto",
                # Else, inside a SLURM allocation, Lightning waits for ranks that nobody starts.
                plugins=None if launched_ranks() > 1 else [LightningEnvironment()],
                callbacks=[
                    FeatureStoreWriter(),
                    ExtractionProgress(len(self.tasks)),
                ],
                use_distributed_sampler=False,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
            )
            trainer.predict(module, data, return_predictions=False)
            trainer.strategy.barrier()
