"""The fast path, chosen by what the machine has."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch

from violinid.core.errors import ViolinidError, require_choice
from violinid.core.settings import PRECISIONS

CPU = torch.device("cpu")


def pick_device(name: str = "auto") -> torch.device:
    """The device for ``auto``, ``gpu`` or a torch name such as ``cuda:1``. Raises ViolinidError if it is absent."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device="cuda" if name == "gpu" else name).device
    except (RuntimeError, AssertionError) as error:
        raise ViolinidError(f"The device '{name}' is not available here. Use 'auto' or 'cpu'.") from error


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

    def autocast(self) -> AbstractContextManager[object]:
        """The precision outside a Trainer. Stored weights are float32, so half precision is always mixed here."""
        dtype = {"bf16": torch.bfloat16, "16": torch.float16}.get(self.lightning_precision.partition("-")[0])
        return torch.autocast(self.device.type, dtype, enabled=dtype is not None)


def in_float32(tensor: torch.Tensor) -> AbstractContextManager[object]:
    """Leave mixed precision on the device of ``tensor``, for spectra and statistics."""
    return torch.autocast(tensor.device.type, enabled=False)


def tune_gpu() -> None:
    """Allow TF32, and let cuDNN search for kernels: clip shapes are fixed, so the search repays."""
    if torch.cuda.is_available():
        torch.set_float32_matmul_precision("high")
        torch.backends.cudnn.benchmark = True


def launched_as_ranks() -> bool:
    """Whether torchrun or srun started this process as one of several that all run the whole command."""
    return "TORCHELASTIC_RUN_ID" in os.environ or int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1


def is_main_rank() -> bool:
    """Whether this is the process that writes the results."""
    return not launched_as_ranks() or int(os.environ.get("RANK") or os.environ["SLURM_PROCID"]) == 0
