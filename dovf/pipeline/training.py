"""Training a stream's network for one split, once: the result is kept in the store."""

import hashlib
import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import yaml

from dovf.data import Split
from dovf.models import Network
from dovf.models.classifier import VideoClassifier
from dovf.pipeline.features import Features
from dovf.pipeline.layering import Tree, with_init_args
from dovf.pipeline.lightning_cli import TrainingCLI, finish_dashboard
from dovf.pipeline.lightning_errors import plain_errors
from dovf.pipeline.ranks import run_in_child
from dovf.pipeline.recipe import Recipe, Stream
from dovf.store import FeatureStore

log = logging.getLogger(__name__)

INCIDENTAL = {
    "data": {"workers", "store", "test_samples", "test_view"},
    "trainer": {
        *("accelerator", "strategy", "devices", "num_nodes", "default_root_dir", "plugins"),
        *("logger", "log_every_n_steps", "enable_progress_bar", "enable_model_summary", "profiler"),
    },
}
"""Settings that change how training goes, but not what it is meant to learn."""


def model_of(config: Tree) -> VideoClassifier:
    """The LightningModule of a training config, which is checked on the way."""
    with plain_errors():
        return TrainingCLI(with_init_args(config | {"wandb": None}), run=False).model


def before_training(stream: Stream, classes: list[str]) -> Stream:
    """The stream with the network that its training starts from."""
    assert stream.training and isinstance(stream.extractor, Network)
    backbone = model_of(stream.training).untrained(classes)
    return replace(stream, extractor=stream.extractor.with_backbone(backbone))


def check_training(stream: Stream, classes: list[str]) -> None:
    """Refuse a wrong config, or layers that its network lacks, before anything is trained."""
    before_training(stream, classes).extractor.module()


def trained_weights(name: str, split: Split, classes: list[str], features: Features) -> Path:
    """Train the stream `name` on a split's training videos, or carry on, or find it done."""
    job, recipe = TrainingJob.of(name, split, classes, features), features.recipe
    if not job.weights.exists():
        action = "Resuming" if job.checkpoint.exists() else "Starting"
        log.info("%s the training of %s on %s, in %s", action, name, split.name, job.folder)
        if recipe.trainer.processes > 1:
            run_in_child(job.run, recipe.trainer.processes)
        else:
            job.run()
    return job.weights


@dataclass(frozen=True)
class TrainingJob:
    config: Tree
    split: Split
    classes: list[str]
    folder: Path

    @classmethod
    def of(cls, name: str, split: Split, classes: list[str], features: Features) -> Self:
        recipe, store = features.recipe, features.store
        config = _completed(recipe.streams[name].training or {}, recipe, store)
        videos = sorted((features.files[clip].digest, clip.label) for clip in split.train)
        identity = _essentials(config) | {
            "classes": classes,
            "videos": _digest(repr(videos).encode()),
        }
        return cls(
            config,
            split,
            classes,
            store.open_channel(f"{name}/training-{split.name}", identity).folder,
        )

    @property
    def weights(self) -> Path:
        return self.folder / "network" / "weights.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoints" / "last.ckpt"

    def run(self) -> None:
        config = self.config | {
            "trainer": self.config["trainer"] | {"default_root_dir": str(self.folder)}
        }
        with plain_errors():
            cli = TrainingCLI(with_init_args(config), run=False, checkpoints=self.checkpoint.parent)
            cli.datamodule.use(self.split, self.classes)
            resumed = self.checkpoint if self.checkpoint.exists() else None
            cli.trainer.fit(cli.model, cli.datamodule, ckpt_path=resumed, weights_only=True)
        if cli.trainer.is_global_zero:
            cli.model.backbone.write(self.weights)
            shutil.rmtree(self.checkpoint.parent, ignore_errors=True)
        finish_dashboard(cli.trainer)


def _completed(config: Tree, recipe: Recipe, store: FeatureStore) -> Tree:
    """The run decides the videos, reader and hardware; by default, seeds and precision too."""
    hardware = recipe.trainer
    data = {"seed": recipe.seed} | config.get("data", {})
    data |= {"videos": None, "splits": None, "split": 1, "group": recipe.group}
    data |= {"reader": recipe.reader, "workers": hardware.settled_workers, "store": str(store.root)}
    trainer = config.get("trainer", {}) | {
        "accelerator": hardware.kind,
        "devices": hardware.gpus or hardware.processes,
        "num_nodes": 1,
    }
    trainer["precision"] = trainer.get("precision") or hardware.settled_precision
    return (
        {"seed_everything": recipe.seed}
        | config
        | {"data": data, "trainer": trainer, "wandb": recipe.wandb}
    )


def _essentials(config: Tree) -> dict[str, Any]:
    """Every setting that shapes the weights, defaults included."""
    with plain_errors():
        cli = TrainingCLI(with_init_args(config | {"wandb": None}), run=False)
        resolved = yaml.safe_load(cli.parser.dump(cli.config))
    for section, keys in INCIDENTAL.items():
        resolved[section] = {key: v for key, v in resolved[section].items() if key not in keys}
    if (start := Path(cli.model.hparams.weights).expanduser()).is_file():
        resolved["model"]["init_args"]["weights"] = _digest(start.read_bytes())
    return resolved


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
