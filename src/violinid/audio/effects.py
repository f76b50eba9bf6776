"""Changes to a recording that leave the player alone. They run on the device of the batch."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from violinid.audio.accompanist import accompany

CHANNEL = {"room": 0.8, "eq": 1.0, "noise": 0.8, "codec": 0.5}


class RandomDraws:
    """Random numbers for each clip of a (batch, samples) tensor."""

    def __init__(self, wave: Tensor, generator: torch.Generator | None) -> None:
        self.clips, self.device, self.generator = len(wave), wave.device, generator

    def between(self, low: float, high: float, count: int = 1) -> Tensor:
        """(clips, count), uniform."""
        return low + (high - low) * torch.rand(self.clips, count, device=self.device, generator=self.generator)

    def normal(self, count: int) -> Tensor:
        """(clips, count), standard normal."""
        return torch.randn(self.clips, count, device=self.device, generator=self.generator)


def _rms(wave: Tensor) -> Tensor:
    return wave.square().mean(1, keepdim=True).sqrt() + 1e-9


def _under(wave: Tensor, other: Tensor, decibels: Tensor) -> Tensor:
    return wave + other * (_rms(wave) / _rms(other) * 10 ** (-decibels / 20))


def _filtered(wave: Tensor, response: Callable[[int], Tensor], tail: int, lead: int = 0) -> Tensor:
    """The wave times ``response(size)``, which rings for ``tail`` samples and ``lead`` ahead, at its old level.

    It goes block by block, as one long transform takes seven times as long.
    """
    count, margin = wave.shape[1], tail + lead
    size = 2 ** math.ceil(math.log2(min(3 * margin, count + margin)))
    padded = functional.pad(wave, (tail, lead + -count % (size - margin)))
    blocks = torch.fft.irfft(torch.fft.rfft(padded.unfold(1, size, size - margin)) * response(size)[:, None])
    result = blocks[:, :, tail : size - lead].flatten(1)[:, :count]
    return result * (_rms(wave) / _rms(result))


def _curve(decibels: Tensor, size: int, rate: int) -> Tensor:
    """A gain for each bin, through knots spaced evenly in log frequency from 100 Hz to 16 kHz."""
    frequency = torch.fft.rfftfreq(size, 1 / rate, device=decibels.device).clamp(100, 15_999)
    place = (frequency / 100).log() / math.log(160) * (decibels.shape[1] - 1)
    below = place.long()
    return (torch.lerp(decibels[:, below], decibels[:, below + 1], place - below) * (math.log(10) / 20)).exp()


def _shaped(wave: Tensor, decibels: Tensor, rate: int) -> Tensor:
    return _filtered(wave, lambda size: _curve(decibels, size, rate), rate // 20, rate // 20)


def room(wave: Tensor, rate: int, draws: RandomDraws) -> Tensor:
    """A tail of noise that dies away in 0.2 to 1.6 s."""
    time = torch.arange(int(1.5 * rate), device=wave.device) / rate
    tail = draws.normal(len(time)) * (-6.9 * time / draws.between(0.2, 1.6)).exp() * (time > draws.between(0.003, 0.03))
    impulse = _under((time == 0).float().expand_as(tail), tail, draws.between(-4, 12))
    return _filtered(wave, lambda size: torch.fft.rfft(impulse, size), len(time))


def eq(wave: Tensor, rate: int, draws: RandomDraws) -> Tensor:
    """A tilt, and ten bands of up to 7 dB either way."""
    tilt = torch.linspace(-1, 1, 10, device=wave.device) * draws.between(-6, 6)
    return _shaped(wave, draws.between(-7, 7, 10) + tilt, rate)


def noise(wave: Tensor, rate: int, draws: RandomDraws) -> Tensor:
    """Hiss or rumble, 20 to 50 dB down."""
    tilt = torch.linspace(0, -1, 2, device=wave.device) * draws.between(0, 40)
    hiss = _shaped(draws.normal(wave.shape[1]), tilt, rate)
    return _under(wave, hiss, draws.between(20, 50))


def gain(wave: Tensor, rate: int, draws: RandomDraws) -> Tensor:
    """From -12 to 6 dB."""
    return wave * 10 ** (draws.between(-12, 6) / 20)


def codec(wave: Tensor, rate: int, draws: RandomDraws) -> Tensor:
    """What lossy coding does: coarse steps in each band, which empty its weak bins, and a low-pass."""
    window = torch.hann_window(1024, device=wave.device)
    spectrum = torch.stft(wave, 1024, 512, window=window, pad_mode="constant", return_complex=True)
    parts = torch.view_as_real(spectrum[:, :512]).unflatten(1, (32, 16))
    step = parts.square().mean((2, 4), keepdim=True).sqrt() * draws.between(0.1, 0.8)[:, :, None, None, None] + 1e-9
    coded = functional.pad(
        torch.view_as_complex(((parts / step).round() * step).flatten(1, 2).contiguous()), (0, 0, 0, 1)
    )
    passed = torch.fft.rfftfreq(1024, 1 / rate, device=wave.device) < draws.between(7_000, 18_000)
    return torch.istft(coded * passed[:, :, None], 1024, 512, window=window, length=wave.shape[1])


def accompaniment(wave: Tensor, rate: int, draws: RandomDraws) -> Tensor:
    """A synthetic piano or string orchestra in random tonal music, from 12 dB below the violin to its level."""
    seeds = draws.between(0, 2**24).long().ravel().tolist()
    music = np.stack([accompany(wave.shape[1], rate, np.random.default_rng(seed)) for seed in seeds])
    return _under(wave, torch.from_numpy(music).to(wave.device), draws.between(0, 12))


EFFECTS = {
    "accompaniment": accompaniment,
    "room": room,
    "eq": eq,
    "noise": noise,
    "codec": codec,
    "gain": gain,
}


def apply_effects(wave: Tensor, rate: int, probabilities: Mapping[str, float], draws: RandomDraws) -> Tensor:
    """Apply each of EFFECTS to each row of a (batch, samples) tensor, with its probability."""
    for name, effect in EFFECTS.items():
        if probabilities.get(name):
            wave = torch.where(draws.between(0, 1) < probabilities[name], effect(wave, rate, draws), wave)
    return wave


def through_random_channel(samples: np.ndarray, rate: int, seed: int) -> np.ndarray:
    """The same playing, as if in another room, through another microphone and codec."""
    wave = torch.from_numpy(samples)[None]
    draws = RandomDraws(wave, torch.Generator().manual_seed(seed))
    chosen = {name: float(draws.between(0, 1) < chance) for name, chance in CHANNEL.items()}  # Spares the others.
    return apply_effects(wave, rate, chosen, draws)[0].numpy()
