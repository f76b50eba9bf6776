"""A room, an EQ and MP3, made differently from the simulated channels that training sees."""

import zlib
from pathlib import Path

import numpy as np
import soundfile
from scipy import signal

from violinid.audio.decode import read

RATE = 44_100


def _room(rng: np.random.Generator) -> np.ndarray:
    """Separate early echoes, then a tail that dies sooner in the treble. As loud as the direct sound in all."""
    time = np.arange(RATE) / RATE
    seconds = rng.uniform(0.6, 1.0)
    tail = np.zeros(RATE)
    for band, share in [((60, 1000), 1.0), ((1000, 4000), 0.8), ((4000, 16_000), 0.5)]:
        noise = signal.sosfilt(signal.butter(2, band, "bandpass", fs=RATE, output="sos"), rng.standard_normal(RATE))
        tail += noise * np.exp(-6.9 * time / (seconds * share)) * (time > 0.03)
    impulse = tail / np.linalg.norm(tail)
    impulse[rng.integers(RATE // 200, RATE // 20, 8)] += rng.uniform(-0.4, 0.4, 8)
    impulse /= np.linalg.norm(impulse)
    impulse[0] = 1
    return impulse


def _equalised(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    for centre in (rng.uniform(250, 700), rng.uniform(900, 2500), rng.uniform(3000, 8000)):
        peak = signal.lfilter(*signal.iirpeak(centre, 1.0, fs=RATE), samples)
        samples = samples + (10 ** (rng.choice([-1, 1]) * rng.uniform(3, 6) / 20) - 1) * peak
    return samples


def degrade(source: Path, target: Path) -> None:
    """Write ``source`` as a 96 kbit/s MP3, through a room and an EQ drawn for this file."""
    rng = np.random.default_rng(zlib.crc32(source.name.encode()))
    samples = read(source, RATE)
    samples = _equalised(signal.oaconvolve(samples, _room(rng))[: len(samples)], rng)
    target.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        target, 0.5 * samples / np.abs(samples).max(), RATE, bitrate_mode="CONSTANT", compression_level=0.78
    )
