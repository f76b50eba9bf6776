"""Finding the same audio again after trimming, a change of level or lossy coding.

After Haitsma and Kalker (2002): 32 bits a frame, from how band energies change in frequency and time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from violinid.audio.dsp import mel_bank, power_spectra

RATE, WINDOW, HOP = 8_000, 1024, 160
LAG = 4  # Frames between those compared, so that a shift of half a hop flips few bits.
SPAN = 150  # Frames that must agree: 3 s, or all of a shorter take.
SHORTEST = 25
MOST_DIFFERENT = 0.25  # Share of bits. Two takes of one scale can come this close, so the waveform decides.
LEAST_COHERENCE = 0.28  # Separate takes reached 0.17 in our trials, and copies at the lowest bit rates 0.35.
COMMONEST = 8  # A code that occurs more often tells nothing.


def fingerprint(samples: np.ndarray) -> np.ndarray:
    """One uint32 a frame of 8 kHz audio; 0 in silence."""
    energy = power_spectra(samples, WINDOW, HOP) @ mel_bank(WINDOW, RATE, 33, "htk", 250, 3700)
    slopes = torch.diff(energy.clamp(min=float(energy.max()) * 1e-8 + 1e-20).log(), dim=1).numpy()
    bits = np.zeros(slopes.shape, bool)
    bits[LAG:] = slopes[LAG:] > slopes[:-LAG]
    return np.packbits(bits, axis=1).view(np.uint32)[:-1, 0]


class Match(NamedTuple):
    """Where two takes sound alike, in seconds from their starts."""

    difference: float
    first_at: float
    second_at: float
    seconds: float


def _closest(first: np.ndarray, second: np.ndarray, shift: int) -> Match | None:
    span = min(SPAN, len(first) - LAG, len(second) - LAG)
    skip_first, skip_second = max(shift, 0), max(-shift, 0)
    length = min(len(first) - skip_first, len(second) - skip_second)
    if not SHORTEST <= span <= length:
        return None
    first, second = first[skip_first:][:length], second[skip_second:][:length]
    sums = np.r_[0, np.where((first == 0) | (second == 0), 16, np.bitwise_count(first ^ second)).cumsum(dtype=int)]
    shares = (sums[span:] - sums[:-span]) / (32 * span)
    at = int(shares.argmin())
    return Match(shares[at], *(frames * HOP / RATE for frames in (at + skip_first, at + skip_second, span)))


def same_waveform(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two nearly aligned stretches agree in phase at most frequencies, as no two performances do."""
    size = max(len(first), len(second)) + WINDOW
    cross = (
        np.fft.rfft(first * np.hanning(len(first)), size) * np.fft.rfft(second * np.hanning(len(second)), size).conj()
    )
    return bool(np.abs(np.fft.irfft(cross / (np.abs(cross) + 1e-20), size)).max() > LEAST_COHERENCE)


def alike_pairs(prints: Sequence[np.ndarray]) -> dict[tuple[int, int], Match]:
    """The pairs that may share audio. Equal codes propose an alignment, and the bits around them judge it."""
    codes = np.concatenate([np.empty(0, np.uint32), *prints])
    owners = np.repeat(np.arange(len(prints)), [len(each) for each in prints])
    starts = np.r_[0, np.cumsum([len(each) for each in prints])]
    order = np.argsort(codes, kind="stable")
    order = order[codes[order] != 0]
    proposals = []
    for step in range(1, COMMONEST):
        before, after = order[:-step], order[step:]
        hit = (codes[before] == codes[after]) & (owners[before] != owners[after])
        before, after = before[hit], after[hit]
        shifts = before - starts[owners[before]] - after + starts[owners[after]]
        proposals.append(np.column_stack([owners[before], owners[after], shifts]))
    alignments, votes = np.unique(np.concatenate(proposals), axis=0, return_counts=True)
    pairs: dict[tuple[int, int], Match] = {}
    for first, second, shift in alignments[votes > 1].tolist():
        match = _closest(prints[first], prints[second], shift)
        if match and match.difference < MOST_DIFFERENT:
            pairs[first, second] = min(match, pairs.get((first, second), match))
    return pairs
