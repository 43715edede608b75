"""LightningCLI, with dovf's models, data and defaults."""

import sys
from pathlib import Path
from typing import Any, get_args

import yaml
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, SaveConfigCallback
from lightning.pytorch.loggers import CSVLogger, WandbLogger

import dovf.models.c3d
import dovf.models.tsn  # noqa: F401  (so that both are known by their short names)
from dovf.callbacks import Results, Throughput
from dovf.callbacks.results import dashboards
from dovf.data.training import VideoData
from dovf.errors import InputError, unknown
from dovf.evaluation import dashboard
from dovf.hardware import Accelerator, Hardware
from dovf.models.backbone import Backbone
from dovf.models.classifier import VideoClassifier


class TrainingCLI(LightningCLI):
    """`args` are a command line that starts with its verb or, with `run` off, a config."""

    def __init__(self, args: list[str] | dict[str, Any], *, run: bool = True) -> None:
        options = {"exit_on_error": False}
        super().__init__(
            VideoClassifier,
            VideoData,
            subclass_mode_model=True,
            args=args,
            run=run,
            seed_everything_default=0,
            trainer_defaults={"enable_model_summary": False, "log_every_n_steps": 10},
            parser_kwargs=options
            | {"prog": "dovf"}
            | dict.fromkeys(self.subcommands() if run else (), options),
            save_config_callback=SaveConfig,
            save_config_kwargs={"overwrite": True},
            # The optimiser is a setting of the model, whose network is not built yet.
            auto_configure_optimizers=False,
            # With it, a checkpoint would name classes to import.
            load_from_checkpoint_support=False,
        )

    @staticmethod
    def subcommands() -> dict[str, set[str]]:
        return {
            name: skip for name, skip in LightningCLI.subcommands().items() if name != "predict"
        }

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument(
            "--wandb",
            type=dashboard.Mode | None,
            help="Also log to Weights & Biases, online or offline.",
        )

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        # As LightningCLI's own, without its warning that this program has a command line too.
        self.config = (
            parser.parse_object(args) if isinstance(args, dict) else parser.parse_args(args)
        )

    def _parse_ckpt_path(self) -> None:
        # LightningCLI would let the checkpoint overrule flags. Only its network is taken here,
        # which also spares downloading the weights that it started from.
        path = self.config.get(f"{self.config.get('subcommand')}.ckpt_path")
        self._resumed = None if path in (None, "last", "best", "hpc") else Backbone.read(Path(path))

    def after_instantiate_classes(self) -> None:
        if self._resumed:
            self.model.adopt(self._resumed)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self._get(self.config_init, "trainer")
        root = given.default_root_dir or "."
        loggers = [CSVLogger(root)] if given.logger in (None, True) else _listed(given.logger)
        if mode := self._get(self.config, "wandb"):
            Path(root).mkdir(parents=True, exist_ok=True)
            loggers.append(WandbLogger(save_dir=root, **dashboard.run_options(mode)))
        callbacks = [*_listed(given.callbacks), Throughput(), Results()]
        if loggers:
            callbacks.append(LearningRateMonitor())
        own_checkpoints = any(isinstance(callback, ModelCheckpoint) for callback in callbacks)
        if not own_checkpoints and given.enable_checkpointing is not False:
            callbacks.append(
                ModelCheckpoint(
                    filename="last", enable_version_counter=False, save_on_train_epoch_end=True
                )
            )
        # Lightning's bar goes to standard output, which in a pipe is for results.
        bar = (
            sys.stdout.isatty() if given.enable_progress_bar is None else given.enable_progress_bar
        )
        if given.accelerator not in get_args(Accelerator):
            raise unknown("accelerator", str(given.accelerator), get_args(Accelerator))
        precision = given.precision or Hardware(given.accelerator).settled_precision
        settled = {"logger": loggers or False, "callbacks": callbacks, "precision": precision}
        return super().instantiate_trainer(**settled, enable_progress_bar=bar, **kwargs)

    def before_validate(self) -> None:
        untrained = self.model.hparams.weights in ("pretrained", "random")
        if untrained and not self._get(self.config, "ckpt_path"):
            raise InputError("There is no trained network to score; pass --ckpt_path.")

    before_test = before_validate


class SaveConfig(SaveConfigCallback):
    """Also gives the resolved config to the dashboard."""

    def save_config(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        for logger in trainer.loggers:
            if isinstance(logger, WandbLogger):
                logger.log_hyperparams(yaml.safe_load(self.parser.dump(self.config)))


def finish_dashboard(trainer: Trainer) -> None:
    """Lightning leaves a wandb run open, and the next training in this process would join it."""
    for run in dashboards(trainer):
        run.finish()


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []
