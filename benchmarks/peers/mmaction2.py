"""mmaction2's side: its own shipped configs, with only the weights and the classes changed."""

import sys
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

CONFIGS = {
    "tsn": "tsn/tsn_imagenet-pretrained-r50_8xb32-1x1x3-100e_kinetics400-rgb.py",
    "c3d": "c3d/c3d_sports1m-pretrained_8xb30-16x1x1-45e_ucf101-rgb.py",
}


def build(kind: str, weights: Path | None = None) -> tuple[Any, Any]:
    # The wheel imports a file that it lacks.
    sys.modules["mmaction.models.localizers.drn.drn"] = SimpleNamespace(DRN=type("DRN", (), {}))
    import mmaction
    from mmaction.registry import MODELS
    from mmengine import Config, init_default_scope

    init_default_scope("mmaction")
    folder = Path(mmaction.__file__).parent / ".mim/configs/recognition"
    config = Config.fromfile(folder / CONFIGS[kind])
    config.model.backbone.pretrained = weights and str(weights)
    model = MODELS.build(config.model)
    model.backbone.init_weights()
    return config, model


def features(kind: str, weights: Path, videos: list[Path]) -> dict[str, Any]:
    """Each snippet's features, averaged over its crops. The first video warms up."""
    from mmengine.dataset import Compose, pseudo_collate

    config, model = build(kind, weights)
    pipeline, model = Compose(config.test_pipeline), model.eval()
    results, ends = [], []
    for video in videos:
        item = pipeline(_source(video))
        with torch.no_grad():
            images = model.data_preprocessor(pseudo_collate([item]), False)["inputs"]
            if not results:
                images = images[:, :10]
            rows = model.backbone(images.flatten(0, 1))
        results.append(rows.mean((2, 3)) if kind == "tsn" else rows)
        ends.append(time.perf_counter())
    # TenCrop gives all frames of one crop, then those of the next.
    rows = [r.unflatten(0, (10, -1)).mean(0) if kind == "tsn" else r for r in results[1:]]
    return {"seconds": np.diff(ends).mean(), "features": [row.numpy() for row in rows]}


def training(kind: str, videos: list[Path], batch: int, steps: int) -> dict[str, Any]:
    """Seconds a step, once the first has warmed up."""
    from mmengine.dataset import Compose, pseudo_collate
    from mmengine.optim import build_optim_wrapper

    config, model = build(kind)
    pipeline = Compose(config.train_pipeline)
    optimizer = build_optim_wrapper(model, config.optim_wrapper)
    loader = torch.utils.data.DataLoader(
        videos[: batch * (steps + 1)],
        batch_size=batch,
        num_workers=2,
        collate_fn=lambda paths: pseudo_collate([pipeline(_source(path)) for path in paths]),
    )
    ends = []
    for items in loader:
        model.train().train_step(items, optimizer)
        ends.append(time.perf_counter())
    return {"seconds": np.diff(ends).mean()}


def _source(video: Path) -> dict[str, Any]:
    return {"filename": str(video), "label": 0, "start_index": 0, "modality": "RGB"}
