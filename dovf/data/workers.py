"""Reading videos in processes whose crash or hang costs only the video that caused it.

A DataLoader cannot do this: it ends with its first dead worker, and waits for ever for a stuck one.
"""

import _thread
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import cv2
import torch

from dovf.errors import VideoError
from dovf.store import VideoFile

log = logging.getLogger(__name__)

# Named, because Python 3.14 stops forking by default. macOS and Windows cannot fork safely.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
HUNG = "the decoder hung on it"
PATIENCE = 120.0
"""Seconds that one call into native code may take, however long the whole video does."""
SLOW_BYTES_PER_SECOND = 1e7
"""One call may read the whole file, as decord's first does, so a large file gets longer."""
PULSE = 0.25
"""Seconds between a worker's signs of life."""


@dataclass(frozen=True)
class Job:
    """Work on a video. It yields any number of events, or raises a VideoError."""

    video: VideoFile
    events: Callable[[], Iterable[Any]]


@dataclass(frozen=True)
class End:
    """A job is over, for a `failure` if its video could not be read."""

    failure: str | None = None


@dataclass(frozen=True)
class Message:
    video: VideoFile
    event: Any


def in_workers(jobs: Sequence[Job], workers: int) -> Iterator[Message]:
    """Each job's events in order, and then its `End`. With no workers, it all happens here.

    A worker waits until its event is taken, so memory does not grow with a video's length.
    """
    if not workers or multiprocessing.current_process().daemon:  # A daemon may have no children.
        yield from _messages(jobs)
        return
    crew = [_Worker(jobs[n::workers], len(jobs) == 1) for n in range(min(workers, len(jobs)))]
    try:
        for worker in crew:
            worker.start()
        while busy := [worker for worker in crew if worker.jobs]:
            ready = wait([worker.pipe for worker in busy], PULSE)
            for worker in busy:
                yield from worker.receive() if worker.pipe in ready else worker.watch()
    finally:
        for worker in crew:
            worker.stop()


def settle_worker(_: int = 0) -> None:
    """Keep a worker to one thread that yields to the network, whose threads wait for each other."""
    cv2.setNumThreads(0)
    if hasattr(os, "nice"):
        os.nice(10)


class _Worker:
    """A process and the jobs that it has yet to end. The first is to blame for what befalls it."""

    def __init__(self, jobs: Iterable[Job], alone: bool) -> None:
        self.jobs, self._alone = deque(jobs), alone
        self._process: BaseProcess | None = None

    def start(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self._beats = multiprocessing.RawValue("Q")
        self._seen, self._silence, self._looked, self._queued = 0, 0.0, time.monotonic(), 0.0
        # A spawned one asks for its jobs. Large arguments would hang this if it died on starting.
        inherited = self.jobs if CONTEXT.get_start_method() == "fork" else None
        arguments = (inherited, theirs, self._beats, self._alone)
        process = CONTEXT.Process(target=_work, args=arguments, daemon=True)
        with theirs:
            process.start()
        self._process = process

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            # A process that is stuck on a dead drive outlasts even that.
            self._process.join(5)
            self.pipe.close()

    def receive(self) -> Iterator[Message]:
        try:
            data = self.pipe.recv_bytes()
        except (EOFError, OSError):
            yield from self._bury()
            return
        if (message := pickle.loads(data)) is None:
            yield from self._brief()
            return
        if isinstance(message, Exception):
            raise message
        self._silence = 0
        if isinstance(message.event, End):
            self.jobs.popleft()
        yield message

    def watch(self) -> Iterator[Message]:
        assert self._process
        # A pipe can outlast its process, as on Windows if that never got so far as to take it.
        if not self._process.is_alive() and not self.pipe.poll():
            yield from self._bury()
            return
        now, beats, queued = time.monotonic(), self._beats.value, _time_queued(self._process)
        # A gap between two looks is no silence: both processes may have been suspended.
        # Nor is the time in which a busy machine gave the worker no core.
        self._silence += min(now - self._looked, 2 * PULSE) - max(0, queued - self._queued)
        self._looked, self._queued = now, queued
        if beats != self._seen or not beats:
            self._seen, self._silence = beats, 0
        if self._silence > PATIENCE and self._silence > PATIENCE + _reading_time(self.jobs[0]):
            yield self._give_up(HUNG)

    def _brief(self) -> Iterator[Message]:
        try:
            with suppress(ConnectionError):
                self.pipe.send(self.jobs)
        except (pickle.PicklingError, AttributeError, TypeError):
            # As with a user's backbone that holds a lambda.
            yield from self._take_over()

    def _bury(self) -> Iterator[Message]:
        assert self._process
        self._process.join()
        if self._beats.value:
            code = self._process.exitcode or 0
            cause = signal.strsignal(-code) if code < 0 else f"status {code}"
            yield self._give_up(f"the decoder crashed on it ({cause})")
        else:
            # As where processes are spawned, from a script without a main guard.
            yield from self._take_over()

    def _take_over(self) -> Iterator[Message]:
        self.stop()
        log.warning("A worker could not start, so this process reads its videos")
        yield from _messages(self.jobs)
        self.jobs.clear()

    def _give_up(self, reason: str) -> Message:
        self.stop()
        job = self.jobs.popleft()
        if self.jobs:
            self.start()
        return Message(job.video, End(reason))


def _reading_time(job: Job) -> float:
    with suppress(OSError):
        return job.video.path.stat().st_size / SLOW_BYTES_PER_SECOND
    return 0


def _time_queued(process: BaseProcess) -> float:
    """Seconds that it has waited for a core, where the system tells."""
    with suppress(OSError):
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[1]) / 1e9
    return 0


def _messages(jobs: Iterable[Job]) -> Iterator[Message]:
    for job in jobs:
        try:
            for event in job.events():
                yield Message(job.video, event)
        except VideoError as error:
            yield Message(job.video, End(error.reason))
        else:
            yield Message(job.video, End())


def _work(jobs: Iterable[Job] | None, pipe: Connection, beats: Any, alone: bool) -> None:
    def beat(*_: object) -> None:
        beats.value += 1

    def send(message: Message | Exception | None) -> None:
        # Connection.send would pass a tensor as a handle, which ends with this process.
        pipe.send_bytes(pickle.dumps(message))

    if jobs is None:
        send(None)
        jobs = pipe.recv()
    # Else the parent's event loop, if it has one, takes each beat for a Ctrl-C.
    signal.set_wakeup_fd(-1)
    # Python runs a handler only between two steps of the main thread, so the beats stop exactly
    # when that is stuck in one call. A real Ctrl-C is then left to the parent.
    signal.signal(signal.SIGINT, beat)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    beat()
    threading.Thread(target=_keep_pulse, daemon=True).start()
    torch.set_num_threads(1)
    if not alone:
        settle_worker()
    try:
        for message in _messages(jobs):
            send(message)
    except Exception as error:
        with suppress(ConnectionError):
            send(_portable(error))


def _keep_pulse() -> None:
    """Ask for beats while the parent lives. A real signal would break into a stuck call."""
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        _thread.interrupt_main()
        parent.join(PULSE)
    os._exit(1)


def _portable(error: Exception) -> Exception:
    """The error with its traceback, in a form that the parent can unpickle."""
    note = "In a worker:\n" + "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(note)
    return error
