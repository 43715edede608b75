"""The checkpoint that a training resumes from."""

import io
import zipfile
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO

from dovf.errors import InputError
from dovf.store.atomic import replacing
from dovf.store.leftovers import remove_orphans


class LastCheckpoint(ModelCheckpoint):
    """Keeps `last.ckpt` up to date. As a class of its own, it can work beside the user's."""

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder, "last", enable_version_counter=False, save_on_train_epoch_end=True)

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        super().setup(trainer, pl_module, stage)
        if type(trainer.strategy.checkpoint_io) is TorchCheckpointIO:
            trainer.strategy.checkpoint_io = WholeCheckpoints()
        # Each try has a new folder, so none would write again where a killed one did.
        remove_orphans(Path(trainer.default_root_dir, "lightning_logs"), "**/")


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning copies a new checkpoint from the temporary folder over the old one.

    If that is on another drive, a kill or a full disk then loses both.
    """

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        if "://" in str(path):
            super().save_checkpoint(checkpoint, path, storage_options)
            return
        # Writing to a file itself, torch would report a full disk as a failed assertion.
        torch.save(checkpoint, buffer := io.BytesIO())
        with replacing(Path(path)) as partial:
            partial.write_bytes(buffer.getbuffer())

    def load_checkpoint(self, path: str | Path, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if is_damaged(Path(path)):
            raise InputError(f"The checkpoint {path} is damaged.")
        return super().load_checkpoint(path, *args, **kwargs)


def is_damaged(checkpoint: Path) -> bool:
    """Whether the file is there but fails its checksums, which torch writes but never checks."""
    if not checkpoint.is_file():
        return False
    with checkpoint.open("rb") as file:
        try:
            return zipfile.ZipFile(file).testzip() is not None
        except Exception:  # A damaged archive can fail with any kind of error.
            return True
