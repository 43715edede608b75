"""Imports point one way."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LEVELS = [
    {"errors", "limits", "bag", "normalise", "matrices", "threads", "device"},
    {"video", "encoders", "heads", "components", "configs", "hardware", "plugins"},
    {"store"},
    {"extractor"},
    {"motion", "scanning", "thumbnails"},
    {"inputs", "plan"},
    {"data"},
    {"evaluation"},
    {"models"},
    {"callbacks"},
    {"pipeline"},
    {"footage"},
    {"cli"},
]
"""A part imports only from the levels before its own, or within the first."""
PARTS = {path.stem: path for path in (ROOT / "dovf").glob("[!_.]*") if path.suffix != ".typed"}
PARTS |= {name: ROOT / name for name in ("callbacks", "configs")}


def imports_of(part):
    """The other parts that it imports anywhere, within functions too."""
    names = set()
    for file in PARTS[part].rglob("*.py") if PARTS[part].is_dir() else [PARTS[part]]:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
    return {name.split(".")[1] for name in names if name.startswith("dovf.")} - {part}


@pytest.mark.parametrize("part", sorted(PARTS))
def test_imports_point_one_way(part):
    places = [number for number, level in enumerate(LEVELS) if part in level]
    assert places, f"{part} is new: give it a place in LEVELS"
    assert imports_of(part) <= set().union(*LEVELS[: max(places[0], 1)])
