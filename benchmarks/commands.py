"""Real dovf commands in process groups of their own, without the seconds that imports take."""

import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from typing import Any

# The server only imports. A process that has run torch's threads cannot safely be forked.
SERVER = multiprocessing.get_context("forkserver")
SERVER.set_forkserver_preload(
    [
        *(f"dovf.pipeline.{name}" for name in ("ablation", "launching", "training")),
        *("faiss", "timm", "torch._dynamo", "matplotlib.figure", "sklearn.manifold"),
    ]
)


class Command:
    """A running command. It has this process's environment, as that is now.

    Args:
        before: Called first, in the command's process.
    """

    def __init__(self, arguments: Iterable[object], before: Callable[[], object] | None = None):
        self._socket, theirs = socket.socketpair()
        words = [*map(str, arguments)]
        self._process = SERVER.Process(target=_run, args=(words, before, dict(os.environ), theirs))
        with theirs:
            self._process.start()
        self._socket.recv(1)
        self.output = ""

    def signal(self, number: int, *, group: bool) -> None:
        assert self._process.pid
        with suppress(ProcessLookupError):
            (os.killpg if group else os.kill)(self._process.pid, number)

    def read(self, until: str | None = None, seconds: float = 300) -> None:
        """Take output until it has that text, or until the last process that could write ends."""
        deadline = time.monotonic() + seconds
        while not (until and until in self.output):
            self._socket.settimeout(max(deadline - time.monotonic(), 0.001))
            if not (data := self._socket.recv(2**16)):
                return
            self.output += data.decode(errors="replace")

    def finish(self) -> int | None:
        """The exit status. A TimeoutError if the command hangs, or leaves a process behind."""
        with self._socket:
            try:
                self.read()
            except BaseException:
                self.signal(signal.SIGKILL, group=True)
                raise
        self._process.join()
        return self._process.exitcode


def before_rename(number: int, action: Callable[[], object], ending: str = "") -> None:
    """Act just before so many files with that ending have got their names in this process."""
    process, renames = os.getpid(), count(1)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        is_ours = event == "os.rename" and os.getpid() == process
        if is_ours and str(arguments[1]).endswith(ending) and next(renames) == number:
            action()

    sys.addaudithook(hook)


def send(number: int, group: bool) -> None:
    """Signal this process, or its whole group as a terminal does."""
    os.kill(0 if group else os.getpid(), number)


def _run(
    words: list[str],
    before: Callable[[], object] | None,
    environment: dict[str, str],
    output: socket.socket,
) -> None:
    from dovf.cli import main

    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    output.send(b".")
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output.fileno(), stream.fileno())
    os.environ.update(environment)
    tempfile.tempdir = None
    multiprocessing.set_start_method(None, force=True)
    if before:
        before()
    sys.exit(main(words))
