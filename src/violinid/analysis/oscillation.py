"""One note's vibrato as a periodic swing of its pitch: rate, extent and delay.

The thesis's features (``features/vibrato.py``) average half cycles, which any wobble shortens. These do not.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from violinid.analysis.pitch import FRAME_RATE, HIGHEST_HZ, HOP, PARTIALS, RATE, hz

EDGE_FRAMES = (6, 4)  # At a note's start and end, the pitch belongs to the transition.
SHORTEST_FRAMES = 28
FEWEST_CYCLES = 1.9
RATES_HZ = (4.0, 10.0)
SEARCHED_HZ = (3.0, 11.0)
LEAST_EXTENT_CENTS, STILL_CENTS = 5.0, 7.0
LEAST_REGULARITY = 0.4  # The share of the pitch's movement that lies at the rate.
WIDEST_CENTS = 120.0
STEP_HZ = 0.05
CENTS_A_RATIO = 1200 / np.log(2)


class Oscillation(NamedTuple):
    """The measures are NaN unless it is present."""

    present: float = np.nan  # 1, or 0 for a still pitch. NaN where the note is too short, or wavers with no rate.
    rate_hz: float = np.nan
    extent_cents: float = np.nan  # Half of peak to trough.
    delay_s: float = np.nan  # From the onset until it has half its extent.


def can_show_vibrato(frames: np.ndarray | int) -> np.ndarray:
    """Whether notes of so many frames are long enough for their vibrato, or the lack of one, to be seen."""
    return np.asarray(frames) >= SHORTEST_FRAMES + sum(EDGE_FRAMES)


def _taper(frames: int) -> np.ndarray:
    return np.sin(np.pi * (np.arange(frames) + 0.5) / frames)


def _amplitude(swing: np.ndarray) -> float:
    return float(np.sqrt(2 * np.average(swing**2, weights=_taper(len(swing)))))


def _drift(cents: np.ndarray) -> np.ndarray:
    """The slow course of the pitch: a polynomial with too few terms to follow a vibrato."""
    frames = len(cents)
    terms = np.polynomial.legendre.legvander(np.linspace(-1, 1, frames), min(1 + frames // 60, 12))
    weighted = terms.T * _taper(frames)
    return terms @ np.linalg.solve(weighted @ terms, weighted @ cents)


def _periodicity(curves: np.ndarray) -> tuple[float, float]:
    """The rate of the sinusoids that fit the (curves, frames) best, and the share of their variance near it."""
    frames = curves.shape[1]
    taper = _taper(frames)
    size = max(round(FRAME_RATE / STEP_HZ), 4 * frames)
    bins = np.arange(*np.rint(np.multiply(SEARCHED_HZ, size / FRAME_RATE)).astype(int))
    inner, overlap = fft.rfft(curves * taper, size)[:, bins], fft.rfft(taper, size)[2 * bins]
    # Least squares, since over a few cycles a plain spectrum's peak is pulled by its mirror image.
    fitted = 2 * (taper.sum() * np.abs(inner) ** 2 - (overlap * inner.conj() ** 2).real)
    explained = fitted.sum(0) / (taper.sum() ** 2 - np.abs(overlap) ** 2)
    best = int(explained[1:-1].argmax()) + 1
    below, top, above = explained[best - 1 : best + 2]
    shift = np.clip(0.5 * (below - above) / min(below - 2 * top + above, -1e-12), -1, 1)
    rate = (bins[best] + shift) * FRAME_RATE / size
    # In a long note the rate wanders, which widens the peak. The taper's own width is π²/8 bins.
    near = explained[np.abs(bins * FRAME_RATE / size - rate) < 0.75].sum() * frames / size * 8 / np.pi**2
    return float(rate), float(max(top, near) / (np.square(curves) @ taper + 1e-9).sum())


def _vibrating(swing: np.ndarray, rate: float) -> tuple[int, int]:
    """The first and one-past-last frame at which the swing has half its full size."""
    window = np.hanning(round(1.5 * FRAME_RATE / rate) | 1)[: len(swing)]
    turned = swing * np.exp(-2j * np.pi * rate * np.arange(len(swing)) / FRAME_RATE)
    size = np.abs(np.convolve(turned, window, "same")) / np.convolve(np.ones(len(swing)), window, "same")
    strong = np.flatnonzero(size >= 0.5 * np.sort(size)[int(0.8 * len(size))])
    return int(strong[0]), int(strong[-1]) + 1


def _bands(pitch_hz: float, rate: float, extent: float) -> tuple[np.ndarray, np.ndarray]:
    """Each partial's frequency, and how far its sidebands reach to either side."""
    centres = pitch_hz * np.arange(1, PARTIALS + 1)
    centres = centres[centres < max(HIGHEST_HZ - 400, pitch_hz + 1)]
    return centres, np.minimum(centres * 1.6 * max(extent, 8) / CENTS_A_RATIO + 2.5 * rate, pitch_hz / 2)


def _partial_curves(samples: np.ndarray, centres: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """(partials, frames) each partial's own swing, at unit variance.

    A hall shifts each partial's swing in time, so that they cancel in one pitch curve. Each still has the rate.
    """
    frames, fine = len(samples) // HOP, 8  # Steps a frame.
    padded = fft.next_fast_len(frames + 20)
    spectrum = fft.rfft(samples, padded * HOP)
    offsets = fft.fftfreq(padded * fine, 1 / (FRAME_RATE * fine))
    bins = np.rint((centres[:, None] + offsets) * padded / FRAME_RATE).astype(int).clip(0, len(spectrum) - 1)
    partials = fft.ifft(spectrum[bins] * (np.abs(offsets) < reaches[:, None]))
    turns = (partials[:, 1:] * partials[:, :-1].conj())[:, : frames * fine].reshape(len(centres), frames, fine).sum(2)
    curves = np.angle(turns * turns.sum(1, keepdims=True).conj()) * np.abs(turns) ** 0.5
    curves -= _drift(curves.T).T
    return curves / (curves.std(1, keepdims=True) + 1e-12)


def _sideband_extent(samples: np.ndarray, centres: np.ndarray, reaches: np.ndarray, drift: np.ndarray) -> float:
    """The extent in cents, from how wide the partials are. A room changes the phases of sidebands, not their span."""
    size = fft.next_fast_len(2 * len(samples), real=True)
    power = np.abs(fft.rfft(samples * np.hanning(len(samples)), size)) ** 2
    frequency = fft.rfftfreq(size, 1 / RATE)
    variances, limits = [], frequency.searchsorted(np.column_stack([centres - reaches, centres + reaches]))
    for centre, edges in zip(centres, limits, strict=True):
        share = power[slice(*edges)] / (power[slice(*edges)].sum() + 1e-20)
        offsets = frequency[slice(*edges)] - centre
        own = share @ offsets**2 - (share @ offsets) ** 2 - (RATE / len(samples)) ** 2 / 3  # Less the window's.
        variances.append(own * (CENTS_A_RATIO / centre) ** 2)
    weights = _taper(len(drift)) ** 4
    slow = np.average((drift - np.average(drift, weights=weights)) ** 2, weights=weights)
    return float(np.sqrt(2 * max(np.median(variances) - slow, 0)))


def measure_vibrato(midi: np.ndarray, samples: np.ndarray | None = None) -> Oscillation:
    """From one note's (frames,) pitch, and its 16 kHz samples if it has any, which make the result hold in a hall."""
    if not can_show_vibrato(len(midi)):
        return Oscillation()
    body = midi[EDGE_FRAMES[0] : -EDGE_FRAMES[1]]
    centre = np.median(body)
    cents = (100 * (body - centre)).clip(-WIDEST_CENTS, WIDEST_CENTS)
    drift = _drift(cents)
    swing = cents - drift
    if swing.std() < LEAST_EXTENT_CENTS / 4:
        return Oscillation(0)
    rate, regularity = _periodicity(swing[None])
    first, last = _vibrating(swing, rate)
    if last - first < SHORTEST_FRAMES:
        first, last = 0, len(swing)
    extent = _amplitude(swing[first:last])
    if samples is not None:
        samples = samples[EDGE_FRAMES[0] * HOP :][: len(body) * HOP]
        pitch = float(hz(centre + drift.mean() / 100))
        bands = _bands(pitch, SEARCHED_HZ[1], 1.3 * extent + np.ptp(drift) / 2)
        rate, regular = _periodicity(_partial_curves(samples, *bands))
        bands = _bands(pitch, rate, 1.3 * extent)
        spread = _sideband_extent(samples[first * HOP : last * HOP], *bands, drift[first:last])
        # Reflections narrow both estimates, and seldom both much.
        extent, regularity = max(spread, extent * min(regularity, 1) ** 0.5), max(regularity, regular)
    cycles = rate * (last - first) / FRAME_RATE
    steady = regularity >= LEAST_REGULARITY + 0.8 / cycles  # Over few cycles, any wobble fits some sinusoid.
    if not (steady and cycles >= FEWEST_CYCLES and RATES_HZ[0] < rate < RATES_HZ[1] and extent >= LEAST_EXTENT_CENTS):
        return Oscillation(0 if _amplitude(swing) < STILL_CENTS else np.nan)
    return Oscillation(1, rate, extent, (first + EDGE_FRAMES[0]) / FRAME_RATE if first else 0.0)
