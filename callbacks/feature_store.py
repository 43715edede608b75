"""Writing extracted features to the store."""

from collections.abc import Mapping

from lightning import Callback, LightningModule, Trainer

from dovf.bag import Bag
from dovf.data.chunks import End, Message
from dovf.errors import VideoError
from dovf.scanning import Harvest, NamedChunk, Start
from dovf.store import Channel, FeatureStore, VideoFile


class FeatureStoreWriter(Callback):
    """Stores each video's bags as soon as its last chunk is through, so that a run can resume.

    Args:
        channels: Where each output of each extractor goes.
    """

    def __init__(self, store: FeatureStore, channels: Mapping[tuple[str, str], Channel]) -> None:
        self.store, self.channels = store, channels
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
        match batch.event:
            case Start() as start:
                self._open[batch.video] = Harvest(batch.video.path, start)
            case NamedChunk(extractor):
                self._open[batch.video].add(extractor, outputs)
            case End(failure):
                harvest = self._open.pop(batch.video, None)
                if harvest and not failure:
                    failure = self._write(batch.video, harvest)
                for channel in self.channels.values():
                    if failure:
                        channel.note_failure(batch.video, failure)

    def _write(self, video: VideoFile, harvest: Harvest) -> str | None:
        """Store a video, or return why not."""
        if not self.store.index.is_current(video):
            return "it changed while it was being read"
        try:
            bags = harvest.bags()
        except VideoError as error:
            return error.reason
        for source, bag in bags.items():
            self.channels[source].write(video, bag, harvest.duration)
        return None
