"""Running a network, or a part of one, over many clips."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from violinid.core.hardware import Compute

CPU_CLIPS, SAMPLES_A_THREAD, GPU_SAMPLES = 16, 2_000_000, 8_000_000


def _batch_size(samples: int, device: torch.device) -> int:
    """Enough to repay transforming the weights, which every batch does anew, within a bound on memory."""
    if device.type == "cpu":
        return max(min(CPU_CLIPS, SAMPLES_A_THREAD * torch.get_num_threads() // samples), 1)
    return max(GPU_SAMPLES // samples, 1)


def infer(module: nn.Module, clips: Iterable[np.ndarray], compute: Compute) -> Tensor:
    """(clips, …) float32 outputs on the CPU, of a module that is on the device and in eval mode. There must be a clip.

    Batches are filled from ``clips`` whichever files they come from.
    """
    clips, outputs = iter(clips), []
    for first in clips:
        others = islice(clips, _batch_size(first.shape[-1], compute.device) - 1)
        outputs.append(compute.run(module, torch.from_numpy(np.stack([first, *others]))))
    return torch.cat(outputs)
