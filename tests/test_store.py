import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

import dovf
from dovf import Bag, FeatureStore, InputError, scanning
from dovf.extractor import Chunk
from dovf.motion import MotionHistograms
from tests.conftest import TINY
from tests.videos import encode


@pytest.fixture
def seven(clips, tmp_path):
    """Seven unlabelled videos."""
    (tmp_path / "seven").mkdir()
    for number, path in enumerate(sorted(clips.rglob("*.mp4"))[:7]):
        shutil.copy(path, tmp_path / "seven" / f"{number}.mp4")
    return tmp_path / "seven"


@pytest.fixture
def opened(monkeypatch):
    """The names of the videos that are opened."""
    names, real = [], scanning.open_video
    monkeypatch.setattr(scanning, "open_video", lambda p, **k: names.append(p.name) or real(p, **k))
    return names


def contents(store):
    return {path.relative_to(store): path.read_bytes() for path in store.rglob("*.safetensors")}


def test_one_decoding_serves_both_streams_and_later_runs(seven, opened):
    features = dovf.extract(seven, config=TINY)
    assert opened == features.names == [f"{number}.mp4" for number in range(7)]
    (seven / "0.mp4").rename(seven / "moved.mp4")
    later = {"streams.motion.encoder": "VLAD", "streams.motion.extractor.descriptors": ["hof"]}
    assert dovf.extract(seven, config=[TINY, later]).n_decoded == 0
    assert len(opened) == 7
    bag = FeatureStore().read("appearance/pooled", seven / "moved.mp4")
    assert np.array_equal(bag.values, features.bags("appearance/pooled")[0].values)


@pytest.mark.parametrize("count", [1, 12])
def test_filmstrip_shows_the_video_in_order_and_in_colour(tmp_path, count):
    frames = np.zeros((count, 48, 64, 3), np.uint8)
    frames[..., 0] = 240 - 20 * np.arange(count)[:, None, None]
    features = dovf.extract(encode(tmp_path / "red.mp4", frames), config=TINY)
    strip = cv2.imdecode(np.frombuffer(features.filmstrip("red.mp4"), np.uint8), cv2.IMREAD_COLOR)
    colours = np.array([part.mean(axis=(0, 1))[::-1] for part in np.hsplit(strip, 6)])
    assert colours == pytest.approx(frames[np.arange(1, 12, 2) * count // 12, 0, 0], abs=8)
    assert {stream for stream, _ in features.channels} == {"appearance", "motion"}
    assert features.filmstrip("other.mp4") is None


def test_missing_filmstrip_waits_for_a_decoding_that_is_needed(seven, opened):
    path = seven / "0.mp4"
    strip = dovf.extract(path, config=TINY).filmstrip("0.mp4")
    FeatureStore().channel("cache/thumbnails").entries()[0].write_text("damaged")
    assert dovf.extract(path, config=TINY).filmstrip("0.mp4") is None
    assert len(opened) == 1
    more = {"streams.appearance.extractor.samples": 4}
    assert dovf.extract(path, config=[TINY, more]).filmstrip("0.mp4") == strip
    assert len(opened) == 2


@pytest.mark.parametrize(
    "change",
    [
        {"streams.appearance.extractor.samples": 4},
        {"streams.motion.extractor.threshold": 0.5},
        {"trainer.precision": "bf16-mixed"},
        {"reader": "decord"},
    ],
)
def test_changed_settings_get_new_features(seven, change):
    dovf.extract(seven / "0.mp4", config=TINY)
    assert dovf.extract(seven / "0.mp4", config=[TINY, change]).n_decoded == 1


def test_changed_weights_get_new_features(seven, tmp_path):
    backbone = dovf.models.Network("test_resnet", "random").loaded
    config = [TINY, {"streams.appearance.extractor.weights": tmp_path / "w.safetensors"}]
    dovf.extract(seven / "0.mp4", config=TINY)
    for expected in (0, 1):
        backbone.write(tmp_path / "w.safetensors")
        assert dovf.extract(seven / "0.mp4", config=config).n_decoded == expected
        backbone.net.bn1.running_mean += 1


def test_changed_video_of_the_same_size_and_date(seven):
    path, store = seven / "0.mp4", FeatureStore(create=True)
    before, status = store.index.identify(path), path.stat()
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert store.index.identify(path).digest != before.digest


def test_damaged_entries_are_rebuilt(seven, store):
    dovf.extract(seven, config=TINY)
    before = contents(store)
    cut, flipped, gone = FeatureStore().channel("motion/hof").entries()[:3]
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes()[:-8] + b"damaged!")
    gone.unlink()
    assert dovf.extract(seven, config=TINY).n_decoded == 3
    assert contents(store) == before


def test_two_ranks_with_workers_equal_one_process(cli, seven, store, tmp_path):
    (seven / "broken.mp4").write_text("no video")
    cli("extract", seven, "--config", TINY, "--store", tmp_path / "one")
    on_two = ["extract", seven, "--config", TINY, "--trainer.devices", 2, "--trainer.workers", 2]
    first = cli(*on_two)
    assert "7 new, 1 skipped" in first.out
    assert "broken.mp4: it is not a video" in first.err
    (seven / "broken.mp4").unlink()
    FeatureStore().channel("motion/hof").entries()[0].unlink()
    assert "1 new" in cli(*on_two).out
    assert "0 new" in cli(*on_two).out
    one, two = FeatureStore(tmp_path / "one"), FeatureStore()
    assert contents(one.root).keys() == contents(two.root).keys()
    for channel in one.channels():
        for path in seven.iterdir():
            expected = one.read(channel.key, path).values
            assert two.read(channel.key, path).values == pytest.approx(expected, abs=1e-6)


def test_extraction_under_torchrun(seven):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = ["-m", "dovf", "extract", seven, "--config", TINY, "--trainer.devices", "2"]
    subprocess.run(
        [sys.executable, *launcher, "--nproc-per-node=2", *command], check=True, timeout=200
    )
    assert dovf.extract(seven, config=TINY).n_decoded == 0


class Extreme(MotionHistograms):
    def prepare(self, video, batch, pictures):
        values = np.full((1, 2), np.nan if video.path.name == "3.mp4" else 1e20, np.float32)
        return Chunk(dict.fromkeys(self.outputs, values), np.zeros(1))


def test_huge_values_are_kept_and_nan_is_named(seven):
    config = {"streams.own.extractor": "tests.test_store.Extreme", "trainer.workers": 0}
    features = dovf.extract(seven, config=config)
    assert {clip.name: why for clip, why in features.skipped.items()} == {
        "3.mp4": "its own/hof features are not finite"
    }
    assert features.bags("own/hof")[0].values[0, 0] == np.float32(1e20)


def test_strided_arrays_are_stored_as_they_read(seven):
    store = FeatureStore(create=True)
    channel, video = store.open_channel("x", {"a": 1}), store.index.identify(seven / "0.mp4")
    values = np.arange(12.0).reshape(3, 4).T
    channel.write(video, Bag(values, np.arange(4.0)), 1.5)
    assert np.array_equal(channel.read(video).values, values)
    assert channel.duration(video) == 1.5


def test_list_and_export(cli, seven, tmp_path):
    shutil.copy(seven / "0.mp4", seven / "copy.mp4")
    features = dovf.extract(seven, config=TINY)
    assert "appearance/pooled" in cli("store").out
    assert "copy.mp4" in cli("store", "list", "motion/hof").out
    cli("store", "export", "motion/hof", tmp_path / "hof.npz")
    exported = np.load(tmp_path / "hof.npz")
    assert exported["names"].tolist() == features.names
    for number, bag in enumerate(features.bags("motion/hof")):
        for field in ("values", "times", "positions"):
            assert np.array_equal(exported[field][exported["video"] == number], getattr(bag, field))
    command = ["store", "export", "appearance/pooled", tmp_path / "a.npy", "--pool", "max"]
    cli(*command, "--data", seven / "1.mp4")
    expected = features.bags("appearance/pooled")[1].values.max(axis=0, keepdims=True)
    assert np.array_equal(np.load(tmp_path / "a.npy"), expected)
    assert json.loads((tmp_path / "a.json").read_text())["names"] == ["1.mp4"]
    assert "--overwrite" in cli(*command, status=2).err


def test_moved_videos_are_exported_once(seven, tmp_path):
    dovf.extract(seven, config=TINY)
    moved = seven.rename(tmp_path / "moved")
    dovf.extract(moved, config=TINY)
    assert [video.path for video in FeatureStore().videos("motion/hof")] == sorted(moved.iterdir())


def test_prune(cli, seven, store):
    dovf.extract(seven, config=TINY)
    (seven / "0.mp4").unlink()
    assert "Removed 0 files" in cli("store", "prune").out
    assert "Would remove 5 files" in cli("store", "prune", "--missing", "--dry-run").out
    assert len(contents(store)) == 35
    cli("store", "prune", "--missing", "motion/hof")
    assert [len(channel.entries()) for channel in FeatureStore().channels()] == [6, 6, 6, 6]


def test_prune_leaves_other_programs_files(cli, store):
    FeatureStore(create=True)
    ours = store / "index" / f".{'0' * 32}.partial"
    theirs = [store / "downloads/a.mp4.partial", store / "downloads/.b.mp4.partial"]
    for path in [ours, *theirs]:
        path.parent.mkdir(exist_ok=True)
        path.touch()
        os.utime(path, (0, 0))
    cli("store", "prune")
    assert sorted(store.rglob("*.partial")) == sorted(theirs)


def test_store_of_a_later_format(store):
    FeatureStore(create=True)
    (store / "dovf-store.json").write_text('{"version": 99}')
    with pytest.raises(InputError, match="format 99"):
        FeatureStore(create=True)
