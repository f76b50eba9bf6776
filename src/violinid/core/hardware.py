"""The fast path, chosen by what the machine has."""

import logging
import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import torch

from violinid.core.errors import ViolinidError, require_choice
from violinid.core.settings import FULL_PRECISIONS, PRECISIONS

log = logging.getLogger(__name__)
CPU = torch.device("cpu")
# A GPU has one consumer. Were every worker to drive it, each would hold a batch that was sized to fill it.
_consumer = ThreadPoolExecutor(1, "violinid-gpu")


def _fault(name: str) -> str | None:
    """Why the device cannot run a front end, if it cannot. A card may be found, and torch have no kernels for it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.fft.rfft(torch.ones(8, device=name)).abs().sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().splitlines()[0]
    return None


@cache
def pick_device(name: str = "auto") -> torch.device:
    """The device for ``auto``, ``gpu`` or a torch name such as ``cuda:1``. Raises ViolinidError if it is unusable."""
    found = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
    chosen = {"auto": found or "cpu", "gpu": found or "cuda"}.get(name, name)
    if chosen == "cpu":
        return CPU
    if not (fault := _fault(chosen)):
        return torch.empty(0, device=chosen).device
    if name != "auto":
        raise ViolinidError(f"The device '{name}' is not available here ({fault}). Use 'auto' or 'cpu'.")
    log.warning(
        "Using the CPU, as torch %s cannot run on this GPU (%s). Install a build for it.", torch.__version__, fault
    )
    return CPU


def device_name(device: torch.device) -> str:
    """The card's name, or else the kind of device."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 runs in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


@dataclass(frozen=True)
class Compute:
    """Where and how networks run, in training and in use alike."""

    device: torch.device = CPU
    precision: str = "auto"  # One of PRECISIONS.
    fast_kernels: bool = True

    def __post_init__(self) -> None:
        require_choice("precision", self.precision, PRECISIONS)
        if self.device.type == "cpu" and self.lightning_precision.startswith("16"):
            raise ViolinidError(f"precision={self.precision} needs a GPU. On a CPU, use bf16-mixed or 32-true.")

    @property
    def lightning_precision(self) -> str:
        """Lightning's name for it, such as ``bf16-mixed``."""
        return PRECISIONS[self.precision] or ("bf16-mixed" if has_bf16(self.device) else "32-true")

    @property
    def analysis_device(self) -> torch.device:
        """Where pitch is tracked, and the violin found and separated. That has run on no GPU but NVIDIA's."""
        return self.device if self.device.type == "cuda" else CPU

    def autocast(self) -> AbstractContextManager[object]:
        """The precision outside a Trainer. Stored weights are float32, so half precision is always mixed here."""
        dtype = {"bf16": torch.bfloat16, "16": torch.float16}.get(self.lightning_precision.partition("-")[0])
        return torch.autocast(self.device.type, dtype, enabled=dtype is not None)

    def tune_gpu(self, search: bool = True) -> None:
        """Allow TF32 unless full precision was asked for. cuDNN's ``search`` pays only where batches have one shape."""
        if self.device.type == "cuda":
            torch.backends.cudnn.benchmark = search
            exact = PRECISIONS[self.precision] in FULL_PRECISIONS
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = not exact

    def run(self, module: Callable[[torch.Tensor], torch.Tensor], batch: torch.Tensor) -> torch.Tensor:
        """The float32 output, on the CPU, of a module that is on the device. Any thread may ask."""

        def forward() -> torch.Tensor:
            self.tune_gpu(search=False)
            with torch.no_grad(), self.autocast():
                return module(batch.to(self.device)).float().cpu()

        return forward() if self.device.type == "cpu" else _consumer.submit(forward).result()


def in_float32(tensor: torch.Tensor) -> AbstractContextManager[object]:
    """Leave mixed precision on the device of ``tensor``, for spectra and statistics."""
    return torch.autocast(tensor.device.type, enabled=False)


def launched_as_ranks() -> bool:
    """Whether torchrun or srun started this process as one of several that all run the whole command."""
    return "TORCHELASTIC_RUN_ID" in os.environ or int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1


def is_main_rank() -> bool:
    """Whether this is the process that writes the results."""
    return not launched_as_ranks() or int(os.environ.get("RANK") or os.environ["SLURM_PROCID"]) == 0
