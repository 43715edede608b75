"""A run's results as one self-contained page."""

from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined


def write_report(path: Path, metrics: dict[str, Any], config: str) -> None:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    confusion = np.sum([split["confusion"] for split in metrics["splits"]], axis=0).tolist()
    page = template.render(metrics=metrics, confusion=confusion, config=config)
    path.write_text(page, "utf-8", errors="backslashreplace")
