"""The weights of the detector and the separator, which ship in the package."""

from functools import cache
from pathlib import Path

import torch
from torch import nn

from violinid.core.tensor_files import load_tensors

FOLDER = Path(__file__).parent / "weights"


@cache
def with_shipped_weights(kind: type[nn.Module], name: str, device: torch.device) -> nn.Module:
    """The network trained as ``name``, on ``device`` and ready for inference."""
    with torch.device("meta"):  # Or building it would draw from the random stream of a training run.
        network = kind()
    weights = load_tensors(FOLDER / f"{name}.pt")
    network.load_state_dict(weights, assign=True)
    return network.to(device, torch.float32).eval().requires_grad_(False)
