"""Showing how far extraction has come."""

import logging
import time
from datetime import timedelta
from typing import Any

from lightning import Callback, LightningModule, Trainer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from dovf.data.workers import End, Message

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 15


class ExtractionProgress(Callback):
    """Counts videos and estimates the time left: a bar on a terminal, lines in a log.

    Ranks do not talk during extraction, so rank 0's share stands for the whole.
    """

    def __init__(self, n_videos: int) -> None:
        self.n_videos = n_videos

    def on_predict_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        console = Console(stderr=True)
        self._bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=console,
            # A refresh thread would be running while the workers fork.
            auto_refresh=False,
            redirect_stdout=False,
            disable=not (console.is_terminal and trainer.is_global_zero),
        )
        self._task = self._bar.add_task("Extracting", total=self.n_videos)
        self._done, self._started = 0, time.monotonic()
        self._last_line = self._started
        if not self._bar.disable:
            self._bar.start()

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Message,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not isinstance(batch.event, End) or not trainer.is_global_zero:
            return
        self._done = min(self.n_videos, self._done + trainer.world_size)
        self._bar.update(self._task, completed=self._done, refresh=True)
        now = time.monotonic()
        if self._bar.disable and now - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = now
            left = (now - self._started) * (self.n_videos - self._done) / self._done
            log.info(
                "%d of %d videos, about %s left",
                self._done,
                self.n_videos,
                timedelta(seconds=round(left)),
            )

    def on_predict_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._stop()

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        self._stop()

    def _stop(self) -> None:
        if hasattr(self, "_bar") and not self._bar.disable:
            self._bar.stop()
