"""Laying configs and dotted settings over one another, as plain data."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from dovf.configs import shipped
from dovf.data.text import read_text
from dovf.errors import InputError, unknown
from dovf.limits import CONFIG_BYTES, CONFIG_DEPTH
from dovf.pipeline.yaml_loader import StrictLoader

Tree = dict[str, Any]
Layer = str | os.PathLike[str] | Mapping[str, Any]
"""A YAML file, the name of a shipped one, or settings whose keys may be dotted."""
Config = Layer | Sequence[Layer] | None

COMPONENTS = ("extractor", "encoder", "head")


def as_layers(config: Config) -> Sequence[Layer]:
    layers: Any = config if isinstance(config, list | tuple) else [] if config is None else [config]
    for layer in layers:
        if not isinstance(layer, str | os.PathLike | Mapping):
            raise InputError(f"A config is a file's name or some settings, not {layer!r}.")
    return layers


def read_layer(layer: Layer) -> Tree:
    """A layer as it is written."""
    return dict(layer) if isinstance(layer, Mapping) else read_yaml(layer)


def read_layers(config: Config) -> list[Tree]:
    """Each layer, in one spelling, over the configs that it names under `include`."""
    layers = [nested(read_layer(layer)) for layer in as_layers(config)]
    for number, layer in enumerate(layers):
        included = [nested(read_layer(name)) for name in as_layers(layer.pop("include", None))]
        layers[number] = reduce(laid_over, [*included, layer])
    return layers


def parsed(value: Any) -> Any:
    """Free-form settings with the text of flags read as YAML, as there is no type to go by."""
    if isinstance(value, dict):
        return {key: parsed(item) for key, item in value.items()}
    with suppress(yaml.YAMLError):
        return yaml.load(value, StrictLoader) if isinstance(value, str) else value
    return value


def section(settings: Any, where: str) -> Tree:
    if not isinstance(settings, dict | None):
        raise InputError(f"{where} must hold settings in the form 'name: value', not {settings!r}.")
    return settings or {}


def find_config(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if (bare := path.as_posix().removesuffix(".yaml")) in shipped():
        return shipped()[bare]
    if path.suffix:
        raise InputError(f"The config {path} does not exist.")
    raise unknown("config", str(name), shipped())


def read_yaml(name: str | os.PathLike[str]) -> Tree:
    text = read_text(path := find_config(name), CONFIG_BYTES)
    try:
        tree = yaml.load(text, StrictLoader)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"Line {line} of {path} is not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML text.") from error
    if not isinstance(tree, dict | None):
        raise InputError(f"{path} must hold settings in the form 'name: value'.")
    return tree or {}


def nested(settings: Mapping[str, Any]) -> Tree:
    """One spelling for settings: dots become levels, and `init_args` joins its `class_path`."""
    tree: Tree = {}
    for key, value in settings.items():
        CONFIG_DEPTH.check(str(key).count("."), "Settings are nested to")
        first, _, rest = str(key).partition(".")
        if rest or isinstance(value, Mapping):
            value = nested({rest: value} if rest else value)
        elif first in (*COMPONENTS, "model") and isinstance(value, str):
            value = {"class_path": value}
        elif first == "training" and isinstance(value, str) and value != "null":
            value = {"config": value}
        elif isinstance(value, os.PathLike):
            value = os.fspath(value)
        if first == "class_path" and not isinstance(value, str):
            raise InputError(f"class_path must be the name of a class, not {value!r}.")
        if first in ("init_args", "extractor", "model"):
            section(value, first)
        tree = _merged(tree, (value or {}) if first == "init_args" else {first: value})
    return tree


def with_init_args(tree: Any) -> Any:
    """The spelling that LightningCLI reads, in which settings lie under `init_args`."""
    if not isinstance(tree, dict):
        return tree
    settings = {key: with_init_args(value) for key, value in tree.items() if key != "class_path"}
    return (
        {"class_path": tree["class_path"], "init_args": settings}
        if "class_path" in tree
        else settings
    )


def _merged(below: Any, above: Any) -> Any:
    if not isinstance(below, dict) or not isinstance(above, dict):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}


def laid_over(below: Any, above: Any) -> Any:
    """`above` wins. A component that changes class starts afresh, but for its temporal `parts`."""
    if not isinstance(below, dict) or not isinstance(above, dict):
        return above
    old, new = (str(tree.get("class_path", "")).rpartition(".")[2] for tree in (below, above))
    if old and new and old != new:
        below = {key: value for key, value in below.items() if key == "parts"}
    return below | {key: laid_over(below.get(key), value) for key, value in above.items()}
