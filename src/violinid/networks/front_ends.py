"""From waveform to a (batch, channels, bands, frames) image in dB. Spectra are float32 under any precision."""

import numpy as np
import torch
from torch import Tensor, nn

from violinid.audio.dsp import mel_bank
from violinid.core.hardware import in_float32

RATE, FFT, HOP = 16_000, 512, 256


def _decibels(wave: Tensor, bank: Tensor, hop: int = HOP) -> Tensor:
    """(batch, frames, bands)."""
    with in_float32(wave):
        window = torch.hann_window(FFT, dtype=torch.float32, device=wave.device)
        spectrum = torch.stft(wave.float(), FFT, hop, window=window, return_complex=True).transpose(1, 2)
        power = spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)
        return (10 * (power @ bank.float()).clamp(min=1e-10).log10()).to(bank.dtype)


class MelFrontEnd(nn.Module):
    """From (batch, samples) to a normalised (batch, 1, mels, frames) image, with a frame every ``hop`` samples."""

    bank: Tensor

    def __init__(self, mels: int, hop: int = HOP) -> None:
        super().__init__()
        self.hop = hop
        self.register_buffer("bank", mel_bank(FFT, RATE, mels, "htk"))
        self.norm = nn.BatchNorm2d(1)

    def forward(self, wave: Tensor) -> Tensor:
        return self.norm(_decibels(wave, self.bank, self.hop).transpose(1, 2).contiguous()[:, None])


class HarmonicFrontEnd(nn.Module):
    """Triangular filters at six harmonics of 128 quarter-tones, with one learned sharpness."""

    distance: Tensor

    def __init__(self) -> None:
        super().__init__()
        fundamentals = 440 * 2 ** ((24 + torch.arange(128) / 2 - 69) / 12)
        centres = torch.outer(torch.arange(1, 7), fundamentals).flatten()
        bins = torch.linspace(0, RATE / 2, FFT // 2 + 1)[:, None]
        self.register_buffer("distance", 2 * (bins - centres).abs() / (0.1079 * centres + 24.7), persistent=False)
        self.sharpness = nn.Parameter(torch.ones(1))
        self.norm = nn.BatchNorm2d(6)

    def forward(self, wave: Tensor) -> Tensor:
        bands = _decibels(wave, (1 - self.distance * self.sharpness).relu())
        return self.norm(bands.transpose(1, 2).unflatten(1, (6, 128)).contiguous())


class SingerFrontEnd(nn.Module):
    """Slaney mels, clipped 80 dB under the clip's peak, as (batch, bands, frames)."""

    bank: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("bank", mel_bank(FFT, RATE, 128, "slaney"), persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        bands = _decibels(wave, self.bank).transpose(1, 2)
        return bands.maximum(bands.amax((1, 2), keepdim=True) - 80)


class MelodyImage(nn.Module):
    """A pitch in Hz at every sample (0 where unvoiced) as a one-hot image on the singer front end's rows."""

    edges: Tensor

    def __init__(self) -> None:
        super().__init__()
        # The Slaney scale is linear up to 1 kHz, which is mel 15, and logarithmic above.
        step = np.log(6.4) / 27
        mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, 130)[1:-1]
        centres = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
        self.register_buffer("edges", torch.tensor((centres[1:] + centres[:-1]) / 2).float(), persistent=False)

    def forward(self, pitch: Tensor) -> Tensor:
        frames = nn.functional.pad(pitch, (0, 1))[:, ::HOP].contiguous()
        rows = torch.arange(128, device=pitch.device)[:, None]
        return ((torch.bucketize(frames, self.edges)[:, None] == rows) & (frames[:, None] > 0)).to(self.edges.dtype)
