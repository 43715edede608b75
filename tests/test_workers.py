"""A decoder that crashes or hangs costs one video."""

import ctypes
import faulthandler
import json
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import dovf
from dovf import scanning
from dovf.data import preparation, snippets, unstored, workers
from dovf.data.workers import HUNG, End, Job, in_workers
from dovf.hardware import Hardware
from dovf.store import VideoFile
from tests.conftest import TINY, TINY_TSN
from tests.test_trained_streams import RECIPE

pytestmark = pytest.mark.skipif(
    workers.CONTEXT.get_start_method() != "fork", reason="workers must inherit the faults"
)
DEFAULT_WORKERS = {"trainer.workers": None}
CRASHED = "the decoder crashed on it (Segmentation fault)"


def crash():
    faulthandler.disable()
    ctypes.string_at(0)


def hang():
    threading.Event().wait()


def hang_holding_the_lock():
    ctypes.PyDLL(None).sleep(10_000)


def progress():
    """Twice the patience without an event."""
    for _ in range(300):
        time.sleep(0.01)
    yield "late"


def jobs_of(*functions):
    return [Job(VideoFile(Path(str(n)), str(n), ""), f) for n, f in enumerate(functions)]


def events(jobs, n_workers):
    by_video = [[] for _ in jobs]
    for message in in_workers(jobs, n_workers):
        by_video[int(message.video.name)].append(message.event)
    return by_video


@pytest.fixture
def faulty(clips, tmp_path, monkeypatch):
    """Clips among which opening `crash.mp4` crashes, and opening `hang.mp4` hangs."""
    own, real = shutil.copytree(clips, tmp_path / "own"), scanning.open_video
    faults = {"crash": crash, "hang": hang}

    def open_video(path, **options):
        return faults.get(path.stem, lambda: real(path, **options))()

    for name in faults:
        (own / f"left/{name}.mp4").write_text(name)
    for module in (scanning, preparation, unstored):
        monkeypatch.setattr(module, "open_video", open_video)
    # Patience ends only for the file that hangs, so a slow machine makes no other look hung.
    monkeypatch.setattr(workers, "PATIENCE", 0)
    monkeypatch.setattr(workers, "_reading_time", lambda job: 600 * (job.video.path.stem != "hang"))
    return own


def reasons(metrics):
    return {Path(each["path"]).stem: each["reason"] for each in metrics["skipped"]}


@pytest.mark.parametrize("config", [TINY, RECIPE], ids=["extraction", "probe"])
def test_the_file_is_named_and_the_others_finish(faulty, tmp_path, config):
    metrics = dovf.run(faulty, out=tmp_path / "run", config=[config, DEFAULT_WORKERS])
    assert reasons(metrics) == {"crash": CRASHED, "hang": HUNG}
    assert metrics["n_decoded"] == 18
    assert not multiprocessing.active_children()


def test_a_lone_video_does_not_take_the_program_with_it(cli, faulty):
    command = ["extract", faulty / "left/crash.mp4", "--config", TINY, "--trainer.workers", "null"]
    assert CRASHED in cli(*command, status=2).err


@pytest.fixture(scope="module")
def model(clips, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    dovf.run(clips, out=folder / "run", config=TINY, store=folder / "store")
    return folder / "run"


@pytest.mark.parametrize("options", [[], ["--timeline"]], ids=["labels", "timelines"])
def test_predict_goes_on(cli, model, faulty, options):
    good = [str(path) for path in sorted((faulty / "right").iterdir())[:2]]
    crashes, hangs = faulty / "left/crash.mp4", faulty / "left/hang.mp4"
    told = cli("predict", model, good[0], crashes, hangs, good[1], "--json", *options, status=2)
    assert [answer["path"] for answer in json.loads(told.out)] == good
    assert f"{crashes}: {CRASHED}" in told.err
    assert f"{hangs}: {HUNG}" in told.err
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    "command",
    [
        "predict {model} {video}",
        "explain {model} {video}",
        "highlights {video} --model {model} --out {out}",
        "search {video} {clips} --model {model}",
    ],
    ids=lambda command: command.split()[0],
)
def test_a_question_about_a_crashing_video_is_answered(cli, model, faulty, clips, command):
    places = {"video": faulty / "left/crash.mp4", "out": faulty / "out.mp4"}
    words = [word.format(model=model, clips=clips, **places) for word in command.split()]
    assert CRASHED in cli(*words, status=2).err


@pytest.mark.parametrize("n_workers", [0, 3])
def test_many_predictions_are_those_of_each_alone(model, clips, n_workers):
    predictor, paths = dovf.load(model), sorted(clips.glob("*/*"))
    paths = [paths[0], *paths, paths[0]]
    predictor.hardware = Hardware("cpu", workers=n_workers)
    absent, *answers = predictor.predict_all([clips / "absent.mp4", *paths])
    assert "no such file" in absent.reason
    assert answers == [predictor.predict(path) for path in paths]


def test_one_path_is_not_read_as_its_letters(model):
    with pytest.raises(dovf.InputError, match="a list of videos"):
        next(dovf.load(model).predict_all("a.mp4"))


@pytest.mark.parametrize("why", ["thread", "spawn", "setting"])
def test_where_a_query_starts_no_worker(model, clips, monkeypatch, why):
    predictor, video = dovf.load(model), next(clips.glob("*/*"))
    label = predictor.predict(video).label
    monkeypatch.setattr(workers, "_Worker", None)
    if why == "thread":
        with ThreadPoolExecutor() as pool:
            assert pool.submit(dovf.explain, predictor, video).result().prediction.label == label
    elif why == "spawn":
        monkeypatch.setattr(unstored, "CONTEXT", multiprocessing.get_context("spawn"))
        assert [answer.label for answer in predictor.predict_all([video] * 2)] == [label] * 2
    else:
        assert dovf.search(video, video, model=predictor, trainer={"workers": 0})


def test_a_crash_in_mid_training_is_one_sentence(cli, clips, tmp_path, monkeypatch):
    monkeypatch.setattr(snippets, "open_video", lambda *_, **__: os._exit(9))
    fit = ["fit", "--config", TINY_TSN, "--data.videos", clips, "--data.workers", 1]
    told = cli(*fit, "--trainer.default_root_dir", tmp_path, status=2).err
    assert told.splitlines()[-1].startswith("dovf: A process that reads videos has died")


def test_an_ablation_waits_for_a_hang_once(faulty, tmp_path, monkeypatch):
    given_up, real = [], workers._Worker._give_up
    monkeypatch.setattr(workers._Worker, "_give_up", lambda w, r: given_up.append(r) or real(w, r))
    config = [TINY, DEFAULT_WORKERS, {"grid": {"all_streams.head.C": [1, 2]}}]
    for cell in dovf.ablate(faulty, out=tmp_path / "out", config=config).cells:
        assert reasons(cell.metrics) == {"crash": CRASHED, "hang": HUNG}
    assert given_up.count(HUNG) == 1


def test_progress_is_not_a_hang(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 1.5)
    jobs = jobs_of(progress, hang_holding_the_lock, partial(range, 1), partial(range, 2))
    assert events(jobs, 2) == [["late", End()], [End(HUNG)], [0, End()], [0, 1, End()]]


def one_long_call():
    time.sleep(1)
    yield "late"


def test_a_suspended_machine_is_not_a_hang(monkeypatch):
    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=count(step=3600).__next__))
    assert events(jobs_of(one_long_call), 1) == [["late", End()]]


def test_waiting_for_a_core_is_not_a_hang(monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 0.1)
    monkeypatch.setattr(workers, "_time_queued", lambda _: time.monotonic())
    assert events(jobs_of(one_long_call), 1) == [["late", End()]]


def test_a_worker_does_not_run_ahead():
    made = multiprocessing.Value("i")

    def endless():
        while True:
            made.value += 1
            yield bytes(2**22)

    messages = in_workers(jobs_of(endless), 1)
    for taken, _ in zip(range(1, 20), messages, strict=False):
        assert made.value <= taken + 1
    messages.close()
    assert not multiprocessing.active_children()


def test_other_errors_are_not_blamed_on_a_video(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        events(jobs_of(partial(os.listdir, tmp_path / "absent")), 1)
    assert caught.value.filename == str(tmp_path / "absent")


def test_videos_are_read_even_if_no_worker_can_start(monkeypatch):
    monkeypatch.setattr(workers, "_work", lambda *_: None)
    assert events(jobs_of(partial(range, 1), partial(range, 0)), 1) == [[0, End()], [End()]]


def test_spawned_workers(monkeypatch):
    monkeypatch.setattr(workers, "CONTEXT", multiprocessing.get_context("spawn"))
    jobs = jobs_of(partial(range, 1), partial(signal.raise_signal, signal.SIGKILL))
    assert events(jobs, 1) == [[0, End()], [End("the decoder crashed on it (Killed)")]]


def test_jobs_that_cannot_be_pickled_are_done_here(monkeypatch):
    monkeypatch.setattr(workers, "CONTEXT", multiprocessing.get_context("spawn"))
    assert events(jobs_of(lambda: [os.getpid()]), 1) == [[os.getpid(), End()]]
    assert not multiprocessing.active_children()


UNGUARDED = """
import multiprocessing
from functools import partial
from pathlib import Path
from dovf.data import workers
from dovf.store import VideoFile

workers.CONTEXT = multiprocessing.get_context("spawn")
jobs = [workers.Job(VideoFile(Path(str(n)), "", ""), partial(range, 0)) for n in range(9999)]
print(len(list(workers.in_workers(jobs, 1))))
"""


def test_an_unguarded_script_with_more_jobs_than_a_pipe_holds(tmp_path):
    (script := tmp_path / "script.py").write_text(UNGUARDED)
    assert subprocess.check_output([sys.executable, script], text=True, timeout=300) == "9999\n"


def test_a_tensor_outlives_its_worker():
    messages = in_workers(jobs_of(lambda: ["first", torch.ones(3)]), 1)
    next(messages)
    for worker in multiprocessing.active_children():
        worker.join()
    assert next(messages).event.tolist() == [1, 1, 1]
    assert [message.event for message in messages] == [End()]


def test_beats_are_no_ctrl_c_to_the_parents_event_loop():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.setblocking(False)
        before = signal.set_wakeup_fd(theirs.fileno())
        try:
            events(jobs_of(one_long_call), 1)
        finally:
            signal.set_wakeup_fd(before)
        theirs.send(b".")
        assert signal.SIGINT not in ours.recv(999)


def test_a_spawned_worker_extracts_the_same(clips, tmp_path, monkeypatch):
    here = dovf.extract(clips / "left", config=TINY)
    monkeypatch.setattr(workers, "CONTEXT", multiprocessing.get_context("spawn"))
    monkeypatch.setattr(workers, "_messages", None)
    there = dovf.extract(clips / "left", config=[TINY, {"trainer.workers": 1}], store=tmp_path)
    for channel in ("appearance/pooled", "motion/hof"):
        for ours, theirs in zip(here.bags(channel), there.bags(channel), strict=True):
            assert (ours.values == theirs.values).all()
