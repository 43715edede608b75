"""Where networks run, and in what precision."""

import ctypes
import os
import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

import torch

from dovf.errors import InputError, require_positive

Accelerator = Literal["auto", "cpu", "cuda", "gpu", "mps"]
Precision = Literal["32-true", "bf16-mixed", "16-mixed"]
HALVES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


@dataclass(frozen=True)
class Hardware:
    """The `trainer` section of a recipe, in Lightning's terms.

    Args:
        accelerator: `auto`, `cpu`, `cuda` (or `gpu`) or `mps`.
        devices: `auto` (every GPU, or one CPU process), a number, or a list of GPUs.
        num_nodes: Machines, under torchrun or SLURM.
        precision: `auto` is `bf16-mixed` where the hardware has instructions for it, else
            `32-true`. `16-mixed` is the third choice.
        workers: Decoding processes a device. By default, one a core, up to 12.
    """

    accelerator: Accelerator = "auto"
    devices: Literal["auto"] | int | list[int] = "auto"
    num_nodes: int = 1
    precision: Literal["auto", 32] | Precision = "auto"
    workers: int | None = None

    def __post_init__(self) -> None:
        require_positive(num_nodes=self.num_nodes, devices=self.devices == -1 or self.devices)
        if self.workers is not None and self.workers < 0:
            raise InputError(f"workers must be zero or more, not {self.workers}.")

    @property
    def kind(self) -> str:
        """`cuda`, `mps` or `cpu`."""
        here = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
        if self.accelerator == "auto":
            return next(kind for kind, present in here.items() if present)
        kind = "cuda" if self.accelerator == "gpu" else self.accelerator
        if not here[kind]:
            raise InputError(f"The accelerator '{self.accelerator}' is not available here.")
        return kind

    @property
    def gpus(self) -> list[int]:
        """The CUDA devices in use."""
        if self.kind != "cuda":
            return []
        present = list(range(torch.cuda.device_count()))
        if self.devices == "auto" or self.devices == -1:
            return present
        gpus = self.devices if isinstance(self.devices, list) else list(range(self.devices))
        if not set(gpus) <= set(present):
            raise InputError(f"devices is {self.devices}, but the GPUs here are {present}.")
        return gpus

    @property
    def processes(self) -> int:
        """One a device on this machine."""
        if self.kind != "cuda" and isinstance(self.devices, list):
            raise InputError(f"devices is the list {self.devices}, but no GPU is in use.")
        return len(self.gpus) or (max(1, self.devices) if isinstance(self.devices, int) else 1)

    @property
    def device(self) -> torch.device:
        """The first device."""
        return torch.device("cuda", self.gpus[0]) if self.gpus else torch.device(self.kind)

    @property
    def settled_precision(self) -> Precision:
        if self.precision == "auto":
            return "bf16-mixed" if has_bf16(self.device) else "32-true"
        return "32-true" if self.precision == 32 else self.precision

    @property
    def settled_workers(self) -> int:
        return default_workers(self.processes) if self.workers is None else self.workers


def default_workers(devices: int) -> int:
    return max(1, min(12, usable_cores() // devices))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_bf16(device: torch.device) -> bool:
    """Whether bfloat16 is native there. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory(*, unbounded: bool = False) -> None:
    """Have glibc keep and reuse freed blocks, 1 GB of them unless `unbounded`, from now on.

    Left alone it hands each layer's activations back to the kernel, and the page faults of taking
    them again cost a CPU up to half of a network's time.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(mmap_threshold, 2**30)
        mallopt(trim_threshold, -1 if unbounded else 2**30)


def precision_of(trainer_precision: object) -> Precision:
    """The nearest to any precision that a Lightning trainer may have."""
    halves: dict[str, Precision] = {"bf16": "bf16-mixed", "16": "16-mixed"}
    return halves.get(str(trainer_precision).partition("-")[0], "32-true")


def autocast(device: torch.device, precision: Precision) -> AbstractContextManager[object]:
    return torch.autocast(device.type, HALVES.get(precision), enabled=precision in HALVES)


def launched_ranks() -> int:
    """How many copies of this program torchrun or SLURM's srun started."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return int(os.environ["WORLD_SIZE"])
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
