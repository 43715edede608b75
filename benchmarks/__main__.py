"""Run dovf and its peers in turn on the same input, and print how they compare."""

import argparse
import tempfile
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.bench import Bench
from benchmarks.measuring import ceiling

BESIDE_PEERS = {
    "tsn": "extraction",
    "c3d": "extraction",
    "training": "training",
    "tvl1": "motion",
    "frame_rates": "motion",
    "kernel": "classifying",
    "svm": "classifying",
    "fisher": "classifying",
    "reading": "reading",
    "starting": "starting",
}
ALONE = ("growth", "many_videos", "footage", "kills", "gpu")
MODULES = BESIDE_PEERS | {name: name for name in ALONE}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"of {', '.join(MODULES)}; by default, up to starting"
    )
    parser.add_argument("--videos", type=Path, default=Path(), help="class folders of real clips")
    parser.add_argument("--peers", type=Path, default=".venv-peers/bin/python", help="their Python")
    parser.add_argument("--scratch", type=Path, help="a folder to keep generated inputs in")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MODULES):
        parser.error(f"there is no benchmark named {unknown.pop()}")
    print(f"The CPU's ceiling, a 2048² matrix product: {ceiling() / 1e9:.0f} GFLOP/s", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = (args.scratch or Path(folder)).absolute()
        scratch.mkdir(parents=True, exist_ok=True)
        bench = Bench(args.videos, args.peers.absolute(), scratch)
        for name in args.names or BESIDE_PEERS:
            resolve_name(f"benchmarks.{MODULES[name]}:{name}")(bench)


if __name__ == "__main__":
    main()
