from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch

from benchmarks.motion import grey_frames, opencv_tvl1
from dovf.motion.tvl1 import median_of_five
from dovf.motion.tvl1_cpu import tvl1_cpu
from dovf.motion.tvl1_torch import tvl1_torch

Solver = Callable[[np.ndarray], np.ndarray]


def on_device(device: str, frames: np.ndarray) -> np.ndarray:
    flow = tvl1_torch(torch.from_numpy(frames.copy()).to(device))
    assert flow.device.type == device
    return flow.cpu().numpy()


TORCH = [
    pytest.param(partial(on_device, "cpu"), id="torch"),
    pytest.param(partial(on_device, "cuda"), id="cuda", marks=pytest.mark.gpu),
]
every_solver = pytest.mark.parametrize("solve", [pytest.param(tvl1_cpu, id="numba"), *TORCH])


def distance(a: np.ndarray, b: np.ndarray) -> float:
    """The mean endpoint distance, in pixels."""
    return float(np.linalg.norm(a - b, axis=-1).mean())


def moving_texture(
    steps: list[tuple[float, float]], size: tuple[int, int] = (61, 83)
) -> np.ndarray:
    """A clip of smooth waves that move by each (x, y) step in turn."""
    rng = np.random.default_rng(0)
    kx, ky, phase = rng.normal(scale=(0.3, 0.3, 9), size=(40, 3)).T
    y, x = np.indices(size)[..., None]
    positions = np.cumsum([(0, 0), *steps], axis=0)
    waves = [np.sin(kx * (x - dx) + ky * (y - dy) + phase).sum(-1) for dx, dy in positions]
    return (128 + 8 * np.stack(waves)).clip(0, 255).round().astype(np.uint8)


@pytest.fixture(scope="module")
def real_pairs(real_data) -> list[tuple[np.ndarray, np.ndarray]]:
    """A pair from eight UCF101 classes, with OpenCV's flow. The schedule was tuned on others."""
    folder = real_data / "ucf101" / "videos"
    paths = [min(action.glob("*_g2[0-5]_*.avi")) for action in sorted(folder.iterdir())[:8]]
    pairs = [grey_frames(path, 2) for path in paths]
    return [(frames, opencv_tvl1(frames)) for frames in pairs]


@every_solver
def test_agrees_with_opencv(solve: Solver, real_pairs: list[tuple[np.ndarray, np.ndarray]]) -> None:
    assert np.mean([distance(solve(frames), flow) for frames, flow in real_pairs]) < 0.15
    # The bound means something only if these pairs move.
    assert np.mean([distance(0 * flow, flow) for _, flow in real_pairs]) > 2 * 0.15


@pytest.mark.parametrize("solve", TORCH)
def test_torch_agrees_with_numba(solve: Solver) -> None:
    frames = moving_texture([(1.3, -0.6), (-2.2, 0.4)])
    frames[:, 20:40, 30:50] = frames[0, 20:40, 30:50]  # A still patch makes motion boundaries.
    assert distance(solve(frames), tvl1_cpu(frames)) < 1e-3


@every_solver
def test_finds_translations(solve: Solver) -> None:
    steps = [(2.0, 0.0), (0.0, -1.0), (-0.4, 0.7), (4.5, 3.0)]
    for flow, step in zip(solve(moving_texture(steps)), steps, strict=True):
        assert distance(flow, np.array(step)) < 0.1


@every_solver
def test_mirrored_clip_gives_mirrored_flow(solve: Solver) -> None:
    frames = moving_texture([(1.5, -1.0)])
    frames[:, :, :30] = frames[0, :, :30]
    mirrored = solve(frames)[:, :, ::-1] * (-1, 1)
    # Not exact: the solver's differences are one-sided, like OpenCV's.
    assert distance(solve(frames[:, :, ::-1]), mirrored) < 0.05


@every_solver
def test_still_scene_has_no_flow(solve: Solver) -> None:
    frames = moving_texture([(0, 0)])
    frames[:, :15] = 0
    assert np.abs(solve(frames)).max() < 1e-3


@every_solver
@pytest.mark.parametrize("count", [0, 1])
def test_no_pair_gives_no_flow(solve: Solver, count: int) -> None:
    flow = solve(np.zeros((count, 20, 30), np.uint8))
    assert (flow.shape, flow.dtype) == ((0, 20, 30, 2), np.float32)


@every_solver
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1), (2, 3), (21, 17), (23, 101)])
def test_any_size_gives_finite_flow(solve: Solver, size: tuple[int, int]) -> None:
    flow = solve(np.random.default_rng(0).integers(256, size=(3, *size), dtype=np.uint8))
    assert (flow.shape, flow.dtype) == ((2, *size, 2), np.float32)
    assert np.isfinite(flow).all()


def test_batches_do_not_change_the_flow(monkeypatch: pytest.MonkeyPatch) -> None:
    frames = moving_texture([(1, 0), (0, 1), (-1, 1)], (20, 24))
    whole = on_device("cpu", frames)
    monkeypatch.setattr("dovf.motion.tvl1_torch._BATCH_PIXELS", 2 * 20 * 24)
    assert distance(on_device("cpu", frames), whole) < 1e-4


def test_torch_never_reads_a_value_back() -> None:
    # Meta tensors hold no values, so reading one or mixing in a host tensor raises.
    flow = tvl1_torch(torch.empty((3, 20, 24), dtype=torch.uint8, device="meta"))
    assert flow.is_meta


def test_median_of_five() -> None:
    a, b, c, d, e = values = np.array(list(product(range(5), repeat=5))).T
    median = median_of_five(a, b, c, d, e, np.minimum, np.maximum)
    np.testing.assert_array_equal(median, np.median(values, axis=0))
