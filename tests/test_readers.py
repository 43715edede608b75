import subprocess
import sys
import wave
from fractions import Fraction

import numpy as np
import pytest

from dovf import InputError, VideoError
from dovf.video import open_video, pyav_reader, read_frames
from tests.videos import encode, moving_square, numbered, numbers

FORMATS = {
    "unordered": (4, 50, 50),
    "video_0": (3, 320, 568),
    "video_90": (3, 568, 320),
    "(HQ)_Rock": (242, 240, 320),
    "6arrows": (81, 240, 320),
    "Golf_Tips": (89, 240, 320),
    "av1_video": (125, 360, 640),
    "bt709_full_range": (30, 720, 1280),
    "discard_first_keyframe": (25, 64, 64),
    "h264_10bits": (30, 200, 200),
    "h265_10bits": (30, 200, 200),
    "nasa_13013_rotated": (17, 480, 270),
    "test_non_zero_start": (12, 112, 200),
    "testsrc2_odd": (25, 241, 321),
    "testsrc2_vp8": (30, 720, 1280),
}


@pytest.fixture(params=["held", "streamed"])
def both_ways(request, monkeypatch):
    """Short clips are held in memory, and long ones are not."""
    if request.param == "streamed":
        monkeypatch.setattr(pyav_reader, "HELD_PIXELS", 0)


def difference(a, b):
    return np.abs(a.astype(float) - b).mean()


@pytest.mark.parametrize("name", FORMATS)
def test_troublesome_formats(real_data, both_ways, name):
    (path,) = (p for p in real_data.glob("formats/*/*") if p.name.startswith(name))
    frames = read_frames(path)
    assert frames.shape == (*FORMATS[name], 3)
    picks = [len(frames) - 1, 0, 2, 0]
    assert np.array_equal(read_frames(path, picks), frames[picks])
    times = open_video(path).times
    assert times[0] == 0
    assert (np.diff(times) > 0).all()


def test_lossless_pixels_come_back(tmp_path):
    frames = moving_square()[:, :47, :63]
    path = encode(tmp_path / "a.mkv", frames, "ffv1", pix_fmt="bgr0")
    assert np.array_equal(read_frames(path), frames)


def test_long_vp8(tmp_path, both_ways):
    path = encode(tmp_path / "a.webm", numbered(600), "libvpx")
    assert numbers(read_frames(path, [590, 50, 300])) == [590, 50, 300]


def test_variable_rate_with_b_frames(tmp_path, both_ways):
    rng = np.random.default_rng(0)
    stamps = np.cumsum([0, *rng.integers(10, 200, 59)])
    path = encode(tmp_path / "a.mp4", numbered(60), stamps=stamps, options={"bf": "3"})
    order = rng.permutation(60).tolist()
    assert numbers(read_frames(path, order)) == order
    assert open_video(path).times == pytest.approx(stamps / 1000)


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "libx264"), (".avi", "mpeg4")])
def test_readers_agree(tmp_path, suffix, codec):
    pytest.importorskip("decord")
    path = encode(tmp_path / f"a{suffix}", moving_square(count=30), codec)
    for picks in (None, [29, 3, 17]):
        ours, theirs = (read_frames(path, picks, reader=reader) for reader in ("pyav", "decord"))
        assert ours.shape == theirs.shape
        assert max(map(difference, ours, theirs)) < 1.5
    videos = [open_video(path, reader=reader) for reader in ("pyav", "decord")]
    assert videos[0].times == pytest.approx(videos[1].times, abs=1e-4)
    assert difference(*(next(video.frames([5])).grey((32, 24)) for video in videos)) < 2


@pytest.mark.parametrize("name", ["ucf101/videos/Lunges", "weizmann/walk"])
def test_readers_agree_on_real_videos(real_data, name):
    pytest.importorskip("decord")
    path = min((real_data / name).iterdir())
    ours, theirs = (read_frames(path, reader=reader) for reader in ("pyav", "decord"))
    assert ours.shape == theirs.shape
    assert difference(ours, theirs) < 1.5


def test_decord_finds_the_right_frames_of_hmdb51_originals(real_data):
    pytest.importorskip("decord")
    for path in real_data.glob("formats/hmdb51/*"):
        picks = [5, 20, 60, 80]
        ours, theirs = (read_frames(path, picks, reader=reader) for reader in ("pyav", "decord"))
        assert max(map(difference, ours, theirs)) < 1.5
        assert open_video(path, reader="decord").times[30] == pytest.approx(1)


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_flag(tmp_path, quarter_turns, mirrored):
    upright = moving_square()
    stored = np.rot90(upright[:, :, ::-1] if mirrored else upright, -quarter_turns, axes=(1, 2))
    flags = {"rotation": 90 * quarter_turns, "hflip": mirrored}
    path = encode(tmp_path / "a.mov", stored, "png", pix_fmt="rgb24", **flags)
    assert np.array_equal(read_frames(path), upright)


def test_wide_pixels_are_shown_square(tmp_path):
    path = encode(tmp_path / "a.mp4", moving_square(), sample_aspect_ratio=Fraction(3, 2))
    assert read_frames(path).shape == (12, 48, 96, 3)


@pytest.mark.parametrize("full_range", [False, True])
def test_colour_matrix_and_range(tmp_path, full_range):
    import av

    luma, blue, red = 120, 90, 180
    planes = np.concatenate(
        [np.full(n, v, np.uint8) for n, v in [(1024, luma), (256, blue), (256, red)]]
    )
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=25, width=32, height=32, options={"qp": "0"})
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 1 + full_range
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes.reshape(48, 32), "yuv420p")))
        container.mux(stream.encode())
    y = luma if full_range else (luma - 16) * 255 / 219
    u, v = ((c - 128) * (1 if full_range else 255 / 224) for c in (blue, red))
    bt709 = [y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u]
    assert read_frames(tmp_path / "a.mp4")[0, 8, 8] == pytest.approx(bt709, abs=2.5)


def test_header_that_claims_too_many_frames(tmp_path):
    path = encode(tmp_path / "a.avi", numbered(30), "mpeg4")
    data = bytearray(path.read_bytes())
    for tag, offset in [(b"avih", 24), (b"strh", 40)]:
        at = data.index(tag) + offset
        assert data[at] == 30
        data[at] = 90
    path.write_bytes(data)
    assert numbers(read_frames(path)) == list(range(30))


def test_tag_that_is_not_utf8(tmp_path):
    path = encode(tmp_path / "a.avi", numbered(5), "mpeg4")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xff\xfe\xe9f"))
    assert len(read_frames(path)) == 5


@pytest.mark.parametrize(
    ("name", "codec", "muxer"),
    [
        ("a.mp4", "libx264", None),
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.avi", "mpeg4", None),
        ("a.mkv", "libx264", None),
        ("a.webm", "libvpx", None),
    ],
)
def test_last_third_cut_off(tmp_path, name, codec, muxer):
    noise = np.random.default_rng(0).integers(0, 256, (60, 48, 64, 3), dtype=np.uint8)
    path = encode(tmp_path / name, noise, codec, muxer=muxer)
    assert len(read_frames(path)) == 60
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(VideoError, match="cut off"):
        read_frames(path)


@pytest.mark.parametrize("name", ["a.mkv", "a.flv"])
def test_cut_off_with_a_late_start(tmp_path, name):
    path = encode(tmp_path / name, moving_square(count=60), stamps=100_000 + 40 * np.arange(60))
    assert open_video(path).duration == pytest.approx(2.4)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(VideoError, match="cut off"):
        read_frames(path)


def test_unfinished_download(tmp_path):
    path = encode(tmp_path / "a.avi", moving_square(count=100), "mpeg4")
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[: size * 2 // 3].ljust(size, b"\0"))
    with pytest.raises(VideoError, match="cut off"):
        read_frames(path)


@pytest.mark.parametrize("second_starts", [0, 600_000])
def test_joined_transport_streams(tmp_path, both_ways, second_starts):
    frames, stamps = numbered(80), 40 * np.arange(40)
    first = encode(tmp_path / "1.ts", frames[:40], stamps=stamps).read_bytes()
    second = encode(tmp_path / "2.ts", frames[40:], stamps=stamps + second_starts).read_bytes()
    (tmp_path / "a.ts").write_bytes(first + second)
    assert numbers(read_frames(tmp_path / "a.ts")) == list(range(80))
    assert open_video(tmp_path / "a.ts").duration == pytest.approx(3.2)


def test_a_pause_does_not_change_the_frame_rate(tmp_path):
    path = encode(tmp_path / "a.mkv", numbered(20), stamps=[*range(0, 760, 40), 30_000])
    assert open_video(path).fps == pytest.approx(25)


def test_files_that_are_not_videos(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("Not found\n")
    with wave.open(str(tmp_path / "sound.mp4"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    causes = {
        "empty": "is empty",
        "text": "not a video",
        "sound": "no video stream",
        "gone": "no such",
    }
    for name, cause in causes.items():
        with pytest.raises(VideoError, match=f"{name}.mp4.*{cause}"):
            read_frames(tmp_path / f"{name}.mp4")


def test_frame_past_the_end(clips):
    with pytest.raises(InputError, match="0 to 11, not 12"):
        read_frames(clips / "left/0.mp4", [12])


def test_reading_needs_no_heavy_import():
    code = "import sys, dovf; dovf.video.read_frames; print({'torch', 'decord'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
