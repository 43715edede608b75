"""From layers of plain settings to a checked recipe."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from jsonargparse import ArgumentError, ArgumentParser

import dovf.models
import dovf.motion  # noqa: F401  (so that our extractors are known by their short names)
from dovf.components import subclasses
from dovf.encoders import Encoder
from dovf.errors import InputError, unknown
from dovf.extractor import Extractor
from dovf.hardware import Hardware
from dovf.heads import Head
from dovf.pipeline.layering import Config, Tree, laid_over, nested, parsed, read_layers, section
from dovf.pipeline.recipe import Recipe, Stream
from dovf.plugins import import_class

T = TypeVar("T")

BASES: dict[str, type] = {"extractor": Extractor, "encoder": Encoder, "head": Head}
STREAM_DEFAULTS = {"encoder": {"class_path": "Mean"}, "head": {"class_path": "SVM"}}


def build_recipe(config: Config = None, settings: Mapping[str, Any] | None = None) -> Recipe:
    """Lay `config`, then `settings`, over the default recipe.

    A first config that names an extractor is a recipe of its own, and has nothing beneath it. A
    config may name another `base` than the default, for when no recipe comes before it.
    """
    layers = [*read_layers(config), nested(settings or {})]
    bases = [layer.pop("base", None) for layer in layers]
    # A setting never makes a recipe of its own.
    if len(layers) == 1 or bases[0] or not _defined_streams(layers[0]):
        layers = read_layers(next(filter(None, bases), "default")) + layers
        if "base" in layers[0]:
            layers = read_layers(layers[0].pop("base")) + layers
    tree: Tree = {}
    for layer in layers:
        tree = laid_over(tree, _for_each_stream(layer, tree))
        for name in _defined_streams(layer):
            tree["streams"][name] = laid_over(STREAM_DEFAULTS, tree["streams"][name])
    if "grid" in tree:
        raise InputError("This config has a grid; it is for dovf ablate.")
    if "model" in tree:
        raise InputError(
            "This config trains a network; it is for dovf fit, or a stream's training."
        )
    _check_keys(Recipe, tree, "")
    given = section(tree.pop("streams", None), "streams")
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


def _for_each_stream(layer: Tree, below: Tree) -> Tree:
    """Spell `all_streams` and `all_networks` out, for the streams that there are so far."""
    streams = section(below.get("streams"), "streams")
    classes = {
        n: (s.get("extractor") or {}).get("class_path", "")
        for n, s in streams.items()
        if isinstance(s, dict)
    }
    networks = [name for name, cls in classes.items() if cls.endswith("Network")]
    spelt: Tree = {}
    for key, names in [("all_streams", list(classes)), ("all_networks", networks)]:
        if key in layer:
            if not names:
                raise InputError(f"{key} is set, but the recipe has no such stream.")
            spelt = laid_over(spelt, {"streams": dict.fromkeys(names, layer[key])})
    return laid_over(
        spelt, {k: v for k, v in layer.items() if k not in ("all_streams", "all_networks")}
    )


def _defined_streams(layer: Tree) -> list[str]:
    """The streams whose extractor's class a layer names."""
    streams = section(layer.get("streams"), "streams").items()
    extractors = {name: s.get("extractor") for name, s in streams if isinstance(s, dict)}
    return [name for name, e in extractors.items() if isinstance(e, dict) and "class_path" in e]


def _build_stream(settings: Any, where: str) -> Stream:
    tree = dict(section(settings, where))
    _check_keys(Stream, tree, where)
    if "extractor" not in tree:
        raise InputError(f"{where} has no extractor.")
    parts: Tree = {
        key: build_component(BASES[key], tree.pop(key), f"{where}.{key}") for key in BASES
    }
    training = tree.pop("training", None)
    if training not in (None, "null"):
        config = _training_config(section(training, f"{where}.training"))
        # A weights file, such as dovf fit makes on a cluster, takes the place of training.
        if getattr(parts["extractor"], "weights", "random") in ("pretrained", "random"):
            parts["training"] = config
    return build(Stream, tree, where, **parts)


def _training_config(settings: Tree) -> Tree:
    """The config that `config` names, with the other settings laid over it."""
    if "config" not in settings and "class_path" not in (settings.get("model") or {}):
        raise InputError("Training settings need a base recipe that trains, such as dovf/small.")
    below = read_layers(settings.get("config"))
    changes = parsed({key: value for key, value in settings.items() if key != "config"})
    config = reduce(laid_over, [*below, changes])
    # A config that dovf fit saved has these two as well.
    return {key: value for key, value in config.items() if key not in ("ckpt_path", "weights_only")}


def build_component(base: type[T], settings: Any, where: str) -> T:
    """The subclass of `base` that `class_path` names: one of ours, or an import path."""
    tree = dict(section(settings, where))
    if "class_path" not in tree:
        raise InputError(f"{where} has no class_path.")
    name = str(tree.pop("class_path"))
    known = {cls.__name__: cls for cls in subclasses(base).values()}
    if "." not in name and name not in known:
        raise unknown(base.__name__.lower(), name, known)
    with blaming(where):
        cls = known.get(name) or import_class(name, base)
    return build(cls, tree, where)


def build(cls: type[T], settings: Any, where: str, **ready: Any) -> T:
    """`cls(**settings, **ready)`, with each setting converted to the type of its parameter."""
    tree = section(settings, where)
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


def _check_keys(cls: type, tree: Tree, where: str) -> None:
    known = inspect.signature(cls).parameters
    for key in tree:
        if key not in known:
            raise unknown(f"setting in {where}:" if where else "setting", key, known)


def _typed(value: Any, hint: Any, where: str) -> Any:
    if get_origin(hint) is list and not isinstance(value, list | tuple) and "[" not in str(value):
        value = [value]
    if isinstance(value, dict):
        value = parsed(value)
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
