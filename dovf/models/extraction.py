"""Extraction as a LightningModule."""

from collections.abc import Mapping

from lightning import LightningModule

from dovf.bag import Bag
from dovf.data.chunks import Message
from dovf.extractor import Extractor
from dovf.hardware import Precision
from dovf.models.compute import Compute
from dovf.scanning import NamedChunk


class FeatureExtractor(LightningModule):
    """Run by `Trainer.predict` on `ExtractionData`, with a `FeatureStoreWriter` to keep the result.

    Args:
        precision: Of the networks. It is set here, not on the trainer, as the store keys by it.
    """

    def __init__(
        self, extractors: Mapping[str, Extractor], precision: Precision = "32-true"
    ) -> None:
        super().__init__()
        self.compute = Compute(extractors, precision)

    def predict_step(self, batch: Message, batch_idx: int) -> dict[str, Bag]:
        """The bags of a chunk by output; nothing for the messages between chunks."""
        if isinstance(batch.event, NamedChunk):
            return self.compute(batch.event.extractor, batch.event.chunk, self.device)
        return {}
