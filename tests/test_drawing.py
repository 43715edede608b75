import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dovf import FeatureStore
from dovf.data import flow_fields
from dovf.data.drawing import Clips, Segments
from dovf.data.flow_fields import FlowCache
from dovf.data.preparation import fill_flow_cache
from dovf.data.snippets import Example, SnippetReader
from dovf.inputs import Input
from dovf.models.blueprint import Blueprint
from dovf.models.pixels import Pixels
from dovf.models.tsn import SCALES
from dovf.video import open_video
from dovf.video.sampling import Amount
from dovf.video.views import Crop
from tests.videos import encode, moving_square, numbered, numbers, texture


@given(st.integers(1, 300), st.integers(1, 10), st.integers(1, 5), st.integers(0, 99))
def test_one_snippet_from_each_segment(n_steps, steps, count, seed):
    snippets = Segments(count, SCALES, True).snippets(
        n_steps, steps, 0, np.random.default_rng(seed)
    )
    assert snippets.shape == (count, steps)
    assert 0 <= snippets.min() <= snippets.max() < n_steps
    if (span := (n_steps - steps + 1) // count) > 0:
        assert (snippets[:, 0] // span).tolist() == list(range(count))


def test_multi_scale_corner_crops():
    rng = np.random.default_rng(0)
    crops = [Segments(3, SCALES, True).crop((340, 256), 224, rng) for _ in range(3000)]
    sides = [256, 224, 192, 168]
    shapes = {(w, h) for w in sides for h in sides if abs(sides.index(w) - sides.index(h)) <= 1}
    assert {(crop.width, crop.height) for crop in crops} == shapes
    places = {(c.left, c.top) for c in crops if c.width == c.height == 224}
    assert len(places) == 13
    assert {(0, 0), (116, 32), (58, 16), (58, 0), (29, 8), (87, 24)} <= places
    assert np.mean([crop.mirrored for crop in crops]) == pytest.approx(0.5, abs=0.05)
    assert not any(
        Segments(3, SCALES, False).crop((340, 256), 224, rng).mirrored for _ in range(20)
    )


def test_c3d_clips():
    times, rng = np.arange(50) / 25, np.random.default_rng(0)
    fixed, jittered = Clips(Amount.parse("every 16"), True), Clips(Amount.parse(5), True)
    assert (fixed.per_epoch(times, 16), jittered.per_epoch(times, 16)) == (3, 5)
    assert fixed.snippets(50, 16, 2, rng).tolist() == [list(range(32, 48))]
    assert {jittered.snippets(50, 16, 0, rng)[0, 0] for _ in range(500)} == set(range(35))
    crops = [fixed.crop((171, 128), 112, rng) for _ in range(500)]
    assert ({c.left for c in crops}, {c.top for c in crops}) == (set(range(60)), set(range(17)))


def test_quantisation():
    assert Input(bound=20).quantise(np.array([-25, -20, 0.01, 10, 20, 99])).tolist() == [
        0,
        0,
        128,
        191,
        255,
        255,
    ]


def example_and_reader(path, spec, reader="pyav"):
    store = FeatureStore(create=True)
    example = Example(store.index.identify(path), 0, open_video(path).times)
    return example, SnippetReader(spec, reader, FlowCache(store, spec, reader))


@pytest.mark.parametrize("reader", ["pyav", "decord"])
def test_snippets_hold_the_frames_asked_for(tmp_path, reader):
    path = encode(tmp_path / "a.mp4", numbered(90))
    example, snippets = example_and_reader(path, Input("clip", 2, 48, 48), reader)
    read = snippets.read(example, np.array([[80, 81], [7, 8]]))
    assert numbers(read.flatten(0, 1).numpy()) == [80, 81, 7, 8]


def test_mirrored_flow_is_the_flow_of_the_mirrored_clip(tmp_path):
    spec, frames, fields = Input("flow", 3, 48, 48), moving_square((1, 1)), []
    for name, clip in [("a", frames), ("b", frames[:, :, ::-1])]:
        example, reader = example_and_reader(encode(tmp_path / f"{name}.mkv", clip, "ffv1"), spec)
        fields.append(reader.read(example, np.array([[4, 5, 6]])))
    assert fields[0][0, 0, 24, 32].tolist() == pytest.approx([134, 134], abs=1)
    mirrored = spec.cut(fields[0], Crop(0, 0, 64, 48, mirrored=True))
    assert (mirrored.float() - fields[1]).abs().mean() < 0.5
    assert mirrored[0, 0, 24, 32].tolist() == pytest.approx([121, 134], abs=1)


def test_flow_is_computed_once_and_by_its_settings(tmp_path, monkeypatch):
    path, wanted = encode(tmp_path / "a.mp4", moving_square(count=100)), np.array([[30, 31, 32]])
    pairs, real = [], flow_fields.optical_flow
    monkeypatch.setattr(
        flow_fields, "optical_flow", lambda f, *a, **k: pairs.append(len(f) - 1) or real(f, *a, **k)
    )
    example, reader = example_and_reader(path, Input("flow", 3, 48, 48, "dis"))
    assert torch.equal(reader.read(example, wanted), reader.read(example, wanted))
    reader.read(example, wanted - 20)
    assert pairs == [64]
    example, other = example_and_reader(path, Input("flow", 3, 48, 48, "dis", bound=10))
    assert not torch.equal(other.read(example, wanted), reader.read(example, wanted))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_flow_made_on_a_device_beforehand(tmp_path, device):
    spec, everything = Input("flow", 11, 48, 48), np.arange(11)[None]
    example, reader = example_and_reader(encode(tmp_path / "a.mp4", moving_square()), spec)
    fill_flow_cache([example], reader, 0, torch.device(device))
    assert reader.flow_cache.lacking(example.video.path, range(11)) == []
    _, on_demand = example_and_reader(example.video.path, spec, "pyav")
    grey = on_demand.pictures(example, list(range(12)))
    expected = np.stack(list(flow_fields.compute_fields(spec, list(range(11)), grey).values()))
    assert np.abs(reader.read(example, everything)[0].numpy() - expected.astype(int)).max() <= 1


def test_warped_flow_ignores_a_pan(tmp_path):
    scene = texture(np.random.default_rng(0), 96, 160)
    path = encode(
        tmp_path / "a.mkv", np.stack([scene[:, 2 * t :][:, :128] for t in range(4)]), "ffv1"
    )
    for warped, level in [(False, 115), (True, 127.5)]:
        example, reader = example_and_reader(path, Input("flow", 2, 96, 96, "dis", warped=warped))
        assert np.median(reader.read(example, np.array([[0, 1]]))[..., 0]) == pytest.approx(
            level, abs=1
        )


def test_layout_of_each_modality():
    snippets = torch.randint(0, 256, (1, 3, 4, 4, 3), dtype=torch.uint8)
    frames, plain = snippets[0].permute(0, 3, 1, 2).float(), Pixels((0.0,), (1.0,))

    def images(modality, length, channels=3):
        return Blueprint("", plain, input=Input(modality, length)).images(snippets[..., :channels])[
            0
        ]

    assert torch.equal(
        images("rgb_diff", 2), torch.cat([frames[1] - frames[0], frames[2] - frames[1]])
    )
    assert torch.equal(images("flow", 3, channels=2), torch.cat([frame[:2] for frame in frames]))
    assert torch.equal(images("clip", 3), frames.transpose(0, 1))
