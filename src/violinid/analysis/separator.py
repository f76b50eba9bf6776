"""The separator: a small network that masks a spectrogram, guided by the violin's pitch. See weights/README.md."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.analysis import pitch
from violinid.analysis.shipped import with_shipped_weights
from violinid.core.hardware import CPU

WINDOW, HOP = 1280, 2 * pitch.HOP  # 80 ms tells a piano's partials from the violin's.
BINS, BIN_HZ = WINDOW // 2, pitch.RATE / WINDOW
PLANES = 7
# The first bin, the last, and the bins to a band. Bands are narrowest where an accompaniment has most of its power.
REGIONS = ((0, 160, 4), (160, 320, 8), (320, 640, 16))
BANDS = sum((last - first) // size for first, last, size in REGIONS)
GAPS = (1, 2, 4, 8, 1)
CHUNK_FRAMES, CONTEXT_FRAMES = 750, 25


def spectrogram(samples: Tensor) -> Tensor:
    """(batch, samples) at 16 kHz to (batch, frames, BINS + 1) complex values."""
    window = torch.hann_window(WINDOW, device=samples.device)
    return torch.stft(samples, WINDOW, HOP, window=window, pad_mode="constant", return_complex=True).mT


def _shifted(values: Tensor, frames: int) -> Tensor:
    """Each frame's value ``frames`` earlier along axis 1, with the ends held."""
    return values[:, (torch.arange(values.shape[1], device=values.device) - frames).clamp(0, values.shape[1] - 1)]


def separator_features(spectra: Tensor, midi: Tensor, salience: Tensor) -> Tensor:
    """(batch, frames, BINS, PLANES), from a spectrogram and the (batch, 10 ms frames) pitch track of its audio."""
    spectra = spectra[..., :BINS]
    real, imaginary = spectra.real.contiguous(), spectra.imag.contiguous()
    power = real.square() + imaginary.square()
    usual = functional.avg_pool1d(power.mean(2)[:, None], 41, 1, 20, count_include_pad=False).mT + 1e-12
    fundamental = 440 * 2 ** ((midi - 69) / 12)
    now, before, after = (_shifted(fundamental, frames)[:, ::2, None] for frames in (0, 2, -2))
    frequency = torch.arange(BINS, device=spectra.device) * BIN_HZ
    number = (frequency / now).round().clamp(min=1)
    distance = (frequency - number * now).abs()
    # Vibrato widens a partial by as much as it moves within the window.
    spread = 0.9 * BIN_HZ + number * (0.003 * now + (0.35 * (after - before).abs()).minimum(0.01 * now))
    phase = torch.atan2(imaginary, real)
    advance = phase - _shifted(phase, 1)
    # A violin's partial advances in phase as its pitch says. A piano's advances alike from frame to frame.
    cycles = (now + 2 * _shifted(fundamental, 1)[:, ::2, None] + before) / 4 * HOP / pitch.RATE
    lag = advance - 2 * math.pi * (number * cycles).frac()
    planes = [
        (power / usual + 1e-6).log() / 5 + 0.8,
        2 / (1 + (distance / spread).square().square()),
        (distance / (8 * BIN_HZ)).clamp(max=1),
        lag.cos(),
        lag.sin(),
        (_shifted(advance, -1) - advance).cos(),
        (4 * salience[:, ::2, None] - 1.5) * (1 / number),
    ]
    return torch.stack(planes, 3)


class Block(nn.Module):
    """Mixes each band's frames ``gap`` apart, and then all bands of each frame."""

    def __init__(self, width: int, gap: int) -> None:
        super().__init__()
        self.in_time = nn.Conv2d(width, width, (3, 1), padding=(gap, 0), dilation=(gap, 1))
        self.nearby = nn.Conv2d(width, width, (1, 3), padding=(0, 1))
        self.across = nn.Parameter(torch.zeros(BANDS, BANDS))

    def forward(self, hidden: Tensor) -> Tensor:
        """(batch, frames, BANDS, width) in and out."""
        mixed = self.in_time(hidden.permute(0, 3, 1, 2)).relu_().permute(0, 2, 3, 1)
        mixed = (torch.eye(BANDS, device=hidden.device) + self.across) @ mixed
        return self.nearby(mixed.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).add_(hidden)


class Separator(nn.Module):
    """(batch, frames, BINS, PLANES) to the violin's share of each of (batch, frames, BINS), from 0 to 1."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.inputs = nn.ModuleList(nn.Linear(size * PLANES, width) for _, _, size in REGIONS)
        self.place = nn.Parameter(torch.zeros(BANDS, width))
        self.blocks = nn.Sequential(*(Block(width, gap) for gap in GAPS))
        self.outputs = nn.ModuleList(nn.Linear(width, 2 * size) for _, _, size in REGIONS)

    def forward(self, features: Tensor) -> Tensor:
        bands = [
            layer(features[:, :, first:last].flatten(2).unflatten(2, (-1, size * PLANES)))
            for layer, (first, last, size) in zip(self.inputs, REGIONS, strict=True)
        ]
        hidden = torch.cat(bands, 2)
        hidden = self.blocks(hidden + self.place.to(hidden.dtype))
        regions = hidden.split([band.shape[2] for band in bands], 2)
        outputs = torch.cat([layer(each).flatten(2) for layer, each in zip(self.outputs, regions, strict=True)], 2)
        # Each bin gets a logit, and a second one that counts only near a partial.
        return (outputs[..., ::2].float() + outputs[..., 1::2] * features[..., 1]).sigmoid()


def accompaniment_of(
    samples: np.ndarray, track: pitch.PitchTrack, amount: np.ndarray, device: torch.device = CPU
) -> np.ndarray:
    """All but the violin in 16 kHz audio, scaled by ``amount``, which runs from 0 to 1 every 10 ms."""
    network = with_shipped_weights(Separator, "separator", device)
    midi, salience, amounts = (
        torch.tensor(each, dtype=torch.float32, device=device)[None] for each in (track.midi, track.salience, amount)
    )
    chunk = HOP * (CHUNK_FRAMES if device == CPU else 4 * CHUNK_FRAMES)  # Short chunks stay in a CPU's cache.
    rest, window = np.zeros_like(samples), torch.hann_window(WINDOW, device=device)
    for first in range(0, len(samples), chunk):
        start, stop = max(first - CONTEXT_FRAMES * HOP, 0), min(first + chunk + CONTEXT_FRAMES * HOP, len(samples))
        frames = slice(start // pitch.HOP, stop // pitch.HOP + 1)
        if amount[frames].any():
            with torch.inference_mode():
                spectra = spectrogram(torch.from_numpy(samples[start:stop])[None].to(device))
                mask = network(separator_features(spectra, midi[:, frames], salience[:, frames]))
                spectra *= functional.pad(amounts[:, frames][:, ::2, None] * (1 - mask), (0, 1))
                part = torch.istft(spectra[0].T, WINDOW, HOP, window=window, length=stop - start)
            rest[first : first + chunk] = part[first - start :][:chunk].numpy(force=True)
    return rest
