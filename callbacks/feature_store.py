"""Writing extracted features to the store."""

from collections.abc import Mapping
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.exceptions import SIGTERMException

from dovf import thumbnails
from dovf.bag import Bag
from dovf.data.chunks import ExtractionData
from dovf.data.workers import End, Message
from dovf.errors import VideoError
from dovf.hardware import precision_of
from dovf.models import Network
from dovf.models.extraction import FeatureExtractor
from dovf.plan import Plan
from dovf.scanning import Harvest, NamedChunk, Start
from dovf.store import VideoFile


class FeatureStoreWriter(Callback):
    """Stores each video's bags as soon as its last chunk is through, so that a run can resume.

    In `predict` it keeps what a `FeatureExtractor` puts out. In `fit` it waits for training to
    end, then extracts all the data's videos with the trained network, into the data's store.

    Args:
        extractor: For `fit`: how to extract. Its weights are replaced by the trained ones.
        name: For `fit`: the channels are named NAME/LAYER.
    """

    def __init__(self, extractor: Network | None = None, name: str = "trained") -> None:
        self.extractor, self.name = extractor or Network(), name
        self._open: dict[VideoFile, Harvest] = {}

    def on_predict_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Mapping[str, Bag],
        batch: Message,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        assert isinstance(pl_module, FeatureExtractor)
        # Lightning catches the signal, but only its training loop acts on it.
        if trainer.received_sigterm:
            raise SIGTERMException
        self._receive(pl_module.plan, batch, outputs)

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        # A wrong layer is better told now than after training.
        self.extractor.with_backbone(pl_module.backbone).module()

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        data, strategy = pl_module.data, trainer.strategy
        # Batch norm statistics differ between ranks, and the checkpoint has rank 0's.
        for buffer in pl_module.buffers():
            buffer.copy_(strategy.broadcast(buffer.cpu()))
        extractors = {self.name: self.extractor.with_backbone(pl_module.backbone)}
        plan = Plan(extractors, data.store, data.reader, precision_of(trainer.precision))
        tasks = plan.tasks(example.video for part in data.examples.values() for example in part)
        # No rank may write until all have seen the same tasks.
        strategy.barrier()
        module, chunks = FeatureExtractor(plan), ExtractionData(plan, tasks, data.n_workers)
        module.to(strategy.root_device).compute.place(strategy.root_device)
        chunks.trainer = trainer
        for index, message in enumerate(chunks.predict_dataloader()):
            self._receive(plan, message, module.predict_step(message, index))
        strategy.barrier()

    def _receive(self, plan: Plan, message: Message, bags: Mapping[str, Bag]) -> None:
        match message.event:
            case Start() as start:
                self._open[message.video] = Harvest(message.video.path, start)
            case NamedChunk(extractor):
                self._open[message.video].add(extractor, bags)
            case End(failure):
                harvest = self._open.pop(message.video, None)
                if harvest and not failure:
                    failure = _write(plan, message.video, harvest)
                if failure:
                    for channel in plan.channels.values():
                        channel.note_failure(message.video, failure)


def _write(plan: Plan, video: VideoFile, harvest: Harvest) -> str | None:
    """Store a video, or return why not."""
    try:
        plan.store.require_current(video)
        bags = harvest.bags()
    except VideoError as error:
        return error.reason
    # The thumbnail first: after a kill, no video is decoded again for that alone.
    for source in sorted(bags, key=lambda source: source[0] != thumbnails.NAME):
        plan.channels[source].write(video, bags[source], harvest.duration)
    return None
