"""The violin detector: a small network over what the pitch tracker measures. Its card is weights/README.md."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor, nn
from torch.nn import functional

from violinid.analysis import pitch
from violinid.analysis.shipped import with_shipped_weights
from violinid.audio.dsp import chunks, mel_bank

BANDS = 20
FEATURES = 5 * pitch.PARTIALS + 2 * BANDS + 9
STRIDE = 4  # The network answers every 40 ms.
RANGE_DB = 70.0
MEMBERS = ("detector_even", "detector_concert")  # On real audio each makes mistakes of its own.


@cache
def _bands(device: torch.device) -> Tensor:
    bank = mel_bank(pitch.FFT, pitch.RATE, BANDS, "htk", 30, pitch.HIGHEST_HZ)
    return (bank / bank.sum(0)).to(device)


def _step(values: np.ndarray) -> np.ndarray:
    return np.diff(values, axis=0, prepend=values[:1])


def detector_features(power: Tensor, track: pitch.PitchTrack) -> np.ndarray:
    """(frames, FEATURES), from the tracker's spectra and its track. They do not depend on the recording's level."""
    level, bank = track.level[:, None], _bands(power.device)
    partials = np.nan_to_num(track.partials - level, nan=-RANGE_DB).clip(min=-RANGE_DB)
    clarity = np.nan_to_num(track.partials - track.valleys).clip(-10, 50)
    bands = (10 * (power @ bank + 1e-14).log10().numpy(force=True) - level).clip(-RANGE_DB - 10, 20)
    # Each band's mean in dB lies on its floor, between the partials, where other instruments and noise show.
    floors = (
        10 * torch.cat([(each + 1e-14).log10_() @ bank for each in chunks(power)]).numpy(force=True) - level
    ).clip(-RANGE_DB - 10, 20)
    # One string's partials are exact multiples. A piano's are stretched, and a section's disagree.
    expected = pitch.hz(track.midi)[:, None] * np.arange(1, pitch.PARTIALS + 1)
    mistuning = np.abs(pitch.peaks(power.numpy(force=True), expected)[0] - expected) * np.isfinite(track.partials)
    step = _step(track.midi)
    columns = [
        partials / 20 + 1.5,
        clarity / 15 - 1,
        np.arcsinh(_step(partials)) / 2,
        np.arcsinh(_step(clarity) / 3) / 2,
        np.log(mistuning.clip(0.1, 40)) / 1.5 - 0.5,
        bands / 20 + 2,
        (bands - floors).clip(max=40) / 8 - 1,
        (track.midi - 74) / 10,
        np.arcsinh(30 * step) / 2,
        np.arcsinh(60 * _step(step)) / 2,
        np.tanh(step / 4),
        5 * track.salience - 2,
        np.minimum(2.4 * (10 ** (partials / 10)).sum(1), 1.2) * 3 - 1.5,  # The partials' share of the power.
        (track.level - maximum_filter1d(track.level, 2 * pitch.FRAME_RATE)).clip(min=-60) / 10 + 1,
        np.arcsinh(2 * _step(track.level)) / 2,
        (track.bass - track.level).clip(-50, 20) / 15 + 1.5,
    ]
    return np.column_stack(columns).astype(np.float32)


def _layer(conv: Any, norm: nn.Module, values: Tensor) -> Tensor:
    """Convolution, norm and ReLU on (batch, frames, channels). For one take, a matrix product is twice as fast."""
    (taps,), (stride,), (gap,), (padding,) = conv.kernel_size, conv.stride, conv.dilation, conv.padding
    patches = functional.pad(values, (0, 0, padding, padding)).unfold(1, gap * (taps - 1) + 1, stride)[..., ::gap].mT
    rows = functional.linear(patches.flatten(2).flatten(0, 1).contiguous(), conv.weight.mT.flatten(1), conv.bias)
    return norm(rows).relu_().unflatten(0, patches.shape[:2])


class Detector(nn.Module):
    """(batch, frames, FEATURES) to (batch, frames, 2) logits: a solo violin plays; something else sounds.

    Each answer draws on about 1.3 s to either side.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv1d(FEATURES, 96, 3, padding=1), nn.BatchNorm1d(96), nn.ReLU(),
            nn.Conv1d(96, width, 2 * STRIDE - 1, STRIDE, STRIDE - 1), nn.BatchNorm1d(width), nn.ReLU(),
        )  # fmt: skip
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv1d(width, width, 3, padding=gap, dilation=gap), nn.BatchNorm1d(width), nn.ReLU())
            for gap in (1, 2, 4, 8, 16)
        )
        self.head = nn.Conv1d(width, 2, 1)

    def forward(self, features: Tensor) -> Tensor:
        hidden = _layer(self.stem[3], self.stem[4], _layer(self.stem[0], self.stem[1], features))
        for conv, norm, _ in cast(Iterable[nn.Sequential], self.blocks):
            hidden = hidden + _layer(conv, norm, hidden)
        hidden = functional.dropout1d(hidden.mT, 0.1, self.training).mT
        return functional.linear(hidden, self.head.weight[..., 0], self.head.bias).repeat_interleave(STRIDE, 1)[
            :, : features.shape[1]
        ]


class Detection(NamedTuple):
    """Log odds every 10 ms."""

    violin: np.ndarray
    others: np.ndarray
    recital: np.ndarray  # That all but the violin is a piano.


def detect(power: Tensor, track: pitch.PitchTrack) -> Detection:
    """What the shipped detector finds in the tracker's (frames, bins) spectra and their track."""
    features = torch.from_numpy(detector_features(power, track))[None].to(power.device)
    with torch.inference_mode():
        logits = torch.cat([with_shipped_weights(Detector, name, power.device)(features) for name in MEMBERS])
        recital = with_shipped_weights(Detector, "detector_recital", power.device)(features)[0, :, 0]
    violin, others = logits.mean(0).numpy(force=True).T
    return Detection(violin, others, recital.numpy(force=True))
