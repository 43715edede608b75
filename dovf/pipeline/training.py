"""Training a stream's network for one split, once: the result is kept in the store."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import yaml
from filelock import FileLock, Timeout

from dovf.callbacks.checkpoint import is_damaged
from dovf.data import Split
from dovf.errors import InputError
from dovf.models import Network
from dovf.models.backbone import Backbone
from dovf.models.classifier import VideoClassifier
from dovf.pipeline.features import Features
from dovf.pipeline.layering import Tree, with_init_args
from dovf.pipeline.lightning_cli import TrainingCLI, finish_dashboard
from dovf.pipeline.lightning_errors import plain_errors
from dovf.pipeline.ranks import run_in_child
from dovf.pipeline.recipe import Recipe, Stream
from dovf.store import FeatureStore
from dovf.store.atomic import read_note, write_json

log = logging.getLogger(__name__)

INCIDENTAL = {
    "data": {"workers", "store", "test_samples", "test_view"},
    "trainer": {
        *("accelerator", "strategy", "devices", "num_nodes", "default_root_dir", "plugins"),
        *("logger", "log_every_n_steps", "enable_progress_bar", "enable_model_summary", "profiler"),
    },
}
"""Settings that change how training goes, but not what it is meant to learn."""

_RESOLVED: dict[str, tuple[str, str]] = {}
"""Parsing a config is slow, and an ablation asks for each cell and split."""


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
    job, ranks = TrainingJob.of(name, split, classes, features), features.recipe.trainer.processes
    title = f"the training of {name} on {split.name}"
    if not job.is_done():
        with _alone_in(job.folder, title):
            # Another run may have done it in the meantime.
            if not job.is_done():
                job.discard_damage()
                action = "Resuming" if job.checkpoint.exists() else "Starting"
                log.info("%s %s, in %s", action, title, job.folder)
                run_in_child(job.run, ranks) if ranks > 1 else job.run()
    shutil.rmtree(job.checkpoint.parent, ignore_errors=True)
    return job.weights


@contextmanager
def _alone_in(folder: Path, title: str) -> Iterator[None]:
    """Two runs would resume from each other's checkpoints. The lock ends with its process."""
    lock = FileLock(folder / "training.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another run, which is doing %s", title)
        lock.acquire()
    except NotImplementedError:
        log.warning("%s has no file locks, so let no other run do %s", folder, title)
    try:
        yield
    finally:
        lock.release()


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

    @property
    def _checksum(self) -> Path:
        return self.weights.with_name("checksum.json")

    def is_done(self) -> bool:
        """Whether the weights are there and undamaged. Without a checksum, they must open."""
        if not self.weights.exists():
            return False
        if expected := read_note(self._checksum).get("sha256"):
            return expected == _digest(self.weights.read_bytes())
        try:
            Backbone.read(self.weights)
        except InputError:
            return False
        return True

    def discard_damage(self) -> None:
        """For a job that is not done, whose weights must therefore be damaged if it has any."""
        if self.weights.exists():
            log.warning("Replacing %s, which is damaged", self.weights)
        self.weights.unlink(missing_ok=True)
        self._checksum.unlink(missing_ok=True)
        if is_damaged(self.checkpoint):
            log.warning("Starting again, as %s is damaged", self.checkpoint)
            self.checkpoint.unlink()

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
            write_json(self._checksum, {"sha256": _digest(self.weights.read_bytes())})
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
    text, weights = _resolved(config)
    resolved = yaml.safe_load(text)
    for section, keys in INCIDENTAL.items():
        resolved[section] = {key: v for key, v in resolved[section].items() if key not in keys}
    if (start := Path(weights).expanduser()).is_file():
        resolved["model"]["init_args"]["weights"] = _digest(start.read_bytes())
    return resolved


def _resolved(config: Tree) -> tuple[str, str]:
    """The config with its defaults, and the weights that it starts from."""
    if (key := repr(config)) not in _RESOLVED:
        with plain_errors():
            cli = TrainingCLI(with_init_args(config | {"wandb": None}), run=False)
            _RESOLVED[key] = cli.parser.dump(cli.config), cli.model.hparams.weights
    return _RESOLVED[key]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
