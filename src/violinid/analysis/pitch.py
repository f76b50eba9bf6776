"""The predominant melody over the violin's range, fine enough for vibrato."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from violinid.analysis.viterbi import best_path
from violinid.audio.dsp import chunks, power_spectra
from violinid.core.hardware import CPU

RATE = 16_000
HOP = 160
FRAME_RATE = RATE // HOP
WINDOW, FFT = 640, 1024  # 40 ms: longer windows flatten vibrato, shorter ones blur G3's partials.
BIN_HZ = RATE / FFT
CANDIDATES = np.arange(54.0, 106.01, 0.2)  # MIDI pitches; G3 to A7 with a semitone to spare.
PARTIALS = 12
HIGHEST_HZ = 7600.0
STEP_COST, JUMP_COST = 0.02, 0.6
VOICED_SALIENCE = 0.17
SILENCE_DB = -50.0  # A sine at about -94 dBFS.


@dataclass(frozen=True)
class PitchTrack:
    """One value every 10 ms."""

    midi: np.ndarray  # A guess even where unvoiced.
    voiced: np.ndarray
    salience: np.ndarray  # How well the spectrum fits that pitch, up to 1.
    level: np.ndarray  # dB, of everything from 150 Hz up.
    partials: np.ndarray  # (frames, PARTIALS) dB.
    valleys: np.ndarray  # (frames, PARTIALS) dB halfway below each partial. Both are NaN above 7.6 kHz.
    bass: np.ndarray  # dB below 150 Hz, where a violin has nothing.


def hz(midi: np.ndarray) -> np.ndarray:
    """The frequencies of MIDI pitches, with A at 440 Hz."""
    return 440.0 * 2 ** ((midi - 69) / 12)


def to_midi(frequency: np.ndarray) -> np.ndarray:
    """The MIDI pitches of frequencies in Hz."""
    return 69 + 12 * np.log2(frequency / 440.0)


@cache
def combs(device: torch.device) -> torch.Tensor:
    """(bins, candidates) templates: a lobe at each partial and a trough between, which deters octave errors."""
    frequency = np.arange(FFT // 2 + 1)[:, None] * BIN_HZ
    partial = frequency / hz(CANDIDATES)
    offset = np.abs(partial - partial.round()) * hz(CANDIDATES)
    spread = np.hypot(0.8 * RATE / WINDOW, 0.006 * frequency)
    lobes = np.exp(-0.5 * (offset / spread) ** 2) * (partial > 0.5)
    weight = (partial > 0.5) * (partial < 20.5) * (frequency < HIGHEST_HZ) / np.maximum(partial, 1) ** 0.4
    templates = weight * (lobes - (weight * lobes).sum(0) / weight.sum(0))
    return torch.from_numpy(templates / np.linalg.norm(templates, axis=0)).float().to(device)


@cache
def _envelope(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Matrices from bins to a few broad bands and back, whose product smooths a spectrum."""
    bins = np.arange(FFT // 2 + 1)[:, None]
    bands = np.maximum(1 - np.abs(bins - np.arange(0, FFT // 2 + 1, 32)) / 32, 0)
    return torch.from_numpy(bands / bands.sum(0)).float().to(device), torch.from_numpy(bands.T).float().to(device)


def whiten(power: torch.Tensor) -> torch.Tensor:
    """(frames, bins) spectra of unit length, less their broad shape, ready to be matched with ``combs``."""
    compressed = power.sqrt().sqrt_()
    to_bands, to_bins = _envelope(power.device)
    # Whitening lets the violin's upper partials count against louder, duller instruments.
    whitened = compressed.div_(torch.addmm(0.02 * compressed.mean(1, True) + 1e-6, compressed @ to_bands, to_bins))
    whitened[:, : round(150 / BIN_HZ)] = 0
    return functional.normalize(whitened, dim=1)


def peaks(power: np.ndarray, frequency: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequency and dB of the spectral peak nearest to each of (frames, n) frequencies."""
    rows = np.arange(len(power))[:, None] * power.shape[1]
    at = np.clip(np.rint(frequency / BIN_HZ).astype(int), 3, power.shape[1] - 4) + rows
    flat = power.ravel()
    for _ in range(2):
        here = flat[at]
        at = at + (flat[at + 1] > here) - (flat[at - 1] > here)
    below, top, above = (10 * np.log10(flat[at + step] + 1e-14) for step in (-1, 0, 1))
    shift = np.clip(0.5 * (below - above) / np.minimum(below - 2 * top + above, -1e-6), -1, 1)
    return (at - rows + shift) * BIN_HZ, top


def measure(power: np.ndarray, midi: np.ndarray, salience: np.ndarray) -> PitchTrack:
    """Sharpen a rough pitch on the peaks of its partials, and read their levels."""
    numbers = np.arange(1, PARTIALS + 1)
    expected = hz(midi)[:, None] * numbers
    found, partials = peaks(power, expected)
    between = np.minimum(np.rint(hz(midi)[:, None] * (numbers - 0.5) / BIN_HZ).astype(int), power.shape[1] - 1)
    valleys = 10 * np.log10(np.take_along_axis(power, between, 1) + 1e-14)
    audible = expected < HIGHEST_HZ
    deviation = 12 * np.log2(found / expected)
    weight = audible * 10 ** (partials / 20) * numbers
    correction = np.zeros((len(midi), 1))
    for tolerance in (0.3, 0.1):  # Peaks that disagree with the others belong to another instrument.
        trust = weight / (1 + ((deviation - correction) / tolerance) ** 4)
        correction = (trust * deviation).sum(1, keepdims=True) / (trust.sum(1, keepdims=True) + 1e-20)
    edge = round(150 / BIN_HZ)
    level = 10 * np.log10(power[:, edge:].sum(1) + 1e-14)
    bass = 10 * np.log10(power[:, 3:edge].sum(1) + 1e-14)
    voiced = (salience > VOICED_SALIENCE) & (level > SILENCE_DB)
    partials, valleys = np.where(audible, partials, np.nan), np.where(audible, valleys, np.nan)
    return PitchTrack(midi + correction[:, 0], voiced, salience, level, partials, valleys, bass)


def spectra(samples: np.ndarray, device: torch.device = CPU) -> torch.Tensor:
    """(frames, bins) power of 16 kHz audio, as the tracker needs it."""
    return power_spectra(samples, WINDOW, HOP, FFT, device)


def follow(power: torch.Tensor) -> PitchTrack:
    """Follow the most salient harmonic sound through ``spectra``."""
    fits = power.new_empty(len(power), len(CANDIDATES))
    for chunk, out in zip(chunks(power), chunks(fits), strict=True):
        torch.mm(whiten(chunk), combs(power.device), out=out)
    salience = fits.numpy(force=True)
    path = best_path(salience, STEP_COST, JUMP_COST)
    return measure(power.numpy(force=True), CANDIDATES[path], salience[np.arange(len(path)), path])


def track_pitch(samples: np.ndarray) -> PitchTrack:
    """Follow the most salient harmonic sound in 16 kHz audio."""
    return follow(spectra(samples))
