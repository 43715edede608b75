"""A store of the first release serves all but what is now read otherwise."""

import shutil

import numpy as np
import pytest

import dovf
from dovf import FeatureStore, InputError
from dovf.data.flow_fields import FlowCache
from dovf.inputs import Input
from dovf.store import outdated
from dovf.store.atomic import read_note, write_json
from dovf.store.entries import read_entry, write_entry
from dovf.video.hdr import HLG, PQ
from dovf.video.revisions import was_read_otherwise
from tests.conftest import TINY
from tests.videos import encode, moving_square, remux

FRAMES = moving_square()


def as_first_released(store):
    for path in store.glob("channels/*/*.safetensors"):
        write_entry(path, {k: v for k, v in read_entry(path).items() if k != "reading"})
    for path in store.glob("index/*.json"):
        write_json(path, {k: v for k, v in read_note(path).items() if k != "reading"})


@pytest.fixture
def videos(tmp_path, store):
    """An ordinary video and an HDR one, whose features are in an old store."""
    encode(tmp_path / "videos/plain.mp4", FRAMES)
    encode(tmp_path / "videos/hdr.mp4", FRAMES, color_trc=HLG)
    dovf.extract(tmp_path / "videos", config=TINY)
    as_first_released(store)
    return tmp_path / "videos"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, False),
        ({"colorspace": 1, "color_trc": 1}, False),
        ({"color_trc": PQ}, True),
        ({"colorspace": 9}, True),
        ({"options": {"x264-params": "tff=1"}}, True),
    ],
)
def test_which_files_are_affected(tmp_path, settings, expected):
    assert was_read_otherwise(encode(tmp_path / "a.mp4", FRAMES, **settings)) == expected


def test_several_tracks_count_only_if_another_is_now_chosen(tmp_path):
    large, small = encode(tmp_path / "a.mp4", FRAMES), encode(tmp_path / "b.mp4", FRAMES[:, :16])
    assert was_read_otherwise(remux(tmp_path / "second.ts", [small, large]))
    assert not was_read_otherwise(remux(tmp_path / "first.ts", [large, small]))


@pytest.mark.parametrize("moved", [False, True])
def test_only_the_affected_video_is_extracted_again_and_once(videos, tmp_path, monkeypatch, moved):
    videos = videos.rename(tmp_path / "moved") if moved else videos
    features = dovf.extract(videos, config=TINY)
    motion = features.channels["motion", "hof"]
    marked = {c.name: "reading" in read_entry(motion.entry(f)) for c, f in features.files.items()}
    assert (features.n_decoded, marked) == (1, {"hdr.mp4": True, "plain.mp4": False})
    assert dovf.extract(shutil.copytree(videos, tmp_path / "copy"), config=TINY).n_decoded == 0
    monkeypatch.setattr(outdated, "was_read_otherwise", pytest.fail)
    assert dovf.extract(videos, config=TINY).n_decoded == 0


def test_reading_refuses_outdated_features(videos):
    with pytest.raises(InputError, match="extract it"):
        FeatureStore().read("motion/hof", videos / "hdr.mp4")


def test_exports_leave_outdated_features_out(videos):
    assert [video.name for video in FeatureStore().videos("motion/hof")] == ["plain.mp4"]


def test_outdated_flow_goes_and_new_flow_stays(tmp_path, store):
    def cache():
        return FlowCache(FeatureStore(create=True), Input(modality="flow"), "pyav")

    path, field = encode(tmp_path / "a.mp4", FRAMES, color_trc=PQ), np.zeros((4, 4, 2), np.uint8)
    cache().write(path, {40: field})
    as_first_released(store)
    cache().write(path, {41: field})
    assert cache().lacking(shutil.copy(path, tmp_path / "b.mp4"), [40, 41]) == [40]
