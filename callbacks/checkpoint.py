"""The checkpoint that a training resumes from."""

from pathlib import Path

from lightning.pytorch.callbacks import ModelCheckpoint


class LastCheckpoint(ModelCheckpoint):
    """Keeps `last.ckpt` up to date. As a class of its own, it can work beside the user's."""

    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder, "last", enable_version_counter=False, save_on_train_epoch_end=True)
