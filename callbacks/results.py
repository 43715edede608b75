"""Keeping what a training or evaluation came to: on disk, and on the dashboard if there is one."""

from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.loggers import WandbLogger

from dovf.evaluation.dashboard import log_model, log_scores
from dovf.evaluation.score_files import write_scores


class Results(Callback):
    """Writes `weights.safetensors` after `fit`, and `scores.npz` of the last evaluation."""

    def on_fit_end(self, trainer: Trainer, pl_module: Any) -> None:
        folder = self._keep_scores(trainer, pl_module, "val")
        if folder:
            pl_module.backbone.write(folder / "weights.safetensors")
            for run in dashboards(trainer):
                log_model(run, folder / "weights.safetensors")

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn == "validate":
            self._keep_scores(trainer, pl_module, "val")

    def on_test_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._keep_scores(trainer, pl_module, "test")

    def _keep_scores(self, trainer: Trainer, pl_module: Any, role: str) -> Path | None:
        """Returns the log folder, on the one rank that writes to it."""
        # Every rank must ask, as the answer is broadcast.
        folder = trainer.log_dir
        if not trainer.is_global_zero or getattr(trainer, "fast_dev_run", False) or not folder:
            return None
        if pl_module.scores:
            write_scores(Path(folder, "scores.npz"), pl_module.scores)
            for run in dashboards(trainer):
                log_scores(run, role, pl_module.scores, pl_module.scored_paths)
        return Path(folder)


def dashboards(trainer: Trainer) -> list[Any]:
    """The trainer's wandb runs."""
    return [logger.experiment for logger in trainer.loggers if isinstance(logger, WandbLogger)]
