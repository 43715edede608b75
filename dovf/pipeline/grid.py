"""Reading an ablation: a base recipe, a grid over its settings, and published figures."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import product
from typing import Any

from dovf.components import describe
from dovf.errors import InputError, unknown
from dovf.extractor import Extractor
from dovf.limits import GRID_CELLS
from dovf.pipeline.building import blaming, build, build_recipe
from dovf.pipeline.layering import Config, Layer, Tree, as_layers, parsed, read_layer, section
from dovf.pipeline.recipe import Recipe


@dataclass(frozen=True)
class Published:
    """A paper's results.

    Args:
        source: Where they are from, and what they were measured on.
        accuracy: In per cent, by the cell's name and then by dataset.
        recipes: For UCF101 and HMDB51, the recipe that repeats the paper's.
        splits: The splits that the paper averaged.
    """

    source: str | None = None
    accuracy: dict[str, dict[str, float]] = field(default_factory=dict)
    recipes: dict[str, str] = field(default_factory=dict)
    splits: list[int] = field(default_factory=lambda: [1, 2, 3])


@dataclass(frozen=True)
class Cell:
    """`settings` has its name on each axis. Without a recipe it is only a published figure."""

    settings: dict[str, str]
    recipe: Recipe | None

    @property
    def name(self) -> str:
        return ", ".join(self.settings.values())


@dataclass(frozen=True)
class Grid:
    base: Recipe
    cells: list[Cell]
    published: Published
    axes: Tree
    """As written: each axis's choices by name."""


def read_grid(config: Config, settings: Mapping[str, Any]) -> Grid:
    """Build every cell's recipe, so that a wrong setting in any of them is told at once."""
    layers = [read_layer(layer) for layer in [*as_layers(config), settings]]
    axes: Tree = {}
    published: Tree = {}
    for layer in layers:
        axes |= section(layer.pop("grid", {}), "grid")
        axes |= {key[5:]: layer.pop(key) for key in list(layer) if str(key).startswith("grid.")}
        published = section(layer.pop("published", published), "published")
    # So that no config of a cell brings a base of its own.
    layers.append({"base": "default"})
    for key in {str(key) for layer in layers for key in layer}:
        if get_close_matches(key, ["grid", "published"], cutoff=0.75):
            raise unknown("setting", key, ["grid", "published"])
    base = build_recipe(layers)
    if not axes:
        raise InputError("An ablation needs a grid: settings, each with a list of values.")
    axes = {str(axis): _choices(str(axis), choices) for axis, choices in axes.items()}
    GRID_CELLS.check(math.prod(map(len, axes.values())), "The grid has")
    cells: list[Cell] = []
    extractors: dict[str, Extractor] = {}
    trainings: set[str] = set()
    for names in product(*axes.values()):
        cell = Cell(dict(zip(axes, names, strict=True)), None)
        choices = [axes[axis][name] for axis, name in cell.settings.items()]
        if None not in choices:
            with blaming(f"In the cell '{cell.name}'"):
                recipe = build_recipe([*layers, *(x for c in choices for x in as_layers(c))])
                _check_trainings(recipe, trainings)
            cell = replace(cell, recipe=_sharing_extractors(recipe, extractors))
        cells.append(cell)
    return Grid(base, cells, _published(published), axes)


def _choices(axis: str, choices: Any) -> dict[str, Layer | list[Layer] | None]:
    """A list gives values to the setting that the axis is named after. A mapping names configs."""
    if isinstance(choices, str):
        choices = parsed(choices)
    if isinstance(choices, list) and choices:
        return {v if isinstance(v, str) else json.dumps(v): {axis: v} for v in choices}
    if not isinstance(choices, dict) or not choices:
        raise InputError(f"The grid's {axis} needs a list of values, not {choices!r}.")
    for choice in choices.values():
        if not isinstance(choice, dict | list | str | None):
            raise InputError(f"Each named choice of {axis} must hold settings, unlike {choice!r}.")
    return {str(name): choice for name, choice in choices.items()}


def _check_trainings(recipe: Recipe, checked: set[str]) -> None:
    for stream in recipe.streams.values():
        if stream.training and repr(stream.training) not in checked:
            from dovf.pipeline.training import model_of

            model_of(stream.training)
            checked.add(repr(stream.training))


def _sharing_extractors(recipe: Recipe, known: dict[str, Extractor]) -> Recipe:
    """Equal extractors become one object, so that cells load their weights once."""
    streams = {
        name: replace(s, extractor=known.setdefault(repr(describe(s.extractor)), s.extractor))
        for name, s in recipe.streams.items()
    }
    return replace(recipe, streams=streams)


def _published(settings: Tree) -> Published:
    accuracy = section(settings.get("accuracy"), "published.accuracy")
    named = settings | {"accuracy": {str(name): row for name, row in accuracy.items()}}
    return build(Published, named, "published")
