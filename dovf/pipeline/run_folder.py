"""A run's folder, which changes only when the run has succeeded."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dovf.errors import InputError
from dovf.store.atomic import read_note

FORMAT, VERSION = "dovf-metrics", 1
PAIRS_FORMAT = "dovf-pairs"
RESULTS = ("config.yaml", "scores", "model", "report.html", "metrics.json")


def check_free(out: Path, overwrite: bool) -> None:
    """Refuse to replace an earlier run unasked, or anything else at all."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, not a folder.")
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
    stage = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=out))
    try:
        yield stage
        # Another run may have finished here in the meantime.
        check_free(out, overwrite)
        for name in RESULTS:
            with suppress(FileNotFoundError):
                (out / name).rename(stage / f"earlier-{name}")
            if (stage / name).exists():
                (stage / name).rename(out / name)
    finally:
        shutil.rmtree(stage)
        if is_new and not any(out.iterdir()):
            out.rmdir()
