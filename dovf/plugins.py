"""Classes from the user's own modules.

A config or a command line may have a module imported. A model or checkpoint never may: it can
only use what the user has brought in.
"""

import importlib
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from dovf.errors import InputError

T = TypeVar("T")

VARIABLE = "DOVF_PLUGINS"

_named: set[str] = set()
"""The packages that the user has asked for by name."""


def load(module: str) -> None:
    """Import a module, so that saved models and checkpoints may use its classes."""
    _import(f"{module}:")
    # The ranks that this process starts need it too.
    os.environ[VARIABLE] = ",".join(dict.fromkeys([*_listed(), module]))


def load_listed() -> None:
    """Import the modules that the environment names."""
    for module in _listed():
        _import(f"{module}:")


def import_class(path: str, base: type[T]) -> type[T]:
    """The subclass of `base` that the user names, as `module.Class`."""
    cls = _import(path)
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise InputError(f"{path} is not a subclass of {base.__name__}.")
    _named.add(_package(cls.__module__))
    return cls


def imported_class(path: str, base: type[T]) -> type[T]:
    """The subclass of `base` that a file names, if the user has brought it in."""
    load_listed()
    module, _, name = path.rpartition(".")
    # Not getattr, with which a lazy module would import more.
    cls = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if isinstance(cls, type) and issubclass(cls, base):
        # Libraries are imported unasked, and some of their classes read files or download.
        if is_users(cls) or _package(cls.__module__) in _named:
            return cls
        module = cls.__module__
    raise not_imported(path, module)


def not_imported(path: str, module: str | None = None) -> InputError:
    module = module or path.rpartition(".")[0]
    return InputError(
        f"The model uses {path}, which is not part of dovf; if you trust that code, "
        f"pass --import {module}, or call dovf.plugins.load('{module}')."
    )


def is_users(cls: type) -> bool:
    """Whether a class comes from a script, a notebook or a module that is not installed."""
    if _package(cls.__module__) in {"dovf", *sys.stdlib_module_names} - {"__main__"}:
        return False
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return not is_installed(Path(file)) if file else cls.__module__ == "__main__"


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _import(name: str) -> Any:
    """What `module.Class`, `module:Class` or `module:` stands for."""
    try:
        _reach(_package(name))
        try:
            found = resolve_name(name)
        except AttributeError:
            # Only with a colon is a submodule's own ImportError passed on.
            found = resolve_name(name if ":" in name else ":".join(name.rsplit(".", 1)))
    except Exception as error:  # Their module may fail in any way.
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"Cannot import {name.rstrip(':')} ({type(error).__name__}: {reason})."
        ) from error
    _named.add(_package(name))
    return found


def _reach(package: str) -> None:
    """Search the working directory too, but last, and only once something in it is asked for."""
    importlib.invalidate_caches()
    here = str(Path.cwd())
    if package in sys.modules or find_spec(package):
        return
    if PathFinder.find_spec(package, [here]):
        sys.path.append(here)


def _listed() -> list[str]:
    return os.environ.get(VARIABLE, "").replace(",", " ").split()


def _package(name: str) -> str:
    return name.partition(".")[0].partition(":")[0]
