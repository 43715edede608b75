"""From layers of plain settings to a checked recipe."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import reduce
from pkgutil import resolve_name
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import yaml
from jsonargparse import ArgumentError, ArgumentParser

import dovf.models
import dovf.motion  # noqa: F401  (so that our extractors are known by their short names)
from dovf.components import subclasses
from dovf.encoders import Encoder
from dovf.errors import InputError, unknown
from dovf.extractor import Extractor
from dovf.hardware import Hardware
from dovf.heads import Head
from dovf.pipeline.layering import Config, Tree, laid_over, nested, read_layers
from dovf.pipeline.recipe import Recipe, Stream

T = TypeVar("T")

BASES: dict[str, type] = {"extractor": Extractor, "encoder": Encoder, "head": Head}
STREAM_DEFAULTS = {"encoder": {"class_path": "Mean"}, "head": {"class_path": "SVM"}}


def build_recipe(config: Config = None, settings: Mapping[str, Any] | None = None) -> Recipe:
    """Lay `config`, then `settings`, over the default recipe.

    A first config that names an extractor is a recipe of its own, and has nothing beneath it.
    """
    layers = read_layers(config)
    if not layers or not _defined_streams(layers[0]):
        layers = read_layers("default") + layers
    layers.append(nested(settings or {}))
    tree = reduce(laid_over, layers)
    if "model" in tree:
        raise InputError(
            "This config trains a network; it is for dovf fit, or a stream's training."
        )
    _check_keys(Recipe, tree, "")
    given = _section(tree.pop("streams"), "streams")
    defined = [name for layer in layers for name in _defined_streams(layer)]
    for name in set(given) - set(defined):
        raise unknown("stream", name, defined)
    streams = {
        name: _build_stream(stream, f"streams.{name}")
        for name, stream in given.items()
        if stream not in (None, "null")
    }
    trainer = build(Hardware, tree.pop("trainer", {}), "trainer")
    return build(Recipe, tree, "", streams=streams, trainer=trainer)


def _defined_streams(layer: Tree) -> list[str]:
    """The streams whose extractor's class a layer names."""
    streams = _section(layer.get("streams"), "streams").items()
    extractors = {name: s.get("extractor") for name, s in streams if isinstance(s, dict)}
    return [name for name, e in extractors.items() if isinstance(e, dict) and "class_path" in e]


def _build_stream(settings: Any, where: str) -> Stream:
    tree = laid_over(STREAM_DEFAULTS, _section(settings, where))
    _check_keys(Stream, tree, where)
    if "extractor" not in tree:
        raise InputError(f"{where} has no extractor.")
    parts: Tree = {
        key: build_component(BASES[key], tree.pop(key), f"{where}.{key}") for key in BASES
    }
    training = tree.pop("training", None)
    # Weights, such as those that dovf fit made on a cluster, take the place of training.
    if (
        training not in (None, "null")
        and getattr(parts["extractor"], "weights", "pretrained") == "pretrained"
    ):
        parts["training"] = _training_config(_section(training, f"{where}.training"))
    return build(Stream, tree, where, **parts)


def _training_config(settings: Tree) -> Tree:
    """The config that `config` names, with the other settings laid over it."""
    below = read_layers(settings.get("config"))
    changes = _parsed({key: value for key, value in settings.items() if key != "config"})
    return reduce(laid_over, [*below, changes])


def _parsed(value: Any) -> Any:
    """Free-form settings with the text of flags read as YAML, as there is no type to go by."""
    if isinstance(value, dict):
        return {key: _parsed(item) for key, item in value.items()}
    with suppress(yaml.YAMLError):
        return yaml.safe_load(value) if isinstance(value, str) else value
    return value


def build_component(base: type[T], settings: Any, where: str) -> T:
    """The subclass of `base` that `class_path` names: one of ours, or an import path."""
    tree = dict(_section(settings, where))
    if "class_path" not in tree:
        raise InputError(f"{where} has no class_path.")
    name = str(tree.pop("class_path"))
    known = {cls.__name__: cls for cls in subclasses(base).values()}
    if "." not in name and name not in known:
        raise unknown(base.__name__.lower(), name, known)
    try:
        cls = known.get(name) or resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{where}: cannot import {name} ({error}).") from error
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise InputError(f"{where}: {name} is not a subclass of {base.__name__}.")
    return build(cls, tree, where)


def build(cls: type[T], settings: Any, where: str, **ready: Any) -> T:
    """`cls(**settings, **ready)`, with each setting converted to the type of its parameter."""
    tree = _section(settings, where)
    _check_keys(cls, tree, where)
    hints = get_type_hints(cls.__init__)
    values = {
        key: _typed(v, hints.get(key, Any), f"{where}.{key}".lstrip(".")) for key, v in tree.items()
    }
    with blaming(where):
        built = cls(**values, **ready)
        if isinstance(built, Encoder | Head):
            built.check()
    return built


@contextmanager
def blaming(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}" if where else str(error)) from error


def _section(settings: Any, where: str) -> Tree:
    if not isinstance(settings, dict | None):
        raise InputError(f"{where} must hold settings in the form 'name: value', not {settings!r}.")
    return settings or {}


def _check_keys(cls: type, tree: Tree, where: str) -> None:
    known = inspect.signature(cls).parameters
    for key in tree:
        if key not in known:
            raise unknown(f"setting in {where}:" if where else "setting", key, known)


def _typed(value: Any, hint: Any, where: str) -> Any:
    if get_origin(hint) is list and not isinstance(value, list | tuple) and "[" not in str(value):
        value = [value]
    if isinstance(value, dict):
        value = _parsed(value)
    if value is None and type(None) in get_args(hint):
        return None
    if isinstance(value, str) and hint in (str, str | None) and value != "null":
        return value
    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--value", type=hint, required=value is None)
    try:
        return parser.parse_object(
            {"value": list(value) if isinstance(value, tuple) else value}
        ).value
    except ArgumentError as error:
        raise InputError(f"{where} must be {_in_words(hint)}, not {value!r}.") from error


def _in_words(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return " or ".join(map(repr, get_args(hint)))
    if get_origin(hint) is list:
        return f"a list, each {_in_words(get_args(hint)[0])}"
    if get_args(hint):
        return " or ".join(map(_in_words, get_args(hint)))
    words = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}
    return words.get(hint, "null" if hint is type(None) else str(hint))
