"""What the compiled loops share. They see an image as (clips, height, width, channels), in float32 or bf16."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

compiled = numba.njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
inlined = numba.njit(forceinline=True, fastmath={"contract"}, error_model="numpy")


def can_loop(image: Tensor) -> bool:
    """The loops run on a CPU, and torch's own compiler cannot see into them."""
    return image.is_cpu and image.dtype in (torch.float32, torch.bfloat16) and not torch.compiler.is_compiling()


def pixels(image: Tensor) -> np.ndarray:
    """A view if the image is channels-last, else a copy. NumPy has no bf16, so that comes as its bits."""
    image = image.detach().permute(0, 2, 3, 1).contiguous()
    return (image.view(torch.uint16) if image.dtype == torch.bfloat16 else image).numpy()


def blank(shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
    """An uninitialised channels-last image."""
    return torch.empty(shape, dtype=dtype, memory_format=torch.channels_last)


@inlined
def loaded(stored: Any) -> np.float32:
    """An image's value as float32."""
    if isinstance(stored, np.uint16):
        return np.uint32(np.uint32(stored) << np.uint32(16)).view(np.float32)
    return stored


@inlined
def storable(value: Any, image: np.ndarray) -> Any:
    """A float32 as a value of ``image``."""
    if isinstance(image.flat[0], np.uint16):
        return np.uint16(np.uint32(np.float32(value).view(np.uint32) + 0x8000) >> 16)
    return value
