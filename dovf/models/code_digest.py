"""Telling when the code of a user's network has changed."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

from torch import nn

from dovf.plugins import is_installed, is_users


def code_digest(net: nn.Module) -> str:
    """Of the files that define `net`, the user's files that they import, and the loaded methods.

    The methods count too, as a notebook has no file and a file may be newer than its import.
    """
    parts = {cls for module in net.modules() for cls in type(module).__mro__ if is_users(cls)}
    sources: dict[Path, bytes] = {}
    texts = []
    for cls in {type(net), *parts}:
        if file := getattr(sys.modules.get(cls.__module__), "__file__", None):
            _gather(Path(file), cls.__module__, sources)
        methods = (inspect.unwrap(v) for v in vars(cls).values() if inspect.isfunction(v))
        texts += [repr(_plain(getattr(m, "__code__", None))).encode() for m in methods]
    return hashlib.sha256(b"\0".join(sorted([*texts, *sources.values()]))).hexdigest()


def _gather(file: Path, module: str, sources: dict[Path, bytes]) -> None:
    """Add a module's file to `sources`, and those that it imports from the same folder."""
    if file in sources or not file.is_file():
        return
    sources[file] = file.read_bytes()
    package = module.split(".") if file.stem == "__init__" else module.split(".")[:-1]
    root = file.absolute().parents[len(package)]
    if is_installed(root):
        # Following a library's imports would take far longer than reading all of it.
        files = (root / package[0]).rglob("*.py") if package else ()
        sources |= {path: path.read_bytes() for path in files}
        return
    for parts in _imports(sources[file], package):
        if parts[0] == "dovf":
            continue
        for depth in range(1, len(parts) + 1):
            stem = root.joinpath(*parts[:depth])
            for candidate in (stem.with_suffix(".py"), stem / "__init__.py"):
                _gather(candidate, ".".join(parts[:depth]), sources)


def _imports(source: bytes, package: list[str]) -> Iterator[list[str]]:
    """The full names that a file imports, split at their dots."""
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # A compiled module.
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            start += node.module.split(".") if node.module else []
            yield from ([*start, alias.name] for alias in node.names)


def _plain(value: object) -> object:
    """Compiled code without what differs between processes: paths, addresses, orders of sets."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_plain(constant) for constant in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
