"""Doing a job on several devices, from a program that must itself run only once.

Lightning starts the calling program again for each rank. That program is this module.
"""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from dovf.errors import InputError
from dovf.hardware import usable_cores


def run_in_child(job: Callable[[], object], ranks: int) -> None:
    environment = {"OMP_NUM_THREADS": str(max(1, usable_cores() // ranks)), **os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    # Inside an allocation, Lightning would wait for ranks that SLURM never starts.
    environment.pop("SLURM_NTASKS", None)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.pickle").write_bytes(pickle.dumps(job))
        command = [sys.executable, "-m", __name__, folder]
        child = subprocess.run(command, env=environment, stdout=sys.__stderr__, check=False)
        if (fault := Path(folder, "fault.txt")).exists():
            raise InputError(fault.read_text("utf-8"))
        child.check_returncode()


def _be_a_rank(folder: Path) -> None:
    logging.getLogger("dovf").addHandler(logging.StreamHandler())
    logging.getLogger("dovf").setLevel(logging.INFO)
    try:
        # The parent wrote this a moment ago, in a folder that only its user can open.
        pickle.loads((folder / "job.pickle").read_bytes())()
    except InputError as error:
        (folder / "fault.txt").write_text(str(error), "utf-8")
        sys.exit(2)


if __name__ == "__main__":
    _be_a_rank(Path(sys.argv[1]))
