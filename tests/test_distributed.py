"""Training in real processes, on the CPU."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import dovf
from dovf.models.backbone import Backbone
from tests.conftest import TINY_TSN
from tests.test_training import last_figures
from tests.videos import DIRECTIONS


@pytest.fixture
def flags(clips, tmp_path):
    """Eight videos to train on, three to validate and seven to test."""
    names = [f"{label}/{number}.mp4" for number in range(6) for label in DIRECTIONS]
    roles = ["train"] * 8 + ["val"] * 3 + ["test"] * 7
    rows = [f"{clips / n},{n.split('/')[0]},{role}" for n, role in zip(names, roles, strict=True)]
    (tmp_path / "list.csv").write_text("\n".join(["path,label,split", *rows]))
    return ["--config", TINY_TSN, "--data.videos", tmp_path / "list.csv"]


def start(*arguments, cwd):
    """With an empty home, no wandb key and no standard input."""
    environment = {key: value for key, value in os.environ.items() if "WANDB" not in key}
    environment |= {"HOME": str(cwd), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL)


def finish(*processes):
    try:
        assert [process.wait(timeout=240) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


def test_two_ranks_train_resume_and_count_each_video_once(cli, flags, tmp_path):
    logs, two = tmp_path / "lightning_logs", ["--trainer.devices", 2]
    cli("fit", *flags, "--trainer.default_root_dir", tmp_path, "--trainer.max_epochs", 1)
    resume = ["--ckpt_path", logs / "version_0/checkpoints/last.ckpt", "--trainer.max_epochs", 3]
    more = ["--data.reader", "decord", "--data.workers", 2]
    writer = ["--trainer.callbacks+", "dovf.callbacks.FeatureStoreWriter"]
    finish(start("dovf", "fit", *flags, *two, *resume, *more, *writer, cwd=tmp_path))
    assert last_figures(logs / "version_1")["val/videos"] == 3
    assert not (tmp_path / "wandb").exists()
    trained = logs / "version_1/checkpoints/last.ckpt"
    config = {
        "streams.x.extractor": {"class_path": "Network", "weights": trained},
        "reader": "decord",
    }
    assert dovf.extract(flags[-1], config=config, trainer={"precision": "32-true"}).n_decoded == 0

    finish(start("dovf", "test", *flags, *two, "--ckpt_path", trained, cwd=tmp_path))
    cli("test", *flags, "--ckpt_path", trained, "--trainer.default_root_dir", tmp_path)
    on_two, on_one = (logs / f"version_{number}" for number in (2, 3))
    assert last_figures(on_two)["test/videos"] == 7
    assert last_figures(on_two) == pytest.approx(last_figures(on_one), abs=1e-5)
    scores = [np.load(folder / "scores.npz")["scores"] for folder in (on_two, on_one)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


def test_two_torchrun_nodes_learn_what_one_process_does(cli, flags, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    # With no batch norm and no dropout, halving a batch between ranks changes nothing.
    flags = [*flags, "--model.backbone", "test_vit", "--model.dropout", 0]
    launcher = [
        "torch.distributed.run",
        "--nnodes=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = ["-m", "dovf", "fit", *flags, "--trainer.num_nodes", 2, "--trainer.devices", 1]
    finish(*(start(*launcher, f"--node-rank={n}", *command, cwd=tmp_path) for n in (0, 1)))
    cli("fit", *flags, "--trainer.default_root_dir", tmp_path)
    two, one = (Backbone.read(path).net for path in sorted(tmp_path.rglob("weights.safetensors")))
    for key, value in one.state_dict().items():
        assert two.state_dict()[key].numpy() == pytest.approx(value.numpy(), abs=1e-4), key
