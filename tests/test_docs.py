"""The examples of the manual work, page by page, in the order in which they stand.

Python is run, YAML is loaded, and `dovf` commands are checked or run. A block whose first line is
`# name.py` or `# name.yaml` becomes that file. To give a page more, add it to `PAGES`.
"""

import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import pytest
import yaml

import dovf
from dovf.data.training import VideoData
from dovf.hardware import Hardware
from dovf.models.backbone import Backbone
from dovf.models.plugged import is_class_path
from dovf.pipeline.building import build_recipe
from dovf.pipeline.grid import read_grid
from tests.doc_commands import check, commands
from tests.scenes import write_scenes
from tests.videos import encode, moving_square, write_classes
from tests.workspace import working_in

ROOT = Path(__file__).parents[1]
FILES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Page:
    """What a page takes for granted, beyond `clips/`, `new_clip.mp4` and `import dovf`.

    Args:
        prepare: Writes files into the working directory, and may add to the Python namespace.
        run: A pattern for the commands that are quick enough to run. The others are checked.
        variables: Shell variables that its prose defines.
        placeholders: Text in its commands that the reader replaces.
    """

    prepare: Callable[[dict], object] = lambda namespace: None
    run: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    placeholders: dict[str, str] = field(default_factory=dict)


def grey_frames(namespace):
    namespace["grey"] = moving_square()[:3, ..., 0]


def pair_list(namespace):
    rows = ["first,second,same,fold"]
    for fold, numbers in enumerate(["01", "23"]):
        videos = sorted(Path("clips").glob(f"*/[{numbers}].mp4"))
        for a, b in combinations([video.relative_to("clips") for video in videos], 2):
            rows.append(f"{a},{b},{a.parent == b.parent},{fold}")
    Path("pairs.csv").write_text("\n".join(rows))


def third_stream_and_scores(namespace):
    Path("third.yaml").write_text("streams: {third: {extractor: MotionHistograms}}")
    for name, stream in [("rgb", "appearance"), ("flow", "motion")]:
        shutil.copy(ROOT / f"tests/formats/v1/run/scores/split1-{stream}.npz", f"{name}.npz")


def long_video_and_c3d(namespace):
    write_scenes(Path("long.mp4"), "right", "down")
    Backbone.load("c3d_small", "random").write(Path("c3d.safetensors"))


PAGES = {
    "ablations.md": Page(run="mine.yaml --dry-run"),
    "extending.md": Page(run="."),
    "features.md": Page(run="--store features$"),
    "footage.md": Page(long_video_and_c3d, run="^run|^predict|^highlights|^search"),
    "motion.md": Page(grey_frames),
    "performance.md": Page(
        variables={"UCF": "ucf101/videos --splits ucf101/splits"},
        placeholders={"ablations/NAME": "ablations/layers"},
    ),
    "protocols.md": Page(pair_list),
    "recipes.md": Page(third_stream_and_scores, run="runs/a\\b|^fuse|--print_config"),
    "training.md": Page(placeholders={"fit ...": "fit --config tsn/small-rgb"}),
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Videos, and a default store that spares each page their extraction."""
    folder = tmp_path_factory.mktemp("docs")
    write_classes(folder / "given" / "clips", per_class=4)
    encode(folder / "given" / "new_clip.mp4", moving_square(seed=999))
    return folder


@pytest.fixture(autouse=True)
def small_machine(shared, monkeypatch):
    """No workers, and a narrow random network in place of each download."""
    load = Backbone.load

    def load_small(name, weights, layout=None, options=None, *, default="", **more):
        if weights == "pretrained" and not is_class_path(name := name or default):
            # A transformer keeps its layers' names.
            narrow = (name, {"embed_dim": 8, "num_heads": 1})
            name, options = narrow if name.startswith("vit_") else ("test_resnet", None)
            weights = "random"
        return load(name, weights, layout, options, default=default, **more)

    monkeypatch.setattr(Backbone, "load", load_small)
    monkeypatch.setattr(Hardware, "settled_workers", 0)
    monkeypatch.setattr(VideoData, "n_workers", 0)
    monkeypatch.setenv("DOVF_STORE", str(shared / "store"))


def load_config(text):
    """A whole config, or the part of one that its top keys suggest."""
    config = yaml.safe_load(text)
    if {"grid", "published"} & set(config):
        read_grid([{"grid": {"seed": [0]}} | config], {})
    elif "model" in config or "callbacks" in config.get("trainer", {}):
        Path("block.yaml").write_text(text)
        check(["fit", "--config", "tsn/small-rgb", "--config", "block.yaml"])
    else:
        build_recipe({"streams": {"own": config}} if "extractor" in config else config)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_examples(file, shared, tmp_path, cli):
    page, text = PAGES.get(file.name, Page()), file.read_text("utf-8")
    namespace, variables = {"__name__": "__main__", "dovf": dovf}, dict(page.variables)
    with working_in(shutil.copytree(shared / "given", tmp_path / "page")) as folder:
        page.prepare(namespace)
        for block in BLOCK.finditer(text):
            language, code = block.groups()
            if named := re.match(r"# (\w+\.(?:py|yaml))\n", code):
                Path(named[1]).write_text(code, "utf-8")
            if language == "python":
                # Blank lines, so that a traceback points into the page.
                padded = "\n" * text.count("\n", 0, block.start(2)) + code
                run_python(compile(padded, file, "exec"), namespace, folder)
            elif language == "yaml":
                load_config(code)
            elif language == "sh":
                for old, new in page.placeholders.items():
                    code = code.replace(old, new)
                for arguments in commands(code, variables):
                    if page.run and re.search(page.run, shlex.join(arguments)):
                        cli(*arguments)
                    else:
                        check(arguments)


def run_python(code, namespace, folder):
    """As a script in `folder`, which can import the modules beside it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        exec(code, namespace)


@pytest.mark.parametrize(
    "line",
    [
        "dovf run clips --streams.motion.encoder.clustres 8",
        "dovf ablate clips --grid.sed '[1, 2]'",
        "dovf predict model clip.mp4 [--jsno]",
        "dovf store export only-one",
        "srun dovf fit --config tsn/small-rgb --trainer.devicse 2",
    ],
)
def test_a_wrong_command_is_noticed(line):
    (arguments,) = commands(line, {})
    with pytest.raises(pytest.fail.Exception, match="is refused"):
        check(arguments)
