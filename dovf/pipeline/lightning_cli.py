"""LightningCLI, with dovf's models, data and defaults."""

import logging
import re
import sys
import zipfile
from pathlib import Path
from typing import Any, get_args

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import LearningRateMonitor
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, SaveConfigCallback
from lightning.pytorch.loggers import CSVLogger, WandbLogger

import dovf.models.c3d
import dovf.models.tsn  # noqa: F401  (so that both are known by their short names)
from dovf.callbacks import LastCheckpoint, Results, Throughput
from dovf.callbacks.results import dashboards
from dovf.data.training import VideoData
from dovf.errors import InputError, unknown
from dovf.evaluation import dashboard
from dovf.hardware import Accelerator, Hardware
from dovf.models.backbone import Backbone
from dovf.models.classifier import VideoClassifier

log = logging.getLogger(__name__)


class TrainingCLI(LightningCLI):
    """`args` are a command line that starts with its verb or, with `run` off, a config.

    Args:
        checkpoints: A fixed folder for `last.ckpt`, in place of one in each run's own.
    """

    def __init__(
        self, args: list[str] | dict[str, Any], *, run: bool = True, checkpoints: Path | None = None
    ) -> None:
        self._checkpoints = checkpoints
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
        verb = self.config.get("subcommand")
        path = self.config.get(f"{verb}.ckpt_path")
        if path == "last":
            # Lightning would look in this run's new folder, and go on without one.
            root = Path(self.config[verb].trainer.default_root_dir or ".")
            found = root.glob("lightning_logs/version_*/checkpoints/last.ckpt")
            newest = max(found, key=lambda file: file.stat().st_mtime, default=None)
            log.info("The last checkpoint in %s is %s", root / "lightning_logs", newest or "none")
            path = self.config[verb].ckpt_path = newest and str(newest)
        self._resumed = Backbone.read(Path(path)) if path else None
        if path:
            if not zipfile.is_zipfile(path):
                raise InputError(f"{path} holds only weights; give it as --model.weights.")
            # Lightning reads the file again, and would unpickle a path that looks like a URL.
            self.config[verb].ckpt_path = str(Path(path).absolute())
            self.config[verb].weights_only = True

    def after_instantiate_classes(self) -> None:
        if self._resumed:
            self.model.adopt(self._resumed)

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        given = self._get(self.config_init, "trainer")
        _check_trainer(given)
        root, loggers = given.default_root_dir or ".", _listed(given.logger)
        # The first logger decides the folder, and a CSVLogger's is new each time.
        if not loggers or not isinstance(loggers[0], CSVLogger):
            loggers.insert(0, CSVLogger(root))
        if mode := self._get(self.config, "wandb"):
            Path(root).mkdir(parents=True, exist_ok=True)
            loggers.append(WandbLogger(save_dir=root, **dashboard.run_options(mode)))
        callbacks = [*_listed(given.callbacks), Throughput(), Results(), LearningRateMonitor()]
        callbacks.append(ForgetAddresses())
        if given.enable_checkpointing is not False:
            callbacks.append(LastCheckpoint(self._checkpoints))
        precision = given.precision or Hardware(given.accelerator).settled_precision
        settled = {"logger": loggers, "callbacks": callbacks, "precision": precision}
        if given.enable_progress_bar is None:
            # Lightning's bar goes to standard output, which in a pipe is for results.
            settled["enable_progress_bar"] = sys.stdout.isatty()
        try:
            return super().instantiate_trainer(**settled, **kwargs)
        except ValueError as error:
            raise InputError(f"trainer: {str(error).partition('. ')[0].rstrip('.')}.") from error

    def before_validate(self) -> None:
        # dovf's own files have no layout, and only they hold a classifier with named classes.
        settings = self.model.hparams
        if not self._resumed and (settings.layout or settings.weights in ("pretrained", "random")):
            raise InputError("There is no trained network to score; pass --ckpt_path.")

    before_test = before_validate


def _check_trainer(given: Any) -> None:
    if given.accelerator not in get_args(Accelerator):
        raise unknown("accelerator", str(given.accelerator), get_args(Accelerator))
    if str(given.precision).startswith(("64", "16-true", "bf16-true")):
        raise InputError(
            f"precision must be 32-true, bf16-mixed or 16-mixed, not {given.precision}."
        )
    if given.sync_batchnorm:
        raise InputError(
            "sync_batchnorm would undo partial BN and drop timm's activations; leave it off."
        )


class ForgetAddresses(Callback):
    """A checkpoint names earlier ones. If by URL, Lightning would go there to delete them."""

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        states = checkpoint.get("callbacks", {})
        for name, state in list(states.items()):
            if "best_model_path" in state and re.search("://|::", repr(state)):
                del states[name]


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
    return (
        list(value) if isinstance(value, list) else [] if value in (None, True, False) else [value]
    )
