"""Doing a job on several devices, from a program that must itself run only once.

Lightning starts the calling program again for each rank. That program is this module.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from dovf.errors import InputError
from dovf.hardware import usable_cores
from dovf.store.atomic import replacing
from dovf.store.leftovers import scratch_in

POSIX = os.name == "posix"


def run_in_child(job: Callable[[], object], ranks: int) -> None:
    """The ranks leave Ctrl-C to this process, and end as soon as it closes their input or dies."""
    environment = {"OMP_NUM_THREADS": str(max(1, usable_cores() // ranks)), **os.environ}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    # Inside an allocation, Lightning would wait for ranks that SLURM never starts.
    environment.pop("SLURM_NTASKS", None)
    with scratch_in(Path(tempfile.gettempdir())) as folder:
        _write(folder / "job.pickle", job)
        with subprocess.Popen(
            [sys.executable, "-m", __name__, folder],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=sys.__stderr__,
            preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_IGN) if POSIX else None,
        ) as child:
            status = child.wait()
        if (fault := folder / "fault.pickle").exists():
            raise _read(fault)
    if status:
        raise ChildProcessError(f"The job on {ranks} devices ended with status {status}")


def _write(path: Path, content: object) -> None:
    with replacing(path) as unfinished:
        unfinished.write_bytes(pickle.dumps(content))


def _read(path: Path) -> Any:
    # This program wrote it a moment ago, in a folder that only its user can open.
    return pickle.loads(path.read_bytes())


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _be_a_rank(folder: Path) -> None:
    if POSIX:
        threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.getLogger("dovf").addHandler(logging.StreamHandler())
    logging.getLogger("dovf").setLevel(logging.INFO)
    fault = folder / "fault.pickle"
    try:
        _read(folder / "job.pickle")()
    except Exception as error:
        # Once one rank has a fault, the others fail only for want of it.
        if folder.exists() and not fault.exists():
            if not isinstance(error, InputError | OSError):
                raise
            _write(fault, error)
        sys.exit(2)


if __name__ == "__main__":
    _be_a_rank(Path(sys.argv[1]))
