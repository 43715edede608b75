"""Real commands that are killed, interrupted, run twice at once, or cannot write."""

import ctypes
import os
import resource
import signal
import sys
import time
from functools import partial

import pytest

from benchmarks.commands import before_rename, send
from benchmarks.kills import Trial
from dovf import FeatureStore, matrices
from dovf.data import Clip
from dovf.data.protocol import Roster
from tests.videos import write_classes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """A finished trial of a verb, without workers. Do not change."""
    root, trials = tmp_path_factory.mktemp("unbroken"), {}
    clips = write_classes(root / "clips", per_class=4)

    def of(verb):
        if verb not in trials:
            trials[verb] = Trial(verb, clips, root / verb, workers=0)
            trials[verb].complete()
        return trials[verb]

    return of


@pytest.fixture
def trial(unbroken, tmp_path):
    return lambda verb: Trial(verb, unbroken(verb).clips, tmp_path / verb)


def signal_at(renames, ending, number, group):
    return partial(before_rename, renames, partial(send, number, group), ending)


def last_words(command, status):
    assert command.finish() == status, command.output
    assert "Traceback" not in command.output
    return command.output.splitlines()[-1]


@pytest.mark.parametrize(
    ("verb", "renames", "ending"),
    [("extract", 23, ".safetensors"), ("fit", 2, ".ckpt"), ("ablate", 2, "metrics.json")],
)
def test_a_kill_loses_nothing_and_leaves_nothing(trial, unbroken, verb, renames, ending):
    killed = trial(verb)
    victim = killed.start(signal_at(renames, ending, signal.SIGKILL, group=verb == "fit"))
    assert victim.finish() == -signal.SIGKILL
    assert list(killed.folder.rglob("*.partial"))
    killed.check_recovery(unbroken(verb))


@pytest.mark.parametrize(("verb", "ending"), [("extract", ".safetensors"), ("fit", ".ckpt")])
def test_ctrl_c(trial, unbroken, verb, ending):
    stopped = trial(verb)
    command = stopped.start(signal_at(2, ending, signal.SIGINT, group=True))
    assert last_words(command, 130).startswith("dovf: Interrupted.")
    stopped.check_recovery(unbroken(verb))


def test_extraction_heeds_a_request_to_end(trial):
    command = trial("extract").start(signal_at(2, ".safetensors", signal.SIGTERM, group=True))
    assert "crashed" not in last_words(command, 128 + signal.SIGTERM)


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    ("verb", "before", "culprit"),
    [
        ("extract", partial(before_rename, 7, partial(limit_files, 999), "tensors"), "store"),
        ("fit", partial(before_rename, 1, partial(limit_files, 99_999), ".ckpt"), "last.ckpt"),
        ("ablate", partial(before_rename, 1, partial(limit_files, 99), "results.md"), "cells"),
    ],
)
def test_no_room_to_write(trial, unbroken, verb, before, culprit):
    cramped = trial(verb)
    words = last_words(cramped.start(before), 2)
    assert culprit in words
    assert words.endswith(": File too large.")
    assert verb != "fit" or list(cramped.folder.rglob("last.ckpt"))
    cramped.check_recovery(unbroken(verb))


def obey_permissions():
    """Even as root, by giving up every capability."""
    header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, none) == 0


def obey_permissions_with_little_memory():
    """Vectors then wait in temporary files, which are usually in the store."""
    obey_permissions()
    matrices.MOST_BYTES = 0


def make_read_only(folder):
    for path in [folder, *folder.rglob("*")]:
        path.chmod(path.stat().st_mode & ~0o222)


def test_read_only_folders(tmp_path):
    clips = write_classes(tmp_path / "clips", per_class=4)
    (clips / "left/broken.mp4").write_text("no video")
    run, extract = (Trial(verb, clips, tmp_path / "shared", 0) for verb in ("run", "extract"))
    extract.complete()
    run.complete()
    make_read_only(run.folder / "store")
    assert "1 skipped" in last_words(extract.start(obey_permissions), 0)
    assert "The model is in" in last_words(run.start(obey_permissions), 0)
    assert "The model is in" in last_words(run.start(obey_permissions_with_little_memory), 0)
    make_read_only(out := run.folder / "out")
    assert last_words(run.start(obey_permissions), 2) == f"dovf: {out}: Permission denied."
    (clips / "left/new.mp4").write_bytes((clips / "left/0.mp4").read_bytes() + bytes(8))
    assert last_words(extract.start(obey_permissions), 2).endswith(": Permission denied.")


def test_two_extractions_at_once(trial, unbroken):
    shared = trial("extract")
    for command in [shared.start(), shared.start()]:
        assert "0 skipped" in last_words(command, 0)
    assert shared.results() == unbroken("extract").results()


def pause():
    print("Paused", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)


def test_two_runs_want_one_training(trial, unbroken):
    shared = trial("run")
    first = shared.start(partial(before_rename, 2, pause, ".ckpt"))
    first.read(until="Paused")
    second = shared.start()
    second.read(until="Waiting for another run")
    first.signal(signal.SIGCONT, group=False)
    assert (first.finish(), second.finish()) == (0, 0)
    assert "Epoch" not in second.output
    assert shared.results() == unbroken("run").results()


def test_ctrl_c_does_not_wait_for_every_video_to_be_hashed(tmp_path, monkeypatch):
    begun, store = [], FeatureStore(create=True)

    def identify(path, name):
        begun.append(name)
        if name == "0":
            raise KeyboardInterrupt
        time.sleep(0.05)

    monkeypatch.setattr(store.index, "identify", identify)
    with pytest.raises(KeyboardInterrupt):
        Roster([Clip(tmp_path, str(number)) for number in range(1000)], store)
    assert len(begun) < 500
