"""Every setting of a run."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dovf.components import describe, settings_of
from dovf.encoders import Encoder
from dovf.errors import InputError
from dovf.extractor import Extractor
from dovf.hardware import Hardware
from dovf.heads import Head
from dovf.heads.fusion import check_weights
from dovf.video import Reader


@dataclass(frozen=True)
class Stream:
    """One way of scoring a video.

    Args:
        extractor: Makes local features: `Network` or `MotionHistograms`.
        encoder: Aggregates each of the extractor's outputs; the results are joined. `Mean`,
            `Max`, `MeanStd`, `BagOfWords`, `VLAD` or `FisherVector`.
        head: Scores the joined vector: `SVM`.
        weight: The stream's say in the fused scores.
    """

    extractor: Extractor
    encoder: Encoder
    head: Head
    weight: float = 1.0

    def __post_init__(self) -> None:
        outputs = self.extractor.outputs
        if not outputs or len(set(outputs)) < len(outputs):
            raise InputError(f"The extractor needs distinct outputs, at least one, not {outputs}.")


@dataclass(frozen=True)
class Recipe:
    """What to run, on what, and where.

    Args:
        data: A folder of class folders, perhaps under train, val and test; or a CSV manifest.
        splits: A folder of official UCF101 or HMDB51 lists.
        split: Run only the split with this number.
        group: A regular expression that finds a clip's source in its file name.
        folds: Without given splits, one part in so many is held out for testing.
        seed: Decides that split, and the folds of calibration.
        refit: Whether the saved model is fitted again on all videos, once the scores are in.
        reader: `pyav` or `decord`.
        store: The feature store's folder. By default $DOVF_STORE, or the user's cache.
    """

    streams: dict[str, Stream]
    trainer: Hardware = field(default_factory=Hardware)
    data: str | None = None
    splits: str | None = None
    split: int | None = None
    group: str | None = None
    folds: int = 4
    seed: int = 0
    refit: bool = False
    reader: Reader = "pyav"
    store: str | None = None

    def __post_init__(self) -> None:
        if not self.streams:
            raise InputError("A recipe needs at least one stream.")
        for name in self.streams:
            if not re.fullmatch(r"[\w-]+", name) or name == "fused":
                raise InputError(
                    f"A stream cannot be named '{name}'; use letters, digits, - and _."
                )
        check_weights([stream.weight for stream in self.streams.values()])
        if self.folds < 2:
            raise InputError(f"folds must be 2 or more, not {self.folds}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be from 0 to {2**32 - 1}, not {self.seed}.")

    @property
    def extractors(self) -> dict[str, Extractor]:
        return {name: stream.extractor for name, stream in self.streams.items()}

    def to_yaml(self) -> str:
        """A config that gives this recipe again, from any working directory."""
        plain: dict[str, Any] = settings_of(self) | {"trainer": asdict(self.trainer)}
        for key in ("data", "splits", "store"):
            plain[key] = plain[key] and str(Path(plain[key]).expanduser().absolute())
        del plain["streams"]
        plain["streams"] = {
            name: {
                key: value if key == "weight" else describe(value)
                for key, value in settings_of(stream).items()
            }
            for name, stream in self.streams.items()
        }
        return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)
