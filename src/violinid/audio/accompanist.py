"""A synthetic piano and string orchestra that play random tonal music. They need no soundfont."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import fft

from violinid.audio import composer, decode
from violinid.audio.acoustics import coloured, rms

RATE = 16_000
NOTE_SECONDS = 3
PIANO_SHARE = 0.7
PASSAGE_SECONDS = 6  # Then the key and the texture change.
DESKS = (("bass", 30, 48), ("held", 48, 70), ("repeated", 55, 77), ("melody", 58, 84))


def _hertz(midi: int) -> float:
    return 440 * 2 ** ((midi - 69) / 12)


@cache
def _piano_note(midi: int) -> np.ndarray:
    """Stretched partials that beat and die away, the high ones first, after the hammer's knock."""
    rng, time = np.random.default_rng(midi), np.arange(NOTE_SECONDS * RATE, dtype=np.float32) / RATE
    wave = 0.1 * np.convolve(rng.standard_normal(len(time)), np.hanning(16) / 4, "same") * np.exp(-time / 0.03)
    for number in range(1, 21):
        frequency = number * _hertz(midi) * (1 + 3e-4 * 2 ** ((midi - 60) / 9) * number**2) ** 0.5
        if frequency < 0.45 * RATE:
            decay = np.exp(-time * (0.5 + frequency / 700)) * (1 + 0.3 * np.cos(time * rng.uniform(1, 9)))
            weight = rng.lognormal(0, 0.4) / number**0.8 / (1 + (frequency / 1500) ** 2)
            wave += weight * decay * np.sin(2 * np.pi * frequency * time + rng.uniform(0, 2 * np.pi))
    return wave.astype(np.float32)


@cache
def _strings_note(midi: int) -> np.ndarray:
    """A section's many pitches and vibratos make each partial a narrow band of noise."""
    frequency = fft.rfftfreq(NOTE_SECONDS * RATE, 1 / RATE)
    number = np.rint(frequency / _hertz(midi)).clip(min=1)
    bands = np.exp(-0.5 * ((frequency / (number * _hertz(midi)) - 1) / 0.005) ** 2) + 0.01
    phases = np.exp(2j * np.pi * np.random.default_rng(midi).random(len(frequency)))
    wave = fft.irfft(bands / number**1.5 / (1 + (frequency / 3000) ** 2) * phases)
    return (wave / rms(wave) * np.minimum(np.arange(len(wave)) / (0.08 * RATE), 1)).astype(np.float32)


def _played(notes: list[composer.Note], instrument: Callable[[int], np.ndarray]) -> np.ndarray:
    wave = np.zeros((PASSAGE_SECONDS + NOTE_SECONDS) * RATE, np.float32)
    release = np.exp(-np.arange(RATE // 3, dtype=np.float32) / (0.06 * RATE))
    for note in notes:
        if note.onset < PASSAGE_SECONDS:
            sound = instrument(note.pitch)[: round(note.seconds * RATE) + len(release)] * np.float32(note.force**2)
            sound[-len(release) :] *= release
            wave[round(note.onset * RATE) :][: len(sound)] += sound
    return wave / np.float32(rms(wave))


def accompany(count: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """``count`` samples of piano or of strings, at no set level."""
    passages, is_piano = count // (PASSAGE_SECONDS * rate) + 1, rng.random() < PIANO_SHARE
    wave = np.zeros((passages * PASSAGE_SECONDS + NOTE_SECONDS) * RATE, np.float32)
    for number in range(passages):
        harmony = composer.harmonise(PASSAGE_SECONDS, rng)
        if is_piano:
            passage = _played(composer.piano_part(harmony, rng), _piano_note)
        else:
            passage = _played([note for desk in DESKS for note in composer.part(harmony, *desk, rng)], _strings_note)
        wave[number * PASSAGE_SECONDS * RATE :][: len(passage)] += passage * rng.uniform(0.6, 1.4)
    return decode.resample(coloured(wave, RATE, rng, 2, rng.uniform(0, 3)), RATE, rate)[:count]
