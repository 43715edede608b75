"""Folders of extracted frames, and the list files that come with them."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import dovf
from dovf import FeatureStore, InputError, VideoError
from dovf.data import read_collection
from dovf.data.folders import find_videos
from dovf.data.names import known_source
from dovf.video import open_video, read_frames
from dovf.video.frame_folders import numbered_series
from tests.conftest import TINY, TINY_TSN
from tests.test_data import labels, touch
from tests.videos import DIRECTIONS, moving_square, numbered, numbers


def write_frames(folder, frames, pattern="img_{:05d}.jpg", first=1, step=1):
    folder.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / pattern.format(first + index * step))
    return folder


def folders(root, *names):
    return touch(root, *(f"{name}/img_00001.jpg" for name in names))


@pytest.mark.parametrize(
    ("pattern", "first", "step"),
    [
        ("img_{:05d}.jpg", 1, 1),
        ("{}.png", 0, 1),
        ("46GP8-{:06d}.JPEG", 95, 1),
        ("frame{}_left.bmp", 0, 5),
    ],
)
def test_numberings(tmp_path, pattern, first, step):
    write_frames(tmp_path, numbered(12), pattern, first, step)
    flow = [f"{kind}_{n:05d}.jpg" for kind in ("flow_x", "flow_y", "x", "y") for n in range(20)]
    touch(tmp_path, *flow, "._img_00001.jpg", "Thumbs.db", "cover.jpg", "n_frames")
    assert numbers(read_frames(tmp_path)) == list(range(12))
    assert numbers(read_frames(tmp_path, [10, 2, 10], reader="decord")) == [10, 2, 10]
    assert find_videos(tmp_path) == [tmp_path]


@given(st.text("ab_1-"), st.integers(0, 6), st.permutations(range(12)))
def test_frames_are_in_the_order_of_their_numbers(prefix, width, order):
    names = [f"{prefix}_{n:0{width}d}.jpg" for n in range(12)]
    assert numbered_series(names[n] for n in order) == [list(enumerate(names))]


def test_sixteen_bits_are_scaled(tmp_path):
    write_frames(tmp_path, np.full((2, 8, 8), 100 * 257, np.uint16), "{}.png")
    assert (read_frames(tmp_path) == 100).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "img_00004.jpg follows img_00002.jpg"),
        (lambda file: os.truncate(file, file.stat().st_size - 40), "00003.jpg is .* damaged"),
        (lambda file: Image.new("RGB", (9, 9)).save(file), "differ in size"),
        (lambda file: write_frames(file.parent, numbered(5), "depth{}.png"), "either"),
    ],
)
def test_what_is_not_one_whole_video(tmp_path, spoil, message):
    spoil(write_frames(tmp_path, numbered(5)) / "img_00003.jpg")
    with pytest.raises(VideoError, match=message):
        read_frames(tmp_path)


def test_digest_follows_every_frame_and_the_rate(tmp_path):
    folder = write_frames(tmp_path / "data/a", numbered(5), "{}.bmp")
    index = FeatureStore(create=True).index
    digests = [index.identify(folder).digest]
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert index.identify(touch(copy, "flow_x_1.jpg")).digest == digests[0]
    assert open_video(folder).fps == pytest.approx(25)
    before = (folder / "3.bmp").stat()
    shutil.copy(folder / "1.bmp", folder / "3.bmp")
    os.utime(folder / "3.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    digests.append(index.identify(folder).digest)
    (folder / "5.bmp").unlink()
    digests.append(index.identify(folder).digest)
    (tmp_path / "data/fps.txt").write_text("30000/1001\n")
    assert len({*digests, index.identify(folder).digest}) == 4
    assert open_video(folder).fps == pytest.approx(29.97, abs=0.01)
    (folder / "fps.txt").write_text("fast")
    with pytest.raises(InputError, match="only a frame rate"):
        open_video(folder)


def test_frames_among_other_things(tmp_path):
    names = ["a/one", "a/two", "a/one/flow_x", "a/Thumbnails", "b/v_Mr.Bean_g01_c01"]
    touch(tmp_path, *(f"{name}/{number}.jpg" for name in names for number in range(9)))
    touch(tmp_path, "a/two.mp4", "b/IMG_0001.JPG", "b/IMG_0002.JPG", "b/art/poster1.jpg")
    clips = read_collection(tmp_path).clips
    assert labels(clips) == {"a/one": "a", "a/two.mp4": "a", "b/v_Mr.Bean_g01_c01": "b"}
    assert known_source(clips[-1].path) == "v_Mr.Bean_g01"


@pytest.mark.parametrize(
    "layout", ["{c}/{c}.{n}.jpg", "{r}/{c}/{n}.png", "{c}/{r}/{n}.jpg", "{c}/{r}-of-{c}.jpg"]
)
def test_a_dataset_of_plain_images(cli, tmp_path, layout):
    parts = [(c, r, n) for c in ("cat", "dog") for r in ("train", "test") for n in (1, 2, 3)]
    data = touch(tmp_path / "data", *(layout.format(c=c, r=r, n=n) for c, r, n in parts))
    assert " images" in cli("run", data, "--out", tmp_path / "run", status=2).err.splitlines()[-1]


def test_every_command_takes_frames_and_lists(cli, tmp_path):
    lists = {"train": "", "val": ""}
    for label, (name, direction) in enumerate(DIRECTIONS.items()):
        for n in range(4):
            frames = moving_square(direction, seed=10 * label + n)
            write_frames(tmp_path / f"rawframes/{name}/{n}", frames)
            lists["train" if n else "val"] += f"{name}/{n} 12 {label}\n"
    for role, text in lists.items():
        (tmp_path / f"my_{role}_list_rawframes.txt").write_text(text)
    data, one = tmp_path / "my_train_list_rawframes.txt", tmp_path / "rawframes/left/0"
    cli("extract", tmp_path / "rawframes", "--config", TINY)
    metrics = dovf.run(data, out=tmp_path / "run", config=TINY)
    assert (metrics["splits"][0]["n_train"], metrics["accuracy"]) == (9, 1)
    (answer,) = json.loads(cli("predict", tmp_path / "run/model", one, "--json").out)
    assert (answer["path"], answer["label"]) == (str(one), "1")
    flags = ["--trainer.max_epochs", 1, "--trainer.default_root_dir", tmp_path]
    cli("fit", "--config", TINY_TSN, "--data.videos", data, *flags)
    assert list(tmp_path.glob("lightning_logs/*/weights.safetensors"))


def test_the_lists_of_mmaction2(tmp_path):
    folders(tmp_path / "rawframes", "x/a", "x/b", "y z/c 1", "unlisted")
    touch(tmp_path / "videos", "x/a.avi", "x/b.avi", "y z/c 1.avi")
    for split, (trained, tested) in enumerate(["ab", "ba"], start=1):
        for kind, end in [("rawframes", " 30"), ("videos", ".avi")]:
            name = f"ucf101_{{}}_split_{split}_{kind}.txt"
            text = f"x/{trained}{end} 10\r\n\r\ny z\\c 1{end}\t2 \r\ngone{end} 2"
            (tmp_path / name.format("train")).write_text(text)
            (tmp_path / name.format("val")).write_text(f"x/{tested}{end} 10\n")
    both = read_collection(tmp_path / "rawframes", tmp_path)
    assert [labels(split.test) for split in both.splits] == [{"x/b": "10"}, {"x/a": "10"}]
    assert (both.classes, both.n_absent, both.n_unlisted) == (["2", "10"], 1, 1)
    (second,) = read_collection(tmp_path / "ucf101_train_split_2_videos.txt").splits
    assert (second.number, labels(second.train)) == (2, {"x/b.avi": "10", "y z/c 1.avi": "2"})
    assert len(read_collection(tmp_path / "ucf101_val_split_2_videos.txt").clips) == 1


@pytest.mark.parametrize(("test", "n_val"), [("b.mp4 1", 0), ("c.mp4", 0), ("c.mp4 1", 1)])
def test_a_test_list_may_repeat_the_val_list_or_lack_labels(tmp_path, test, n_val):
    touch(tmp_path, "a.mp4", "b.mp4", "c.mp4")
    for role, text in {"train": "a.mp4 0", "val": "b.mp4 1", "test": test}.items():
        (tmp_path / f"{role}.csv").write_text(text)
    (split,) = read_collection(tmp_path / "train.csv").splits
    assert (len(split.test), len(split.val)) == (1, n_val)


def test_a_given_split_never_turns_into_a_drawn_one(tmp_path):
    (touch(tmp_path, "a.mp4", "b.mp4") / "trainlist01.txt").write_text("a.mp4 1")
    (tmp_path / "testlist01.txt").write_text("b.mp4")
    with pytest.raises(InputError, match="no labels to test on"):
        read_collection(tmp_path / "trainlist01.txt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 10 30 1", "Line 1 .* not of the form"),
        ("a 30 1\nb.mp4 1 2", "Line 2 .* not of the form"),
        ("folder frames label\na 30 1", "Line 1 .* not of the form"),
        ("a 30 1\na 30 2", "another label"),
        ("c.mp4 1", "both the train and the val list"),
        ("/elsewhere/a 30 1", "names no video"),
    ],
)
def test_wrong_lists(tmp_path, text, message):
    folders(touch(tmp_path, "b.mp4", "c.mp4"), "a")
    (tmp_path / "train.txt").write_text(text)
    (tmp_path / "val.txt").write_text("c.mp4 1")
    with pytest.raises(InputError, match=message):
        read_collection(tmp_path / "train.txt")
