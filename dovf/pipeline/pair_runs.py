"""ASLAN's protocol: learning from pairs of videos whether two show the same action."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dovf.data.history import refuse_leak
from dovf.data.pair_folds import pair_folds
from dovf.data.pairs import Pair, clips_in, read_pairs
from dovf.errors import InputError, require_positive
from dovf.evaluation import dashboard
from dovf.evaluation.verification import accuracy, measure_pairs
from dovf.heads.similarity import similarities
from dovf.normalise import unit_norm
from dovf.pipeline import run_folder
from dovf.pipeline.building import blaming, build_recipe
from dovf.pipeline.features import Features
from dovf.pipeline.fold_encoding import FoldEncoding
from dovf.pipeline.layering import Config, read_layers
from dovf.pipeline.recipe import Recipe
from dovf.pipeline.runs import require_one_rank
from dovf.store.atomic import write_json

log = logging.getLogger(__name__)

FOLDS = 10

NamedFolds = Mapping[str, tuple[np.ndarray, np.ndarray]]


def pairs(
    data: str | os.PathLike[str] | None = None,
    *,
    pairs: str | os.PathLike[str],
    out: str | os.PathLike[str],
    config: Config = None,
    C: float = 1.0,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Cross-validate same-or-not on pairs of videos, and return what is in metrics.json.

    Args:
        data: A folder of videos, or a CSV manifest. Labels are not needed.
        pairs: ASLAN's View2.mat, or a CSV file with `first`, `second`, `same` and perhaps `fold`.
        config: As for `run`. Only the streams' extractors and encoders are used.
        C: The SVM's cost of a margin violation.
        settings: Any setting of a recipe. `folds`, by default 10, are drawn if none are listed.
    """
    require_one_rank("pairs")
    require_positive(C=C)
    if not any("folds" in layer for layer in read_layers(config)):
        settings.setdefault("folds", FOLDS)
    recipe = build_recipe(config, settings | ({"data": data} if data else {}))
    out = Path(out).expanduser()
    with run_folder.staged(out, overwrite) as folder:
        wandb_options = dashboard.run_options(recipe.wandb) if recipe.wandb else None
        metrics = PairRun(recipe, Path(pairs).expanduser().absolute(), C).execute(folder)
        (folder / "config.yaml").write_text(recipe.to_yaml(), "utf-8")
        write_json(folder / "metrics.json", metrics)
    if wandb_options:
        import wandb

        about = {
            "dir": out,
            "name": out.absolute().name,
            "config": yaml.safe_load(recipe.to_yaml()),
        }
        with wandb.init(**about | wandb_options) as run:
            run.log({k: v for k, v in metrics.items() if not isinstance(v, list | str)})
    return metrics


class PairRun:
    """A recipe's extractors and encoders on a list of pairs."""

    def __init__(self, recipe: Recipe, file: Path, C: float) -> None:
        if isinstance(recipe.folds, str):
            raise InputError(f"Pairs need a number of folds, not '{recipe.folds}'.")
        recipe.require_trained("pairs give no classes for")
        self.recipe, self.file, self.C, self.n_folds = recipe, file, C, recipe.folds
        self.collection = recipe.protocol.collection()
        self.listed = read_pairs(file, self.collection.clips)
        self.clips = clips_in(self.listed.pairs)
        self.features = Features(self.clips, recipe)
        self.streams = {
            name: replace(stream, extractor=stream.extractor.for_split(recipe.split))
            for name, stream in recipe.streams.items()
        }

    def execute(self, folder: Path) -> dict[str, Any]:
        """Write the held-out margins into `folder`, and return the metrics."""
        features = self.features
        self._check()
        features.extract({name: s.extractor for name, s in self.streams.items()}, self.clips)
        pairs, folds = self._usable()
        if pairs[0].fold is None:
            log.info("Drew %d folds, as %s has no 'fold' column", len(folds), self.file.name)
        if any(len(train) + len(test) < len(pairs) for train, test in folds.values()):
            log.warning("The folds share videos, so each trains only on pairs that avoid its own")
        same = np.array([pair.same for pair in pairs])
        margins = self._margins(pairs, same, folds)
        _write_margins(folder / "scores" / "pairs.npz", pairs, folds, margins["fused"])
        held_out = [test for _, test in folds.values()]
        streams = {name: measure_pairs(values, same, held_out) for name, values in margins.items()}
        return {
            "format": run_folder.PAIRS_FORMAT,
            "version": run_folder.VERSION,
            **streams.pop("fused"),
            "streams": {name: metrics["accuracy"] for name, metrics in streams.items()},
            "stream_metrics": streams,
            "folds": [
                {"name": name, "n_train": len(train), "n_test": len(test)}
                | {"accuracy": accuracy(margins["fused"][test], same[test])}
                for name, (train, test) in folds.items()
            ],
            "pairs": str(self.file),
            "C": self.C,
            "n_pairs": len(pairs),
            "n_pairs_dropped": self.listed.n_listed - len(pairs),
            "skipped": [
                {"path": str(c.path), "reason": why} for c, why in features.skipped.items()
            ],
            "n_absent": self.listed.n_absent,
            "n_unlisted": len(self.collection.clips) - len(self.clips),
            "n_decoded": features.n_decoded,
        }

    def _usable(self) -> tuple[list[Pair], NamedFolds]:
        """The pairs whose videos are not known to be unreadable, and their folds."""
        pairs = [p for p in self.listed.pairs if all(c in self.features.files for c in p.clips)]
        if not pairs:
            raise InputError(f"No pair in {self.file} has two readable videos.")
        groups = self.features.groups(self.recipe.group)
        return pairs, pair_folds(pairs, groups, self.n_folds, self.recipe.seed)

    def _check(self) -> None:
        """Refuse now what would otherwise fail after extraction."""
        pairs, folds = self._usable()
        n_train = min(len(clips_in([pairs[i] for i in train])) for train, _ in folds.values())
        for name, stream in self.streams.items():
            with blaming(f"streams.{name}.encoder"):
                stream.check_encoder(n_train)
        files = self.features.files.values()
        for name, stream in self.streams.items():
            refuse_leak(f"The network of {name}", stream.extractor.has_seen, files)

    def _margins(
        self, pairs: list[Pair], same: np.ndarray, folds: NamedFolds
    ) -> dict[str, np.ndarray]:
        """Held-out margins from each stream's measures, and under `fused` from all of them."""
        margins = {name: np.empty(len(pairs)) for name in [*self.streams, "fused"]}
        for (train, test), measures in zip(
            folds.values(), self._measures(pairs, folds), strict=True
        ):
            for name, X in (measures | {"fused": np.hstack(list(measures.values()))}).items():
                machine = make_pipeline(StandardScaler(), SVC(C=self.C, kernel="linear"))
                margins[name][test] = machine.fit(X[train], same[train]).decision_function(X[test])
        return margins

    def _measures(self, pairs: list[Pair], folds: NamedFolds) -> Iterator[dict[str, np.ndarray]]:
        """For each fold and stream, (pairs, 12 × outputs)."""
        encoding = FoldEncoding(self.streams, self.features, clips_in(pairs))
        row_of = {clip: row for row, clip in enumerate(encoding.clips)}
        first, second = np.array([[row_of[clip] for clip in pair.clips] for pair in pairs]).T
        measures: dict[str, np.ndarray] = {}
        for fold, (train, _) in folds.items():
            for name in self.streams:
                if encoding.learns(name):
                    log.info("Fold %s: fitting the encoders of %s", fold, name)
                elif name in measures:
                    continue
                vectors = map(
                    unit_norm, encoding.vectors(name, clips_in([pairs[i] for i in train]))
                )
                measures[name] = np.hstack([similarities(X[first], X[second]) for X in vectors])
            yield measures


def _write_margins(path: Path, pairs: list[Pair], folds: NamedFolds, margins: np.ndarray) -> None:
    fold_of = {row: name for name, (_, test) in folds.items() for row in test}
    path.parent.mkdir()
    np.savez(
        path,
        margins=margins,
        same=[pair.same for pair in pairs],
        names=[[clip.name for clip in pair.clips] for pair in pairs],
        folds=[fold_of[row] for row in range(len(pairs))],
    )
