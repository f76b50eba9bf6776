"""Random halls and microphones, as filters."""

import numpy as np
from scipy import fft

OCTAVES_HZ = 125 * 2.0 ** np.arange(7)


def rms(samples: np.ndarray) -> float:
    """The root mean square, just above 0 for silence so that it can divide."""
    return float(np.sqrt(samples @ samples / max(len(samples), 1))) + 1e-12


def at_level(samples: np.ndarray, beside: np.ndarray, decibels: float) -> np.ndarray:
    """``samples``, scaled so that their RMS lies ``decibels`` above that of ``beside``."""
    return samples * np.float32(rms(beside) / rms(samples) * 10 ** (decibels / 20))


def convolved(samples: np.ndarray, impulse: np.ndarray) -> np.ndarray:
    """``samples`` through an impulse response at the same rate, cut to their own length."""
    size = fft.next_fast_len(len(samples) + len(impulse), real=True)
    return fft.irfft(fft.rfft(samples, size) * fft.rfft(impulse.astype(np.float32), size), size)[: len(samples)]


def shaped(samples: np.ndarray, rate: int, knots_hz: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    """``samples`` through a zero-phase filter whose gain joins the knots by straight lines."""
    size = fft.next_fast_len(len(samples), real=True)
    gains = np.interp(fft.rfftfreq(size, 1 / rate), knots_hz, 10 ** (decibels / 20)).astype(np.float32)
    return fft.irfft(fft.rfft(samples, size) * gains, size)[: len(samples)]


def coloured(samples: np.ndarray, rate: int, rng: np.random.Generator, decibels: float, fall: float) -> np.ndarray:
    """``samples`` through a random EQ that varies by about ``decibels`` and loses ``fall`` dB an octave from 500 Hz."""
    tilt = np.linspace(-1, 1, len(OCTAVES_HZ)) * rng.normal(0, decibels) - fall * np.log2(OCTAVES_HZ / 500).clip(min=0)
    return shaped(samples, rate, OCTAVES_HZ, rng.normal(0, 0.7 * decibels, len(OCTAVES_HZ)) + tilt)


def random_hall(rate: int, rng: np.random.Generator, seconds: float, direct_db: float) -> np.ndarray:
    """An impulse response of unit energy: direct sound, early reflections, and a tail whose treble dies first.

    ``seconds`` is the reverberation time at 500 Hz, and ``direct_db`` the ratio of direct to reflected energy.
    """
    time = np.arange(round(min(0.8 * seconds, 2.5) * rate), dtype=np.float32) / rate
    density = np.clip((time / rng.uniform(0.02, 0.09)) ** 2, 40 / rate, 1)
    echoes = rng.standard_normal(len(time), np.float32) * (rng.random(len(time)) < density) / density**0.35
    echoes = (echoes * (time > rng.uniform(0.002, 0.015))).astype(np.float32)
    bass = shaped(echoes, rate, np.array([800, 4000]), np.array([0, -40]))
    tail = bass * np.exp(-6.9 * time / seconds) + (echoes - bass) * np.exp(
        -6.9 * time / seconds * rng.uniform(1.2, 2.5)
    )
    impulse = (time == 0) * 10 ** (direct_db / 20) + tail / np.linalg.norm(tail)
    return (impulse / np.linalg.norm(impulse)).astype(np.float32)
