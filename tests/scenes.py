"""Videos of several scenes, and a model of `clips` whose class names look like markup."""

from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import dovf
from tests.conftest import TINY
from tests.videos import DIRECTIONS, encode, moving_square

NAMES = {"down": "<b> & -->", "left": "$x^2$", "right": "_右 é"}
FRAMES, SECONDS = 40, 1.6
"""Of a scene."""
RELEASED = Path(__file__).parent / "formats/v1/run/model"


def scene_frames(*directions):
    return np.concatenate(
        [moving_square(DIRECTIONS.get(d, d), FRAMES, 900 + i) for i, d in enumerate(directions)]
    )


def write_scenes(path, *directions, **settings):
    """A direction is a name, or x and y."""
    return encode(path, scene_frames(*directions), **settings)


@cache
def trained(clips, *configs):
    """The folder of a model, which is made once. Do not change it."""
    folder = clips.with_name(f"model-{abs(hash(configs))}")
    rows = [f"{path},{NAMES[path.parent.name]}" for path in sorted(clips.glob("*/*.mp4"))]
    folder.mkdir()
    (folder / "clips.csv").write_text("\n".join(["path,label", *rows]), "utf-8")
    dovf.run(
        folder / "clips.csv", out=folder / "run", config=[TINY, *configs], store=folder / "store"
    )
    return folder / "run" / "model"


def svg_texts(path):
    return {node.text for node in ElementTree.parse(path).findall(".//{*}text")}
