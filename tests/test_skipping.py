from dataclasses import replace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dovf.video import open_video, pyav_reader, read_frames
from dovf.video.display import Display
from tests.videos import encode, moving_square, remux

FILES = {
    "closed.mp4": ("libx264", {"g": "12", "bf": "3"}),
    "open.mkv": ("libx264", {"x264-params": "keyint=12:open-gop=1:b-adapt=0:scenecut=0"}),
    "refresh.mp4": ("libx264", {"x264-params": "keyint=12:intra-refresh=1:bframes=0"}),
    "xvid.avi": ("mpeg4", {"g": "12"}),
    "hevc.mp4": ("libx265", {"x265-params": "keyint=12:log-level=none"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12"}),
}


@pytest.fixture(scope="module", params=FILES)
def long_file(request, tmp_path_factory):
    """A file, and a straight decode of it."""
    codec, options = FILES[request.param]
    path = tmp_path_factory.mktemp("long") / request.param
    with av.open(encode(path, moving_square(count=70), codec, options=options)) as container:
        frames = list(container.decode(video=0))
    display = Display(frames[0], 1)
    return path, np.array([display.show(frame, "rgb24", display.size) for frame in frames])


@given(st.lists(st.integers(0, 69), max_size=8))
def test_any_frames_equal_a_straight_decode(long_file, indices):
    path, straight = long_file
    assert np.array_equal(read_frames(path, indices), straight[indices])


def test_most_packets_are_never_decoded(long_file):
    path, _ = long_file
    video = open_video(path)
    index = video._index
    with video._from_the_start(None) as source:
        stamps = [f.pts for f in index._decode_for(*source, index.shown[[15, 64]])]
    assert len(stamps) < 35
    assert (index.stamps[index.shown[64]] in stamps) == (path.name != "refresh.mp4")


def test_a_wrong_index_gives_way_to_a_straight_decode(long_file):
    path, straight = long_file
    video = open_video(path)
    stamps = video._index.stamps
    video._index = replace(video._index, stamps=np.where(stamps > stamps[20], stamps + 1, stamps))
    assert np.array_equal(
        [frame.rgb() for frame in video.frames([3, 40, 66])], straight[[3, 40, 66]]
    )


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("kept_bytes", [0, 2**25])
def test_headers_that_change_once_in_a_joined_file(tmp_path, monkeypatch, kept_bytes, threads):
    monkeypatch.setattr(pyav_reader, "THREADED_PIXELS", 0)
    monkeypatch.setattr("cv2.getNumThreads", lambda: threads)
    monkeypatch.setattr(pyav_reader, "KEPT_BYTES", kept_bytes)
    first, second = (
        encode(tmp_path / f"{crf}.mp4", moving_square(count=24), options=options | {"crf": crf})
        for options in [{"g": "8", "bf": "0"}]
        for crf in ("15", "35")
    )

    def append(packets):
        with av.open(second) as container:
            later = [packet for packet in container.demux() if packet.size]
            record = container.streams.video[0].codec_context.extradata
        # The record holds the two parameter sets, each after its length.
        end = 8 + int.from_bytes(record[6:8])
        sets = record[8:end], record[end + 3 :][: int.from_bytes(record[end + 1 : end + 3])]
        joint = av.Packet(b"".join(len(s).to_bytes(4) + s for s in sets) + bytes(later[0]))
        joint.is_keyframe, joint.time_base, later[0] = True, packets[0].time_base, joint
        for number, packet in enumerate(later, start=24):
            packet.pts = packet.dts = number * packets[0].duration
            packet.duration = packets[0].duration
        return packets + later

    straight = np.concatenate([read_frames(first), read_frames(second)])
    video = open_video(remux(tmp_path / "joined.mp4", [first], append))
    for picks in ([2, 43], [3]):
        assert np.array_equal([frame.rgb() for frame in video.frames(picks)], straight[picks])
        assert video._index


def test_keyframes_that_are_marked_wrongly(long_file):
    path, straight = long_file
    video = open_video(path)
    video._index = replace(video._index, keyframes=np.arange(70))
    assert np.array_equal([frame.rgb() for frame in video.frames([5, 41])], straight[[5, 41]])
