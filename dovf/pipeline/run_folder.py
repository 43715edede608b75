"""A run's folder, which changes only when the run has succeeded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dovf.errors import InputError
from dovf.store.atomic import read_note
from dovf.store.leftovers import scratch_in

FORMAT, VERSION = "dovf-metrics", 1
PAIRS_FORMAT = "dovf-pairs"
RESULTS = ("config.yaml", "scores", "model", "report.html", "metrics.json")
ARRIVING = ".metrics.json"
"""The name of the metrics while the other results move in."""


def check_free(out: Path, overwrite: bool) -> None:
    """Refuse to replace an earlier run unasked, or anything else at all."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, not a folder.")
    if (out / ARRIVING).exists() and not (out / "metrics.json").exists():
        return  # A run was killed as it moved in.
    taken = [name for name in RESULTS if (out / name).exists()]
    if taken and read_note(out / "metrics.json").get("format") not in (FORMAT, PAIRS_FORMAT):
        raise InputError(
            f"{out} holds a {taken[0]} that is not from a dovf run; choose another --out."
        )
    if taken and not overwrite:
        raise InputError(f"{out} already holds a run; choose another --out or pass --overwrite.")


@contextmanager
def staged(out: Path, overwrite: bool) -> Iterator[Path]:
    """A folder to write the results to. They move into `out` if the block ends well."""
    check_free(out, overwrite)
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_in(out) as stage:
            yield stage
            # Another run may have finished here in the meantime.
            check_free(out, overwrite)
            _move_in(stage, out)
    finally:
        if is_new and not any(out.iterdir()):
            out.rmdir()


def _move_in(stage: Path, out: Path) -> None:
    """The old metrics go first and the new come last, so a folder with any is one whole run."""
    (stage / "metrics.json").replace(out / ARRIVING)
    for name in reversed(RESULTS):
        with suppress(FileNotFoundError):
            (out / name).rename(stage / f"earlier-{name}")
        if (stage / name).exists():
            (stage / name).rename(out / name)
    (out / ARRIVING).rename(out / "metrics.json")
