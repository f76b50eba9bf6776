"""Running a network, or a part of one, over many clips."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from violinid.hardware import autocast

# Enough to repay folding and reordering the weights, which every batch does anew. A GPU wants more.
BATCH_SAMPLES = {"cpu": 1_000_000, "cuda": 8_000_000}


def batches(module: nn.Module, clips: Iterable[np.ndarray], device: torch.device, precision: str) -> Iterator[Tensor]:
    """The module's outputs, on the CPU. Batches are filled from ``clips`` whichever files they come from."""
    module.eval().to(device)
    clips = iter(clips)
    for first in clips:
        others = islice(clips, max(BATCH_SAMPLES["cpu" if device.type == "cpu" else "cuda"] // first.shape[-1] - 1, 0))
        with torch.no_grad(), autocast(device, precision):
            output = module(torch.from_numpy(np.stack([first, *others])).to(device))
        yield output.float().cpu()


def infer(module: nn.Module, clips: Iterable[np.ndarray], device: torch.device, precision: str = "auto") -> Tensor:
    return torch.cat(list(batches(module, clips, device, precision)))
