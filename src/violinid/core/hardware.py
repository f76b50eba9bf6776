"""The fast path, chosen by what the machine has."""

import os
from contextlib import AbstractContextManager

import torch

from violinid.core.errors import ViolinidError


def pick_device(name: str = "auto") -> torch.device:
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


def autocast(device: torch.device, precision: str = "auto") -> AbstractContextManager[object]:
    enabled = precision == "bf16" or (precision == "auto" and has_bf16(device))
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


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
    return not launched_as_ranks() or int(os.environ.get("RANK") or os.environ["SLURM_PROCID"]) == 0
