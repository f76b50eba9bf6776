"""Random tonal accompaniments, as notes: a chord progression, played in a few textures at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])
TEXTURES = ("held", "repeated", "broken", "melody", "bass")


class Note(NamedTuple):
    """``onset`` and ``seconds`` are in seconds, ``pitch`` is MIDI, and ``force`` runs from 0 to 1."""

    onset: float
    seconds: float
    pitch: int
    force: float


class Harmony(NamedTuple):
    """The length of a bar in seconds, the key's pitch classes, and those of each bar's chord, root first."""

    bar: float
    scale: np.ndarray
    chords: list[np.ndarray]


def harmonise(seconds: float, rng: np.random.Generator, melody: list[Note] | None = None) -> Harmony:
    """A progression in a random key or, given a ``melody``, one whose key and chords hold its notes."""
    bar = float(np.exp(rng.uniform(np.log(0.5), np.log(2.4))))
    weights = np.zeros((int(seconds / bar) + 1, 12))
    for note in melody or ():
        weights[int(note.onset / bar), note.pitch % 12] += note.seconds
    scales = (np.arange(12)[:, None] + MAJOR) % 12
    scale = scales[np.argmax(weights.sum(0)[scales].sum(1) + 0.01 * rng.random(12))]
    sevenths = scale[(np.arange(7)[:, None] + np.array([0, 2, 4, 6])) % 7]
    degrees = (weights[:, sevenths[:, :3]].sum(2) + 0.3 * bar * rng.random((len(weights), 7))).argmax(1)
    return Harmony(bar, scale, [sevenths[degree, : rng.choice([3, 3, 4])] for degree in degrees])


def _within(classes: np.ndarray, low: int, high: int) -> np.ndarray:
    return low + np.flatnonzero(np.isin(np.arange(low, high + 1) % 12, classes))


def _steps(
    harmony: Harmony, texture: str, low: int, high: int, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The pitches of each of a bar's ``count`` steps, bar after bar."""
    place, figure, octaves = rng.integers(100), rng.integers(8, size=count), rng.random() < 0.3
    for chord in harmony.chords:
        tones = _within(chord, low, high)
        voicing = rng.choice(tones, min(int(rng.integers(2, 5)), len(tones)), replace=False)
        for step in range(count):
            if texture == "melody":
                place += rng.choice([-3, -2, -1, -1, -1, 0, 1, 1, 1, 2, 3])
                scale = _within(harmony.scale, low, high)
                pitches = scale[[abs(place % (2 * len(scale) - 2) - len(scale) + 1)]]
            elif texture == "broken":
                pitches = tones[[figure[step] % len(tones)]]
            else:
                pitches = _within(chord[[2 * (step % 2)]], low, high)[:1] if texture == "bass" else voicing
            yield np.r_[pitches, pitches + 12] if octaves and len(pitches) == 1 else pitches


def part(harmony: Harmony, texture: str, low: int, high: int, rng: np.random.Generator) -> list[Note]:
    """One player's notes in one of TEXTURES, from ``low`` to ``high``, which lie an octave or more apart."""
    counts = {"held": [1], "repeated": [2, 3, 4], "bass": [1, 2, 4]}.get(texture, [2, 3, 4, 6, 8, 12])
    count = int(rng.choice([each for each in counts if harmony.bar / each > 0.09]))
    step, legato, pedal = harmony.bar / count, rng.choice([0.4, 0.8, 1.0, 1.05]), rng.random() < 0.35
    force, notes = rng.uniform(0.3, 0.9), []
    for number, pitches in enumerate(_steps(harmony, texture, low, high, count, rng)):
        force = float(np.clip(force + rng.normal(0, 0.04), 0.2, 0.95))
        length = step * (count - number % count if pedal and texture != "melody" else legato)
        if rng.random() > 0.1:
            notes += [
                Note(number * step + abs(rng.normal(0, 0.012)), length, int(pitch), force * rng.uniform(0.8, 1.05))
                for pitch in pitches
            ]
    return notes


def piano_part(harmony: Harmony, rng: np.random.Generator) -> list[Note]:
    """Two hands, and sometimes an inner voice."""
    left, right = int(rng.integers(31, 50)), int(rng.integers(53, 72))
    notes = part(harmony, str(rng.choice(["bass", "broken", "held", "repeated"])), left, left + 19, rng)
    notes += part(harmony, str(rng.choice(["melody", "melody", "broken", "held", "repeated"])), right, right + 19, rng)
    return notes + (part(harmony, str(rng.choice(TEXTURES[:3])), 50, 70, rng) if rng.random() < 0.4 else [])
