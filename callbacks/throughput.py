"""How fast training goes."""

import logging
import time
from datetime import timedelta
from typing import Any

from lightning import Callback, LightningModule, Trainer

from dovf.data.snippets import Batch

log = logging.getLogger(__name__)


class Throughput(Callback):
    """Logs examples a second, and each epoch's figures with the time left if there is no bar."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._began, self._first_step = time.monotonic(), trainer.global_step

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._epoch_began, self._examples, self._rate = time.monotonic(), 0, 0.0
        self._validated = False

    def on_train_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
    ) -> None:
        self._examples += len(batch.label) * trainer.world_size
        self._rate = self._examples / (time.monotonic() - self._epoch_began)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validated = True

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        pl_module.log("train/examples_per_second", self._rate, sync_dist=True)
        # Every rank must ask, as the figures are averaged across them.
        figures, steps_left = (
            trainer.callback_metrics,
            trainer.estimated_stepping_batches - trainer.global_step,
        )
        if trainer.progress_bar_callback or not trainer.is_global_zero:
            return
        keys = ["train/loss", "train/accuracy"] + ["val/accuracy", "val/loss"] * self._validated
        shown = [f"{key} {figures[key]:.3f}" for key in keys if key in figures]
        shown.append(f"{self._rate:.1f} examples/s")
        pace = (time.monotonic() - self._began) / max(1, trainer.global_step - self._first_step)
        if 0 < steps_left < float("inf"):
            shown.append(f"about {timedelta(seconds=round(pace * steps_left))} left")
        log.info("Epoch %d: %s", trainer.current_epoch + 1, ", ".join(shown))
