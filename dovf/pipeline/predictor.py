"""A whole model in a folder: from a video file to a label."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from dovf.bag import Bag
from dovf.device import computing_on
from dovf.errors import InputError, VideoError
from dovf.extractor import Extractor
from dovf.hardware import Accelerator, Hardware, Precision, has_bf16
from dovf.heads import probabilities
from dovf.models.compute import Compute
from dovf.pipeline.classifier import BagSource, Classifier, FittedStream
from dovf.pipeline.familiarity import Familiarity
from dovf.pipeline.state import pack, unpack
from dovf.scanning import Harvest
from dovf.store.atomic import write_json
from dovf.store.entries import Arrays, read_entry, write_entry
from dovf.video import Reader

FORMAT, VERSION = "dovf-model", 1

Bags = Mapping[tuple[str, str], Bag]
"""The features of one video, or of a part of it, by stream and output."""


def source_of(videos: Sequence[Bags]) -> BagSource:
    return lambda stream, output: [bags[stream, output] for bags in videos]


@dataclass(frozen=True)
class Prediction:
    """What a model says of a video.

    Args:
        scores: Each class's probability, the likeliest first.
        margins: The fused raw scores, as in a run's score files.
    """

    path: str
    label: str
    scores: dict[str, float]
    margins: dict[str, float]


@dataclass
class Predictor:
    """Extractors and the classifier of their features.

    Args:
        precision: What the training features were computed in.
        clip_seconds: The median length of the training clips.
    """

    extractors: dict[str, Extractor]
    classifier: Classifier
    reader: Reader
    precision: Precision
    clip_seconds: float
    hardware: Hardware

    @property
    def classes(self) -> list[str]:
        return self.classifier.classes

    def predict(self, path: str | os.PathLike[str]) -> Prediction:
        """Classify one video, or raise a VideoError that says why it cannot be read."""
        bags = self.compute.video(Path(path), self.reader, replace(self.hardware, workers=0))
        return self.prediction(path, self.margins(bags))

    def predict_all(
        self, paths: Iterable[str | os.PathLike[str]]
    ) -> Iterator[Prediction | VideoError]:
        """For each video in turn, its prediction or why it cannot be read. Workers decode them."""
        if isinstance(paths, str | os.PathLike):
            raise InputError(f"predict_all takes a list of videos, not the one path {paths}.")
        paths, turn = list(paths), 0
        early: dict[int, Prediction | VideoError] = {}
        for place, outcome in self.compute.harvests(
            [*map(Path, paths)], self.reader, self.hardware
        ):
            early[place] = self._answer(paths[place], outcome)
            while turn in early:
                yield early.pop(turn)
                turn += 1

    def _answer(
        self, path: str | os.PathLike[str], outcome: Harvest | VideoError
    ) -> Prediction | VideoError:
        if isinstance(outcome, VideoError):
            return outcome
        try:
            return self.prediction(path, self.margins(outcome.bags()))
        except VideoError as error:
            return error

    def stream_scores(self, videos: Sequence[Bags]) -> dict[str, np.ndarray]:
        """Each stream's raw scores (videos, classes)."""
        with computing_on(self.hardware.gpus):
            vectors = self.classifier.vectors(source_of(videos))
            return self.classifier.stream_scores(vectors)

    def margins(self, bags: Bags) -> np.ndarray:
        """The fused raw score of each class."""
        return self.classifier.fuse(self.stream_scores([bags]))[0]

    def prediction(self, path: str | os.PathLike[str], margins: np.ndarray) -> Prediction:
        chances = probabilities(margins, self.classifier.temperature)
        order = (-margins).argsort(kind="stable")
        scores = {self.classes[i]: float(chances[i]) for i in order}
        raw = dict(zip(self.classes, margins.tolist(), strict=True))
        return Prediction(os.fspath(path), self.classes[order[0]], scores, raw)

    @property
    def settled_precision(self) -> Precision:
        """That of training, unless this hardware would have to emulate it."""
        device = self.hardware.device
        emulated = self.precision == "bf16-mixed" and not has_bf16(device)
        emulated |= self.precision == "16-mixed" and device.type == "cpu"
        return "32-true" if emulated else self.precision

    @cached_property
    def compute(self) -> Compute:
        return Compute(self.extractors, self.settled_precision).place(self.hardware.device)

    def save(self, folder: Path) -> None:
        arrays: Arrays = {}
        classifier = self.classifier
        streams = {
            name: {
                "extractor": pack(self.extractors[name], arrays),
                "encoders": {output: pack(e, arrays) for output, e in stream.encoders.items()},
                "head": pack(stream.head, arrays),
                "weight": stream.weight,
                "join": stream.join,
                "pca": pack(stream.pca, arrays),
            }
            for name, stream in classifier.streams.items()
        }
        for name, stream in classifier.streams.items():
            if known := stream.familiarity:
                centres = pack(known.centres, arrays)
                streams[name]["familiarity"] = {"centres": centres, "least": known.least}
        write_entry(folder / "arrays.safetensors", arrays)
        for name, extractor in self.extractors.items():
            extractor.save_weights(_weights_file(folder, name))
        description = {
            "format": FORMAT,
            "version": VERSION,
            "classes": classifier.classes,
            "temperature": classifier.temperature,
            "calibrated": classifier.calibrated,
            "unknown_below": classifier.unknown_below,
            "reader": self.reader,
            "precision": self.precision,
            "clip_seconds": self.clip_seconds,
            "streams": streams,
        }
        write_json(folder / "model.json", description)


def load(folder: str | os.PathLike[str], *, accelerator: Accelerator = "auto") -> Predictor:
    """Open a run's `model` folder, or the run's own. This needs no network.

    Args:
        accelerator: `auto`, `cpu`, `cuda` or `mps`.
    """
    folder = Path(folder).expanduser()
    if (folder / "model" / "model.json").is_file():
        folder /= "model"
    if not (folder / "model.json").is_file():
        raise InputError(f"There is no dovf model in {folder}.")
    try:
        return _read(folder, Hardware(accelerator))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / 'model.json'} is damaged or is not a dovf model.") from error


Model = Predictor | str | os.PathLike[str]
"""A model, or its folder."""


def loaded(model: Model, accelerator: Accelerator = "auto") -> Predictor:
    return model if isinstance(model, Predictor) else load(model, accelerator=accelerator)


def _read(folder: Path, hardware: Hardware) -> Predictor:
    saved = json.loads((folder / "model.json").read_bytes())
    if saved["version"] != VERSION:
        raise InputError(
            f"The model {folder} has format {saved['version']}, but this dovf reads {VERSION}; "
            "upgrade dovf."
        )
    arrays = read_entry(folder / "arrays.safetensors")
    if arrays is None:
        raise InputError(f"{folder / 'arrays.safetensors'} is missing or damaged.")
    extractors, streams = {}, {}
    for name, stream in saved["streams"].items():
        extractors[name] = unpack(stream["extractor"], arrays)
        extractors[name].load_weights(_weights_file(folder, name))
        encoders = {output: unpack(e, arrays) for output, e in stream["encoders"].items()}
        head, pca = unpack(stream["head"], arrays), unpack(stream["pca"], arrays)
        streams[name] = FittedStream(encoders, head, stream["weight"], stream["join"], pca)
        if known := stream.get("familiarity"):
            centres = unpack(known["centres"], arrays)
            streams[name].familiarity = Familiarity(centres, float(known["least"]))
    classifier = Classifier(saved["classes"], streams, saved["temperature"], saved["calibrated"])
    if (threshold := saved.get("unknown_below")) is not None:
        classifier.unknown_below = float(threshold)
    facts = {key: saved[key] for key in ("reader", "precision", "clip_seconds")}
    return Predictor(extractors, classifier, hardware=hardware, **facts)


def _weights_file(folder: Path, stream: str) -> Path:
    # with_name refuses a name that would lead out of the folder.
    return (folder / "weights").with_name(f"weights-{stream}.safetensors")
