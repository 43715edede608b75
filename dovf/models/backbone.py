"""A network together with all that is needed to rebuild and feed it."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from dovf.errors import InputError, unknown
from dovf.models.pixels import Pixels

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Blueprint:
    """How to build a network, as plain data.

    Args:
        name: A timm model.
        pixels: The input scaling that goes with the weights.
        options: Keywords of the model's constructor.
    """

    name: str
    pixels: Pixels
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        mean, std, bgr = (data["pixels"][key] for key in ("mean", "std", "bgr"))
        return cls(data["name"], Pixels(tuple(mean), tuple(std), bgr), data["options"])


@dataclass(frozen=True)
class Backbone:
    blueprint: Blueprint
    net: nn.Module

    @classmethod
    def named(cls, name: str, *, pretrained: bool) -> Self:
        """A timm model with its published weights, or with random ones that never vary."""
        options = _options(name)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            net = _download(name, options) if pretrained else _create(name, options)
        cfg: Any = net.pretrained_cfg
        mean, std = (tuple(255 * value for value in cfg[key]) for key in ("mean", "std"))
        return cls(Blueprint(name, Pixels(mean, std), options), net.eval())

    @classmethod
    def read(cls, path: Path) -> Self:
        """Open what `write` wrote."""
        try:
            with safe_open(path, "pt") as file:
                blueprint = Blueprint.from_dict(json.loads(file.metadata()["blueprint"]))
                state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{path} is missing, damaged or not a dovf weights file.") from error
        net = _create(blueprint.name, blueprint.options)
        net.load_state_dict(state)
        return cls(blueprint, net.eval())

    def write(self, path: Path) -> None:
        state = {key: value.clone().contiguous() for key, value in self.net.state_dict().items()}
        path.write_bytes(save(state, {"blueprint": json.dumps(asdict(self.blueprint))}))

    def digest(self) -> str:
        """Changes with any weight, and with the blueprint."""
        digest = hashlib.sha256(json.dumps(asdict(self.blueprint), sort_keys=True).encode())
        for _, tensor in sorted(self.net.state_dict().items()):
            digest.update(tensor.contiguous().numpy().data)
        return digest.hexdigest()


def _require_known(name: str) -> None:
    import timm

    # A prefix such as hf-hub: would make a saved model depend on a place outside its folder.
    if ":" in name or not timm.is_model(name):
        raise unknown("backbone", name, timm.list_models())
    if "." in name and name not in (tagged := timm.list_models(include_tags=True)):
        raise unknown("backbone", name, tagged)


def _options(name: str) -> dict[str, Any]:
    """Lets a vision transformer take frames of any size."""
    import timm

    _require_known(name)
    family = timm.models.model_entrypoint(name).__module__.rpartition(".")[2]
    return {"dynamic_img_size": True} if family in {"vision_transformer", "deit", "eva"} else {}


def _create(name: str, options: dict[str, Any]) -> nn.Module:
    import timm

    _require_known(name)
    return timm.create_model(name, pretrained=False, checkpoint_path=None, **options)


def _download(name: str, options: dict[str, Any]) -> nn.Module:
    """Published weights, from the cache without asking the hub if they are there."""
    import timm
    from huggingface_hub import try_to_load_from_cache

    cfg = timm.get_pretrained_cfg(name)
    if cfg is None or not cfg.has_weights:
        raise InputError(f"timm has no published weights for '{name}'.")
    cached = try_to_load_from_cache(cfg.hf_hub_id, "model.safetensors") if cfg.hf_hub_id else None
    if isinstance(cached, str):
        overlay = {"file": cached, "custom_load": False}
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay, **options)
    log.info("Downloading the weights of %s; later runs use the cached copy.", name)
    try:
        return timm.create_model(name, pretrained=True, **options)
    except OSError as error:
        raise InputError(
            f"The weights of {name} are not cached and could not be downloaded; check the network."
        ) from error
