"""Every setting of a run."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dovf.components import describe, settings_of
from dovf.data.protocol import LeaveOut, Protocol
from dovf.encoders import Encoder
from dovf.errors import InputError, require_positive, unknown
from dovf.evaluation.dashboard import Mode
from dovf.extractor import Extractor
from dovf.hardware import Hardware
from dovf.heads import Head
from dovf.heads.fusion import check_weights
from dovf.models import Network
from dovf.pipeline.layering import COMPONENTS, with_init_args
from dovf.video import Reader


@dataclass(frozen=True)
class Stream:
    """One way of scoring a video.

    Args:
        extractor: Makes local features: `Network` or `MotionHistograms`.
        encoder: Aggregates each of the extractor's outputs; the results are joined. `Mean`,
            `Max`, `MeanStd`, `BagOfWords`, `VLAD` or `FisherVector`.
        head: Scores the joined vector: `SVM`, or `Direct` if it holds the scores already.
        weight: The stream's say in the fused scores.
        training: A config of `dovf fit` that makes the `Network`'s weights, for each split.
        join: Other streams whose vectors are appended to this one's, each at unit length.
        pca: The vector is then reduced to at most so many dimensions.
    """

    extractor: Extractor
    encoder: Encoder
    head: Head
    weight: float = 1.0
    training: dict[str, Any] | None = None
    join: list[str] = field(default_factory=list)
    pca: int | None = None

    def __post_init__(self) -> None:
        require_positive(pca=self.pca)
        outputs = self.extractor.outputs
        if not outputs or len(set(outputs)) < len(outputs):
            raise InputError(f"The extractor needs distinct outputs, at least one, not {outputs}.")
        if self.training and not isinstance(self.extractor, Network):
            raise InputError("Only a Network extractor can be trained.")
        if self.training and getattr(self.extractor, "backbone", None):
            raise InputError(
                "A trained stream's backbone is training.model.backbone, not the extractor's."
            )

    def to_config(self) -> dict[str, Any]:
        config: dict[str, Any] = {key: describe(getattr(self, key)) for key in COMPONENTS}
        config |= {"weight": self.weight, "join": self.join, "pca": self.pca}
        config["training"] = with_init_args(self.training)
        settings = config["extractor"]["init_args"]
        if (
            (weights := settings.get("weights"))
            and re.search(r"[./]", weights)
            and "://" not in weights
        ):
            settings["weights"] = _absolute(weights)
        return config

    @property
    def varies_by_split(self) -> bool:
        return bool(self.training) or self.extractor.varies_by_split

    def check_encoder(self, n_videos: int) -> None:
        """Refuse settings that so many training videos could not support."""
        if rows := self.extractor.most_rows():
            self.encoder.check(rows * n_videos, self.extractor.fewest_columns())

    def scores_classes(self, classes: list[str]) -> bool:
        """Whether the stream's network was trained to tell these classes apart."""
        network = self.extractor
        return isinstance(network, Network) and network.loaded.blueprint.classes == classes

    def extractor_with_logits(self, classes: list[str]) -> Extractor:
        """The extractor, which also gives such a network's own scores, in the same pass."""
        outputs = [*self.extractor.outputs, *["logits"] * self.scores_classes(classes)]
        return self.extractor.with_outputs(list(dict.fromkeys(outputs)))


@dataclass(frozen=True)
class Recipe:
    """What to run, on what, and where.

    Args:
        data: A folder of class folders, perhaps under train, val and test; or a CSV manifest.
        splits: A folder of official UCF101, HMDB51 or Sports-1M lists.
        split: Run only the split with this number.
        group: A regular expression that finds a clip's source in its file name.
        folds: Without given splits, one part in so many is held out for testing. `videos` or
            `groups` holds each out in turn.
        seed: Decides that split, and the folds of calibration.
        refit: Whether the saved model is fitted again on all videos, once the scores are in.
        reader: `pyav` or `decord`.
        store: The feature store's folder. By default $DOVF_STORE, or the user's cache.
        wandb: `online` or `offline` logs each training, and the results, to Weights & Biases.
    """

    streams: dict[str, Stream]
    trainer: Hardware = field(default_factory=Hardware)
    data: str | None = None
    splits: str | None = None
    split: int | None = None
    group: str | None = None
    folds: int | LeaveOut = 4
    seed: int = 0
    refit: bool = False
    reader: Reader = "pyav"
    store: str | None = None
    wandb: Mode | None = None

    def __post_init__(self) -> None:
        if not self.streams:
            raise InputError("A recipe needs at least one stream.")
        for name in self.streams:
            if not re.fullmatch(r"[\w-]+", name) or name == "fused":
                raise InputError(
                    f"A stream cannot be named '{name}'; use letters, digits, - and _."
                )
            for other in set(self.streams[name].join) - (set(self.streams) - {name}):
                raise unknown("stream to join", other, set(self.streams) - {name})
        check_weights([stream.weight for stream in self.streams.values()])
        if isinstance(self.folds, str):
            self._check_leave_out()
        elif self.folds < 2:
            raise InputError(f"folds must be 2 or more, not {self.folds}.")
        if not 0 <= self.seed < 2**31:
            raise InputError(f"seed must be from 0 to {2**31 - 1}, not {self.seed}.")

    def _check_leave_out(self) -> None:
        if self.splits:
            raise InputError(f"--folds {self.folds} makes its own splits; leave --splits out.")
        self.require_trained(f"--folds {self.folds} would repeat for every fold")

    def require_trained(self, objection: str) -> None:
        for name, stream in self.streams.items():
            if stream.training:
                raise InputError(
                    f"The stream {name} needs training, which {objection}; "
                    "give its extractor weights that were trained on other videos."
                )

    @property
    def protocol(self) -> Protocol:
        return Protocol(self.data, self.splits, self.split, self.group, self.folds, self.seed)

    def to_yaml(self) -> str:
        """A config that gives this recipe again, from any working directory."""
        plain: dict[str, Any] = settings_of(self) | {"trainer": asdict(self.trainer)}
        for key in ("data", "splits", "store"):
            plain[key] = plain[key] and _absolute(plain[key])
        del plain["streams"]
        plain["streams"] = {name: stream.to_config() for name, stream in self.streams.items()}
        return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
