"""A network with its blueprint, from wherever its weights come."""

import hashlib
import json
import pickle
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from dovf.data.history import History
from dovf.errors import InputError
from dovf.inputs import Input
from dovf.models.blueprint import Blueprint
from dovf.models.creation import create, default_options, download
from dovf.models.pixels import Pixels
from dovf.models.zoo.published import load_published
from dovf.store.atomic import replacing

CHECKPOINT_KEY = "dovf"
"""Where a Lightning checkpoint holds the blueprint."""


@dataclass(frozen=True)
class Backbone:
    """`net` has timm's interface."""

    blueprint: Blueprint
    net: Any

    @classmethod
    def load(
        cls,
        name: str | None,
        weights: str,
        layout: str | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        default: str = "",
        seed: int = 0,
    ) -> Self:
        """Follow the settings of that name. A file says for itself which network it is for."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            if weights in ("pretrained", "random"):
                name = name or default
                options = default_options(name) | dict(options or {})
                net = (download if weights == "pretrained" else create)(name, options)
                return cls(Blueprint(name, _pixels(net), options, _input(net)), net.eval())
            file = (
                cls.published(weights, layout) if layout else cls.read(Path(weights).expanduser())
            )
        if name not in (None, file.blueprint.name):
            raise InputError(
                f"{weights} holds {file.blueprint.name}, not {name}; "
                "change the weights too, or set backbone to null."
            )
        return file

    @classmethod
    def published(cls, source: str, layout: str) -> Self:
        """Another project's checkpoint. `LAYOUT:split2` declares its UCF101 training split."""
        declared = re.fullmatch(r"(.+):split(\d)", layout)
        file = load_published(source, declared[1] if declared else layout)
        split = int(declared[2]) if declared else file.split
        net = create(file.network, file.options)
        net.load_state_dict(file.state)
        history = History(ucf101_splits=frozenset([split] if split else []))
        blueprint = Blueprint(file.network, file.pixels, file.options, _input(net), None, history)
        return cls(blueprint, net.eval())

    @classmethod
    def read(cls, path: Path) -> Self:
        """Open what `write` wrote, or a checkpoint of `dovf fit`."""
        if not path.is_file():
            raise InputError(f"The weights file {path} does not exist.")
        try:
            data, state = (_read_checkpoint if zipfile.is_zipfile(path) else _read_safetensors)(
                path
            )
            blueprint = Blueprint.from_dict(data)
            net = blueprint.build()
            net.load_state_dict(state)
        except (
            SafetensorError,
            pickle.UnpicklingError,
            RuntimeError,
            KeyError,
            TypeError,
        ) as error:
            raise InputError(
                f"{path} is damaged or is not dovf's; another project's file needs a layout."
            ) from error
        return cls(blueprint, net.eval())

    def write(self, path: Path) -> None:
        with replacing(path) as partial:
            metadata = {"blueprint": json.dumps(self.blueprint.to_dict())}
            partial.write_bytes(save(self._state(), metadata))

    def digest(self) -> str:
        """Changes with any weight, and with the blueprint."""
        digest = hashlib.sha256(json.dumps(self.blueprint.to_dict(), sort_keys=True).encode())
        for _, tensor in sorted(self._state().items()):
            digest.update(tensor.numpy().data)
        return digest.hexdigest()

    def _state(self) -> dict[str, Tensor]:
        # Copies, as safetensors refuses tensors that share memory.
        state = self.net.state_dict().items()
        return {
            key: value.cpu().clone(memory_format=torch.contiguous_format) for key, value in state
        }


def _read_safetensors(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with safe_open(path, "pt") as file:
        state = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        return json.loads(file.metadata()["blueprint"]), state


def _read_checkpoint(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    state = {key.removeprefix("net."): value for key, value in checkpoint["state_dict"].items()}
    return checkpoint[CHECKPOINT_KEY], state


def _pixels(net: Any) -> Pixels:
    if hasattr(net, "pixels"):
        return net.pixels
    mean, std = (tuple(255 * value for value in net.pretrained_cfg[key]) for key in ("mean", "std"))
    return Pixels(mean, std)


def _input(net: Any) -> Input:
    """What the papers fed each of their networks. timm's take one frame."""
    channels, _, side = net.pretrained_cfg["input_size"]
    if not hasattr(net, "pixels"):
        return Input()
    if hasattr(net, "frames"):
        return Input("clip", net.frames, side, [round(side * 171 / 112), round(side * 128 / 112)])
    if channels % 3:
        return Input("flow", channels // 2, side, [340, 256])
    return Input("rgb" if channels == 3 else "rgb_diff", channels // 3, side, [340, 256])
