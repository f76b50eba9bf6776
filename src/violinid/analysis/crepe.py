"""CREPE's pitch (Kim et al., 2018), from torchcrepe's weights, without its random dither."""

from functools import cache
from importlib import resources

import numpy as np
import torch

from violinid.analysis.viterbi import best_path
from violinid.core.hardware import Compute

RATE = 16_000
HOP, WINDOW = 512, 1024  # 32 ms steps.
VOICED_CONFIDENCE = 0.4
SILENT_RMS = 1e-4  # CREPE normalises each frame, so it gives even silence a pitch.
LOWEST_CENTS, BIN_CENTS = 1997.379, 20  # Above 10 Hz.


@cache
def _network(size: str, device: torch.device) -> torch.nn.Module:
    import torchcrepe

    network = torchcrepe.Crepe(size)
    with (resources.files(torchcrepe) / "assets" / f"{size}.pth").open("rb") as stream:
        network.load_state_dict(torch.load(stream, map_location="cpu", weights_only=True))
    return network.eval().to(device)


def crepe_pitch(samples: np.ndarray, size: str, compute: Compute) -> np.ndarray:
    """Hz for each 32 ms of 16 kHz audio; 0 where unvoiced."""
    if not len(samples):
        return np.empty(0, np.float32)
    count = -(-len(samples) // HOP)
    lead = (WINDOW - HOP) // 2
    frames = torch.from_numpy(np.pad(samples, (lead, WINDOW))).unfold(0, WINDOW, HOP)[:count]
    spread, mean = torch.std_mean(frames, 1, keepdim=True)
    device = compute.device
    batches = ((frames - mean) / spread.clamp(min=1e-8)).split(32 if device.type == "cpu" else 1024)
    activation = torch.cat([compute.run(_network(size, device), batch) for batch in batches]).numpy()
    path = best_path(activation, 0.02, 0.4)
    near = (path[:, None] + np.arange(-4, 5)).clip(0, activation.shape[1] - 1)
    weights = np.take_along_axis(activation, near, 1) + 1e-9
    cents = LOWEST_CENTS + BIN_CENTS * (weights * near).sum(1) / weights.sum(1)
    voiced = (weights[:, 4] > VOICED_CONFIDENCE) & (spread[:, 0].numpy() > SILENT_RMS)
    return np.where(voiced, 10 * 2 ** (cents / 1200), 0).astype(np.float32)
