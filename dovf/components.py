"""Describing extractors, encoders and heads as plain data."""

import inspect
from typing import Any


def class_path(cls: type) -> str:
    """The shortest import path of one of our classes, so that files may move; else the full one."""
    parts = cls.__module__.split(".")
    return ".".join([*(parts[:2] if parts[0] == "dovf" else parts), cls.__qualname__])


def settings_of(component: object) -> dict[str, Any]:
    """Constructor arguments, which every component keeps under their own names."""
    return {
        name: getattr(component, name) for name in inspect.signature(type(component)).parameters
    }


def describe(component: object) -> dict[str, Any]:
    """A component as it is written in a config."""
    return {"class_path": class_path(type(component)), "init_args": settings_of(component)}


def subclasses(base: type) -> dict[str, type]:
    """The concrete subclasses of `base` that have been imported, by class path."""
    found: dict[str, type] = {}
    cls: type
    for cls in base.__subclasses__():
        if not inspect.isabstract(cls):
            found[class_path(cls)] = cls
        found |= subclasses(cls)
    return found
