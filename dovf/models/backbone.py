"""A network with its blueprint, from wherever its weights come."""

import hashlib
import json
import pickle
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from dovf.data.history import History
from dovf.errors import InputError, some
from dovf.inputs import Input
from dovf.models.blueprint import Blueprint
from dovf.models.creation import complete_options, create, download
from dovf.models.pixels import Pixels
from dovf.models.plugged import Plugged, is_class_path
from dovf.models.zoo.published import load_published
from dovf.models.zoo.weight_files import read_tensors
from dovf.plugins import import_class
from dovf.store.atomic import replacing

CHECKPOINT_KEY = "dovf"
"""Where a Lightning checkpoint holds the blueprint."""

UNREADABLE = (
    SafetensorError,
    pickle.UnpicklingError,
    RuntimeError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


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
            state = None
            if name and is_class_path(name):
                import_class(name, nn.Module)
                # Its constructor is all the pretraining that a user's class has.
                weights = "random" if weights == "pretrained" else weights
                state = None if weights == "random" or layout else _bare_state(weights)
            # Only the CPU's generator, as only that is put back.
            torch.default_generator.manual_seed(seed)
            if weights in ("pretrained", "random") or state is not None:
                name = name or default
                options = complete_options(name, options or {})
                net: Any = (download if weights == "pretrained" else create)(name, options)
                if state is not None:
                    _load_state(net.body, state, weights, name)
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
            data, state = _read(path)
            blueprint = Blueprint.from_dict(data)
            net = blueprint.build()
            _load_state(net, state, str(path), blueprint.name)
        except InputError:
            raise
        except UNREADABLE as error:
            raise InputError(
                f"{path} is damaged or is not dovf's; another project's file needs a layout."
            ) from error
        return cls(blueprint, net.eval())

    def write(self, path: Path) -> None:
        with replacing(path) as partial:
            metadata = {"blueprint": json.dumps(self.blueprint.to_dict())}
            partial.write_bytes(save(self._state(), metadata))

    def digest(self) -> str:
        """Changes with any weight, with the blueprint, and with the code of a user's network."""
        digest = hashlib.sha256(json.dumps(self.blueprint.to_dict(), sort_keys=True).encode())
        for _, tensor in sorted(self._state().items()):
            # As bytes, since NumPy lacks some of torch's types.
            digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
        if isinstance(self.net, Plugged):
            digest.update(self.net.code.encode())
        return digest.hexdigest()

    def _state(self) -> dict[str, Tensor]:
        # Copies, as safetensors refuses tensors that share memory.
        state = self.net.state_dict().items()
        return {
            key: value.cpu().clone(memory_format=torch.contiguous_format) for key, value in state
        }


def _read(path: Path) -> tuple[Any, dict[str, Tensor]]:
    """The blueprint and the tensors of a file. Safetensors may have no blueprint."""
    if zipfile.is_zipfile(path):
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        state = checkpoint["state_dict"].items()
        return checkpoint[CHECKPOINT_KEY], {key.removeprefix("net."): v for key, v in state}
    with safe_open(path, "pt") as file:
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        return json.loads((file.metadata() or {}).get("blueprint", "null")), tensors


def _bare_state(source: str) -> dict[str, Tensor] | None:
    """The tensors in a file or at a URL, unless dovf wrote them."""
    if (path := Path(source).expanduser()).is_file():
        with suppress(*UNREADABLE):
            blueprint, state = _read(path)
            return None if blueprint else state
    return read_tensors(source)


def _load_state(net: nn.Module, state: dict[str, Tensor], source: str, name: str) -> None:
    own = net.state_dict()
    try:
        net.load_state_dict(state)
    except RuntimeError as error:
        faults = {
            "lacks": own.keys() - state.keys(),
            "has the unknown": state.keys() - own.keys(),
            "has another shape for": {k for k in own if state.get(k, own[k]).shape != own[k].shape},
        }
        found = [f"{fault} {some(sorted(keys))}" for fault, keys in faults.items() if keys]
        reason = " and ".join(found or ["is damaged"])
        raise InputError(f"{source} does not fit {name}: it {reason}.") from error


def _pixels(net: Any) -> Pixels:
    if hasattr(net, "pixels"):
        return net.pixels
    mean, std = (tuple(255 * value for value in net.pretrained_cfg[key]) for key in ("mean", "std"))
    return Pixels(mean, std)


def _input(net: Any) -> Input:
    """What the papers fed each of their networks. timm's take one frame."""
    if isinstance(net, Plugged):
        return net.input
    channels, _, side = net.pretrained_cfg["input_size"]
    if not hasattr(net, "pixels"):
        return Input()
    if hasattr(net, "frames"):
        return Input("clip", net.frames, side, [round(side * 171 / 112), round(side * 128 / 112)])
    if channels % 3:
        return Input("flow", channels // 2, side, [340, 256])
    return Input("rgb" if channels == 3 else "rgb_diff", channels // 3, side, [340, 256])
