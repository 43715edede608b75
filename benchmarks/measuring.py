"""Clocks, the machine's ceiling, and calls in a process of their own."""

import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).parent.parent


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The seconds of the quickest of some calls, and the result."""
    best = float("inf")
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - started)
    return best, result


@cache
def ceiling() -> float:
    """Operations a second of a large matrix product, in the precision that dovf chooses here."""
    import torch

    from dovf.hardware import has_bf16

    dtype = torch.bfloat16 if has_bf16(torch.device("cpu")) else torch.float32
    matrix = torch.randn(2048, 2048, dtype=dtype)
    # torch's two libraries for this differ by CPU. A 1 × 1 convolution goes through the second.
    images = matrix.view(8, 16, 16, 2048).permute(0, 3, 1, 2)
    products = [lambda: matrix @ matrix, lambda: torch.conv2d(images, matrix[..., None, None])]
    return 2 * 2048**3 / min(timed(product, 5)[0] for product in products)


def watch(command: list[Any], **options: Any) -> tuple[float, float]:
    """The seconds and the peak bytes of a command and its children. Needs Linux."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen([str(word) for word in command], **options) as process:
        while process.poll() is None:
            with suppress(OSError, StopIteration):
                # The sum may miss a short peak, which the kernel's mark for the first one holds.
                shares = sum(_bytes(pid, "smaps_rollup", "Pss") for pid in _family(process.pid))
                peak = max(peak, shares, _bytes(process.pid, "status", "VmHWM"))
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - started, peak


def isolated(function: str, python: object = sys.executable, **arguments: Any) -> dict[str, Any]:
    """What `module:function` returns in a new process, with that process's peak `bytes`."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "call.pickle")
        file.write_bytes(pickle.dumps((function, arguments)))
        _, peak = watch([python, "-m", __name__, file], cwd=ROOT, stdout=subprocess.DEVNULL)
        return pickle.loads(file.read_bytes()) | {"bytes": peak}


def _family(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(p for file in lists for c in file.read_text().split() for p in _family(int(c)))]


def _bytes(pid: int, file: str, key: str) -> int:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(f"{key}:")).split()[1])


if __name__ == "__main__":
    call = Path(sys.argv[1])
    name, keywords = pickle.loads(call.read_bytes())
    call.write_bytes(pickle.dumps(resolve_name(name)(**keywords)))
