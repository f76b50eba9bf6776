"""The thesis's six timbre features, as librosa defines them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from violinid.analysis.section import Section
from violinid.audio.dsp import audio_functional, mel_bank, power_spectra

RATE, WINDOW, HOP = 44_100, 2048, 512
WIDTHS = {
    "SC": 1,
    "SB": 1,
    "SCT": 7,
    "MFCC": 13,
    "RMS": 1,
    "ZCR": 1,
}  # Contrast: under 200 Hz, then six octaves.
FREQUENCIES = np.fft.rfftfreq(WINDOW, 1 / RATE).astype(np.float32)
FEWEST_FRAMES = 3


def _decibels(power: np.ndarray) -> np.ndarray:
    decibels = 10 * np.log10(power.clip(min=1e-10))
    return decibels.clip(min=decibels.max() - 80)


@cache
def _mels() -> torch.Tensor:
    return mel_bank(WINDOW, RATE, 128, "slaney")


def mfcc(power: torch.Tensor, count: int) -> np.ndarray:
    """(frames, count) cepstral coefficients of (frames, bins) power spectra."""
    return (
        torch.from_numpy(_decibels((power @ _mels()).numpy())) @ audio_functional.create_dct(count, 128, "ortho")
    ).numpy()


def contrast(magnitude: np.ndarray) -> np.ndarray:
    """In each octave, the dB between the top and the bottom 2% of its bins."""
    edges = [0, *(200 * 2**octave for octave in range(6)), RATE]
    peaks, valleys = [], []
    for band in range(7):
        bins = np.flatnonzero((edges[band] <= FREQUENCIES) & (edges[band + 1] >= FREQUENCIES))
        first, last = max(bins[0] - 1, 0), bins[-1] + 1
        count = max(round(0.02 * (last - first)), 1)
        ordered = np.sort(magnitude[:, first : last - (band < 6)], axis=1)
        peaks.append(ordered[:, -count:].mean(1))
        valleys.append(ordered[:, :count].mean(1))
    return _decibels(np.column_stack(peaks)) - _decibels(np.column_stack(valleys))


def _frame_sums(values: np.ndarray, frames: int) -> np.ndarray:
    """Sums over centred frames, built from those of their hops."""
    hops = np.pad(values, (WINDOW // 2, WINDOW))[: (frames + 3) * HOP].reshape(-1, HOP).sum(1, dtype=np.float64)
    return np.convolve(hops, np.ones(WINDOW // HOP), "valid")


def timbre_frames(samples: np.ndarray) -> np.ndarray:
    """(frames, 24) features of 44.1 kHz audio, in the order of WIDTHS."""
    power = power_spectra(samples, WINDOW, HOP)
    magnitude = power.sqrt().numpy()
    total, first, second = (magnitude @ (FREQUENCIES[:, None] ** np.arange(3, dtype=np.float32))).astype(float).T
    centroid = first / total.clip(min=1e-20)
    bandwidth = np.sqrt((second / total.clip(min=1e-20) - centroid**2).clip(min=0))
    rms = np.sqrt(_frame_sums(samples**2, len(power)) / WINDOW)
    crossings = _frame_sums(np.diff(samples < -1e-10, prepend=samples[0] < -1e-10), len(power)) / WINDOW
    return np.column_stack([centroid, bandwidth, contrast(magnitude), mfcc(power, 13), rms, crossings])


@dataclass(frozen=True)
class Timbre:
    """An extractor of the frames of every note, each dimension z-scored within its note."""

    bytes_a_second = 9_000

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        frames = timbre_frames(section.at(RATE))
        values, times = [frames[:0]], [np.empty(0)]
        for onset, end in section.notes:
            note = frames[round(onset * RATE / HOP) : round(end * RATE / HOP)]
            if len(note) >= FEWEST_FRAMES:
                values.append((note - note.mean(0)) / (note.std(0) + 1e-9))
                times.append(np.full(len(note), onset + section.offset))
        return {"timbre": np.concatenate(values).astype(np.float32), "timbre_times": np.concatenate(times)}
