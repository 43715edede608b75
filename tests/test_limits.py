"""Each limit is refused at once. The files are small, or sparse, so only their claims are large."""

import io
import os
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from dovf import InputError, VideoError, limits
from dovf.data import read_collection
from dovf.evaluation.score_files import read_scores
from dovf.pipeline.layering import nested, parsed, read_yaml
from dovf.video import read_frames
from dovf.video.sampling import snippet_indices
from tests.videos import encode, numbered

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def test_limits_are_above_real_needs():
    assert limits.FRAME_PIXELS.most >= 12288 * 6480
    assert limits.TEXT_LINES.most >= 2 * 1_133_158
    assert limits.SCORE_BYTES.most >= 1_133_158 * 487 * 8


@pytest.mark.parametrize("reader", ["pyav", "decord"])
def test_frame_size(tmp_path, reader):
    if reader == "decord":
        pytest.importorskip("decord")
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W10000 H9000 F25:1\nFRAME\n")
    with pytest.raises(VideoError, match="90,000,000 pixels a frame, but the limit"):
        read_frames(tmp_path / "a.y4m", reader=reader)
    with pytest.raises(VideoError, match="1,000 times its shorter side"):
        read_frames(encode(tmp_path / "a.mp4", np.zeros((1, 2, 2000, 3), "u1")), reader=reader)


@pytest.mark.parametrize("side", [9300, 60_000])
def test_image_size(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "1.png")
    data = bytearray(path.read_bytes())
    data[16:24] = side.to_bytes(4) * 2
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    path.write_bytes(data)
    with pytest.raises(VideoError, match="pixels"):
        read_frames(tmp_path)


def test_frames_asked_for(tmp_path):
    path = encode(tmp_path / "a.mp4", numbered(1).repeat(10, axis=1).repeat(10, axis=2))
    with pytest.raises(InputError, match=r"30,000 frames .* but the limit"):
        read_frames(path, [0] * 30_000)


@pytest.mark.parametrize("samples", [10**12, "99999999999/s"])
def test_samples_of_a_video(samples):
    with pytest.raises(InputError, match="samples a video, but the limit is 1,000,000"):
        snippet_indices(np.arange(50) / 25, samples)


def test_manifest_size(tmp_path):
    (path := tmp_path / "a.csv").write_text("path\n" + "a\n" * limits.TEXT_LINES.most)
    with pytest.raises(InputError, match="3,000,001 lines, but the limit"):
        read_collection(path)
    os.truncate(path, limits.TEXT_BYTES.most + 1)
    with pytest.raises(InputError, match="bytes, but the limit"):
        read_collection(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "bytes"),
        (LAUGHS, "values"),
        ("a: &a {b: *a}", "levels"),
        ("a: " + "[" * 500, "levels"),
    ],
    ids=["long", "aliases", "loop", "deep"],
)
def test_config_size(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"c\.yaml.* {message}"):
        read_yaml(tmp_path / "c.yaml")


def test_flags():
    with pytest.raises(InputError, match="levels"):
        nested({"a." * 2000 + "a": 1})
    assert parsed("[&a [1], *a]") == [[1], [1]]
    with pytest.raises(InputError, match="aliases"):
        parsed(LAUGHS)


@pytest.mark.parametrize(
    ("header", "size", "message"),
    [
        ({"descr": "<f8", "shape": (1, 1)}, 10**10, "unpacks to .* but the limit"),
        ({"descr": "<f8", "shape": (10**9, 10**9)}, None, "not a usable score file"),
    ],
)
def test_score_file_size(tmp_path, header, size, message):
    np.lib.format.write_array_header_1_0(data := io.BytesIO(), header | {"fortran_order": False})
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as file:
        for name in ("scores.npy", "labels.npy", "names.npy"):
            file.writestr(name, data.getvalue())
        file.getinfo(name).file_size = size or data.tell()
    with pytest.raises(InputError, match=message):
        read_scores(tmp_path / "a.npz")
