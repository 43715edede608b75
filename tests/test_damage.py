"""Whatever is damaged on disk is noticed, and made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import dovf
from dovf import InputError, scanning
from dovf.data import flow_fields
from dovf.pipeline import run_folder
from dovf.store.atomic import write_json
from dovf.store.entries import read_entry, write_entry
from tests.conftest import TINY, TINY_TSN
from tests.test_trained_streams import RECIPE


def flip(path, place=None, bit=0):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if place is None else place] ^= 1 << bit
    path.write_bytes(data)


def test_no_flipped_bit_of_an_entry_gives_other_arrays(tmp_path):
    path, values = tmp_path / "entry", np.arange(6, dtype=np.float32).reshape(2, 3)
    write_entry(path, {"values": values})
    for place, bit in np.ndindex(path.stat().st_size, 8):
        flip(path, place, bit)
        if (arrays := read_entry(path)) is not None:
            np.testing.assert_array_equal(arrays["values"], values, strict=True)
        flip(path, place, bit)


@pytest.mark.parametrize("text", ["", "[]", '{"identity": {"a": 1}}'])
def test_damaged_notes_cost_no_features(clips, store, text):
    dovf.extract(clips / "left/0.mp4", config=TINY)
    notes = {path: path.read_text() for path in store.glob("*/**/*.json")}
    for path in store.rglob("*.json"):
        path.write_text(text)
    assert dovf.extract(clips / "left/0.mp4", config=TINY).n_decoded == 0
    assert {path: path.read_text() for path in notes} == notes


def test_damaged_checkpoints_and_weights_are_trained_again(clips, store, tmp_path, epochs):
    def run():
        dovf.run(clips, out=tmp_path / "run", config=RECIPE, overwrite=True)
        return next(store.glob("channels/*/network/weights.safetensors"))

    epochs.stops.add(1)
    with pytest.raises(TimeoutError):
        run()
    flip(next(store.rglob("last.ckpt")))
    sound = (weights := run()).read_bytes()
    assert epochs == [0, 0, 1]
    flip(weights)
    assert (run().read_bytes(), len(epochs)) == (sound, 5)
    weights.with_name("checksum.json").unlink()
    assert (run().read_bytes(), len(epochs)) == (sound, 5)


def test_fit_refuses_a_damaged_checkpoint(cli, clips, tmp_path):
    fit = ["fit", "--config", TINY_TSN, "--data.videos", clips, "--ckpt_path", "last"]
    fit += ["--trainer.default_root_dir", tmp_path, "--trainer.max_epochs", 1]
    cli(*fit)
    flip(next(tmp_path.rglob("last.ckpt")))
    assert "last.ckpt is damaged" in cli(*fit, status=2).err


def test_a_fault_in_a_training_worker_is_one_sentence(cli, clips, tmp_path, monkeypatch):
    def full(path, arrays):
        raise OSError(28, "No space left on device", "flow")

    monkeypatch.setattr(flow_fields, "write_entry", full)
    fit = ["fit", "--config", TINY_TSN, "--data.videos", clips, "--data.workers", 1]
    told = cli(*fit, "--trainer.default_root_dir", tmp_path, status=2).err
    assert told == "dovf: No space left on device: 'flow'.\n"


def test_damaged_cells_are_run_again(clips, tmp_path):
    out, config = tmp_path / "out", [TINY, {"grid": {"all_streams.head.C": [1, 2]}}]
    dovf.ablate(clips, out=out, config=config)
    files = [next(out.glob(f"cells/{name}")) for name in ("1-*/*.npy", "2-*/scores/*fused.npz")]
    sound = [file.read_bytes() for file in files]
    for file in [*files, out / "ablation.yaml"]:
        file.write_text("")
    with pytest.raises(InputError, match="--overwrite"):
        dovf.ablate(clips, out=out, config=config)
    dovf.ablate(clips, out=out, config=config, overwrite=True)
    assert [file.read_bytes() for file in files] == sound


def test_a_video_that_changes_while_it_is_read_is_not_stored(clips, tmp_path, monkeypatch):
    path, real = shutil.copy(clips / "left/0.mp4", tmp_path), scanning.open_video
    swap = lambda p, **k: real(shutil.copy(clips / "down/0.mp4", p), **k)  # noqa: E731
    monkeypatch.setattr(scanning, "open_video", swap)
    with pytest.raises(InputError, match="None of the videos"):
        dovf.extract(path, config=TINY)
    assert not any(channel.entries() for channel in dovf.FeatureStore().channels())


@pytest.mark.parametrize("stop", range(1, 9))
def test_a_run_folder_is_never_a_mixture_that_passes_for_a_run(tmp_path, monkeypatch, stop):
    def write(text, overwrite):
        with run_folder.staged(tmp_path, overwrite) as stage:
            write_json(stage / "metrics.json", {"format": run_folder.FORMAT, "text": text})
            for name in ("config.yaml", "report.html"):
                (stage / name).write_text(text)

    def rename(path, target):
        if next(steps) == stop:
            raise KeyboardInterrupt
        return path.replace(target)

    write("old", overwrite=False)
    steps = iter(range(1, 99))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename)
        write("new", overwrite=True)
    if (tmp_path / "metrics.json").exists():
        assert all("old" in path.read_text() for path in tmp_path.glob("[!.]*"))
    write("last", overwrite=(tmp_path / "metrics.json").exists())
    assert ["last" in path.read_text() for path in tmp_path.iterdir()] == [True] * 3
