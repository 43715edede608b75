"""Extraction as a LightningModule."""

from lightning import LightningModule

from dovf.bag import Bag
from dovf.data.workers import Message
from dovf.models.compute import Compute
from dovf.plan import Plan
from dovf.scanning import NamedChunk


class FeatureExtractor(LightningModule):
    """Run by `Trainer.predict` on `ExtractionData`; a `FeatureStoreWriter` keeps the result.

    The precision is the plan's, not the trainer's, as the store keys by it.
    """

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan, self.compute = plan, Compute(plan.extractors, plan.precision)

    def setup(self, stage: str) -> None:
        self.compute.place(self.trainer.strategy.root_device)

    def predict_step(self, batch: Message, batch_idx: int) -> dict[str, Bag]:
        """The bags of a chunk by output; nothing for the messages between chunks."""
        if isinstance(batch.event, NamedChunk):
            return self.compute(batch.event.extractor, batch.event.chunk, self.device)
        return {}
