"""Files as phones, cameras, screen recorders, editors and broken downloads leave them."""

import os
import shutil
import tracemalloc
import wave
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dovf
from dovf import VideoError
from dovf.models import Network
from dovf.motion import MotionHistograms
from dovf.scanning import scan
from dovf.video import endings, open_video, pyav_reader, read_frames
from tests.conftest import TINY, TINY_TSN
from tests.features import bags_of
from tests.videos import encode, moving_square, numbered, numbers, remux

NOISE = np.random.default_rng(0).integers(0, 256, (30, 48, 64, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.ts", "libx264", {}),
        ("a.m2ts", "libx264", {}),
        ("a.mpg", "mpeg2video", {}),
        ("a.wmv", "wmv2", {}),
        ("a.ogv", "libvpx", {}),
        ("a.gif", "gif", {"pix_fmt": "rgb8"}),
        ("a.mkv", "libx264", {}),
        ("browser.webm", "libvpx", {"muxer": {"live": "1"}}),
        ("parts.mp4", "libx264", {"muxer": {"movflags": "frag_keyframe+empty_moov"}}),
    ],
)
def test_whole_files_play_and_cut_ones_do_not(tmp_path, name, codec, settings):
    path = encode(tmp_path / name, NOISE, codec, **settings)
    assert len(read_frames(path)) == 30
    for share in (0.93, 0.7):
        os.truncate(path, int(path.stat().st_size * share) | 1)
        with pytest.raises(VideoError, match="cut off"):
            read_frames(path)


@given(st.sampled_from(sorted(endings.CHECKS)), st.binary(max_size=300))
def test_any_bytes_have_an_ending(tmp_path_factory, name, data):
    (path := tmp_path_factory.getbasetemp() / "ending").write_bytes(data)
    assert endings.ends_early(path, name) in (True, False)


def test_decord_does_not_fill_a_cut(tmp_path):
    pytest.importorskip("decord")
    path = encode(tmp_path / "a.mp4", NOISE, muxer={"movflags": "faststart"})
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(VideoError, match="cut off"):
        read_frames(path, reader="decord")


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.webm", "libvpx-vp9")])
@pytest.mark.parametrize("held", [0, 10**8])
def test_capture_that_starts_between_keyframes(tmp_path, monkeypatch, name, codec, held):
    monkeypatch.setattr(pyav_reader, "HELD_PIXELS", held)
    options = {"g": "10", "keyint_min": "10", "bf": "0", "sc_threshold": "0"}
    whole = encode(tmp_path / name, numbered(30), codec, options=options)
    late = remux(tmp_path / f"late-{name}", [whole], lambda packets: packets[4:])
    assert numbers(read_frames(late)) == list(range(10, 30))


def test_edit_list_hides_what_was_trimmed(tmp_path):
    def start_earlier(packets):
        for packet in packets:
            packet.pts, packet.dts = (t - 7 * packet.duration for t in (packet.pts, packet.dts))
        return packets

    path = remux(tmp_path / "b.mp4", [encode(tmp_path / "a.mp4", numbered(30))], start_earlier)
    assert numbers(read_frames(path)) == list(range(7, 30))
    assert numbers(read_frames(path, [0, 20])) == [7, 27]


def test_size_changes_in_mid_stream(tmp_path):
    large = numbered(20)[10:].repeat(2, axis=1).repeat(2, axis=2)
    parts = [encode(tmp_path / "1.ts", numbered(10)), encode(tmp_path / "2.ts", large)]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert numbers(read_frames(tmp_path / "a.ts")) == list(range(20))


@pytest.mark.parametrize("first", ["preview", "cover"])
def test_the_main_track_is_read(tmp_path, first):
    other = (
        encode(tmp_path / "1.mkv", NOISE[:, :16, :16])
        if first == "preview"
        else encode(tmp_path / "1.mkv", NOISE[:1].repeat(4, axis=1), "mjpeg", pix_fmt="yuvj420p")
    )
    path = remux(tmp_path / "a.mkv", [other, encode(tmp_path / "2.mkv", numbered(9))])
    assert numbers(read_frames(path)) == list(range(9))


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("alpha.mov", "prores_ks", "yuva444p10le"),
        ("alpha.webm", "libvpx-vp9", "yuva420p"),
        ("screen.mov", "qtrle", "argb"),
        ("grey.mkv", "ffv1", "gray16le"),
        ("webcam.avi", "mjpeg", "yuvj422p"),
    ],
)
def test_other_kinds_of_pixel(tmp_path, name, codec, pix_fmt):
    path = encode(tmp_path / name, numbered(6), codec, pix_fmt=pix_fmt)
    assert numbers(read_frames(path)) == list(range(6))


# BT.2408's signals for black, 18% grey and white, and a red of BT.709 at half of white's light.
@pytest.mark.parametrize(
    ("transfer", "signals"),
    [
        (16, [[0] * 3, [0.38] * 3, [0.58] * 3, [0.4656, 0.2741, 0.1782]]),
        (18, [[0] * 3, [0.38] * 3, [0.75] * 3, [0.5465, 0.2189, 0.1202]]),
    ],
)
def test_hdr_is_shown_as_on_an_ordinary_screen(tmp_path, transfer, signals):
    stored = np.broadcast_to(np.array(signals)[:, None, None] * 65535, (4, 16, 16, 3))
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=25, width=16, height=16, pix_fmt="gbrp16le")
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9
        for image in stored.astype(np.uint16, order="C"):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb48le")))
        container.mux(stream.encode())
    shown = read_frames(tmp_path / "a.mkv")[:, 8, 8]
    assert shown.astype(int) == pytest.approx(
        np.array([[0] * 3, [108] * 3, [241] * 3, [190, 0, 0]]), abs=9
    )
    grey = next(open_video(tmp_path / "a.mkv").frames([1])).grey((8, 8))
    assert grey.astype(int) == pytest.approx(108, abs=2)


def test_colours_that_ffmpeg_cannot_convert(tmp_path):
    path = encode(tmp_path / "a.mp4", numbered(3), options={"x264-params": "colormatrix=YCgCo"})
    with pytest.raises(VideoError, match="colours"):
        read_frames(path)


def test_shrinking_blends_interlaced_fields(tmp_path):
    comb = np.zeros((3, 64, 64, 3), np.uint8)
    comb[:, ::2] = 200
    video = open_video(encode(tmp_path / "a.mp4", comb, options={"x264-params": "tff=1"}))
    assert next(video.frames([1])).grey((16, 16)).astype(int) == pytest.approx(100, abs=5)


def test_a_long_pause_of_a_screen_recording(tmp_path):
    stamps = 40 * np.arange(20) + 600_000 * (np.arange(20) >= 10)
    path = encode(tmp_path / "a.mp4", numbered(20), stamps=stamps)
    assert numbers(read_frames(path, [9, 10, 19])) == [9, 10, 19]
    assert open_video(path).times == pytest.approx(stamps / 1000)


def test_a_rotation_flag_changes_no_feature(tmp_path):
    frames, lossless = moving_square(), {"codec": "png", "pix_fmt": "rgb24"}
    upright = encode(tmp_path / "a.mov", frames, **lossless)
    turned = encode(tmp_path / "b.mov", np.rot90(frames, -1, (1, 2)), rotation=90, **lossless)
    network = Network("test_resnet", "random", samples=2, size=32)
    for extractor in (network, MotionHistograms(size=56, cuboids=[16], limit=20)):
        first, second = (bags_of(path, extractor) for path in (upright, turned))
        for name, bag in first.items():
            assert second[name].values == pytest.approx(bag.values, abs=0.05)


def test_memory_does_not_grow_with_length(tmp_path, monkeypatch):
    monkeypatch.setattr(pyav_reader, "HELD_PIXELS", 0)
    monkeypatch.setattr(pyav_reader, "KEPT_BYTES", 0)
    extractors = {"motion": MotionHistograms(size=32, cuboids=[16], limit=20, flow="dis_fast")}
    peaks = []
    for count in (20, 300, 900):
        path = encode(tmp_path / f"{count}.mp4", moving_square(count=count))
        tracemalloc.start()
        for _ in scan(path, extractors, "pyav"):
            pass
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Keeping the 600 further frames, even small and grey, would take more.
    assert peaks[2] - peaks[1] < 600 * 32 * 32 / 2


def test_a_mixed_collection_is_run_and_trained_on(cli, clips, tmp_path):
    data, frames = shutil.copytree(clips, tmp_path / "data"), moving_square()
    encode(data / "right/odd.webm", frames[:, :47, :63], "libvpx-vp9")
    encode(data / "down/portrait.mp4", frames.swapaxes(1, 2), pix_fmt="yuv420p10le")
    encode(data / "left/still.mp4", frames[:1].repeat(5, axis=0).repeat(2, axis=2))
    cut = encode(data / "left/cut.mkv", NOISE)
    os.truncate(cut, cut.stat().st_size * 2 // 3)
    (data / "left/text.mp4").write_text("Not found")
    with wave.open(str(data / "left/sound.mp4"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    skipped = dovf.run(data, out=tmp_path / "run", config=TINY)["skipped"]
    assert {Path(each["path"]).stem: each["reason"] for each in skipped} == {
        "cut": "the file is cut off",
        "sound": "it has no video stream",
        "text": "it is not a video, or is damaged or cut off",
    }
    flags = ["--data.batch_size=16", "--model.modality=rgb", "--trainer.default_root_dir", tmp_path]
    cli("fit", "--config", TINY_TSN, "--data.videos", data, *flags)
