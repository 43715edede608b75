"""LightningCLI, with dovf's models, data and defaults."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError
from lightning import LightningModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, SaveConfigCallback
from lightning.pytorch.loggers import CSVLogger, WandbLogger

import dovf.models.c3d
import dovf.models.tsn  # noqa: F401  (so that both are known by their short names)
from dovf.callbacks import Results, Throughput
from dovf.data.training import VideoData
from dovf.errors import InputError
from dovf.evaluation import dashboard
from dovf.hardware import Hardware
from dovf.models.backbone import Backbone
from dovf.models.classifier import VideoClassifier
from dovf.pipeline.launching import quiet_lightning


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
        self.config = (
            parser.parse_object(args) if isinstance(args, dict) else parser.parse_args(args)
        )
        # Read first by us, so that a wrong file gets a plain message and nothing is downloaded.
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
                logger.log_hyperparams(
                    yaml.safe_load(self.parser.dump(self.config, skip_none=False))
                )


@contextmanager
def plain_errors() -> Iterator[None]:
    """Faults in a training config as InputErrors of one line."""
    try:
        with quiet_lightning(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning.pytorch.cli")
            yield
    except (ArgumentError, MisconfigurationException) as error:
        raise InputError(_one_line(error)) from error


def _one_line(error: Exception) -> str:
    return re.sub(r"\s+", " ", str(error)).strip().rstrip(".") + "."


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value] if value else []
