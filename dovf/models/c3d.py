"""Training C3D (Tran et al., 2015)."""

from typing import Any, Literal

from dovf.data.drawing import Clips
from dovf.errors import InputError, require_positive
from dovf.inputs import Input
from dovf.models.backbone import Backbone
from dovf.models.classifier import VideoClassifier
from dovf.models.winograd import use_winograd
from dovf.video.sampling import Amount


class C3D(VideoClassifier):
    """A 3D network on single clips. A video's score is the mean of its clips' logits.

    Args:
        backbone: `c3d`, `c3d_search` or `c3d_small`. By default that of the weights file, or
            `c3d_search`.
        weights: To start from: `random`, a file that dovf wrote, or a published file or URL with
            its `layout`.
        layout: The project whose format a published file is in.
        options: Keywords of the backbone's constructor, such as `depths`, `size` and `frames`.
        clips: A video's clips each epoch: `every 16` frames, or `5` or `1/s` at random.
        mirror: Whether half of the clips are mirrored. Turn it off if left and right matter.
        dropout: After `fc6` and `fc7`.
        lr: The learning rate.
        optimizer: `sgd`, as published, or `adamw`, which learns more in a short training.
        momentum: Of SGD.
        weight_decay: On weights only, not on biases or norms.
        milestones: When the rate is multiplied by `gamma`; or `cosine`, for a smooth decay.
        gamma: That factor.
        interval: Whether milestones count `epoch`s or optimiser `step`s.
    """

    default_backbone = "c3d_search"
    head_std = 0.01

    def __init__(
        self,
        backbone: str | None = None,
        weights: str = "random",
        layout: str | None = None,
        options: dict[str, Any] | None = None,
        clips: int | str = "every 16",
        mirror: bool = True,
        dropout: float = 0.5,
        lr: float = 0.003,
        optimizer: Literal["sgd", "adamw"] = "sgd",
        momentum: float = 0.9,
        weight_decay: float = 0.005,
        milestones: list[int] | Literal["cosine"] | None = None,
        gamma: float = 0.1,
        interval: Literal["epoch", "step"] = "epoch",
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        require_positive(lr=lr)
        self.drawing = Clips(Amount.parse(clips), mirror)

    def input_for(self, start: Backbone) -> Input:
        if start.blueprint.input.modality != "clip":
            raise InputError(
                f"{start.blueprint.name} takes images, so it is trained by the model TSN."
            )
        return start.blueprint.input

    def adopt(self, backbone: Backbone) -> None:
        super().adopt(backbone)
        use_winograd(self.net)

    def parameter_groups(self) -> list[dict[str, Any]]:
        parameters = list(self.net.parameters())
        return [
            {
                "params": [p for p in parameters if p.ndim > 1],
                "weight_decay": self.hparams.weight_decay,
            },
            {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0},
        ]
