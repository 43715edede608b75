"""What every benchmark is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.measuring import ceiling
from dovf.data.folders import find_videos


@dataclass(frozen=True)
class Bench:
    """Inputs, the Python that has the peers, and a folder for generated files."""

    folder: Path
    peers: Path
    scratch: Path

    def videos(self, count: int) -> list[Path]:
        """So many of the folder's, evenly spread."""
        paths = [path.absolute() for path in find_videos(self.folder)]
        if len(paths) < count:
            raise SystemExit(f"This needs {count} videos, but {self.folder} has {len(paths)}.")
        return [paths[(2 * i + 1) * len(paths) // (2 * count)] for i in range(count)]


def compare(
    work: str, ours: float, peer: str, theirs: float, note: str = "", operations: float = 0
) -> None:
    """Print a line of seconds.

    Args:
        operations: Of the plain algorithm, so that doing fewer can pass 100% of the ceiling.
    """
    share = f"{operations / ours / ceiling():.0%} of the ceiling" if operations else ""
    line = f"{work}: {ours:.3g} s; {peer} {theirs:.3g} s; {theirs / ours:.3g} times as fast"
    print("; ".join(filter(None, [line, share, note])), flush=True)


def require(agree: object, note: str) -> str:
    """A time counts only if the outputs agree."""
    if not agree:
        raise SystemExit(f"The outputs disagree: {note}.")
    return note
