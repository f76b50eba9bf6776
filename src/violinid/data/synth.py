"""A seeded synthesiser of bowed-string performances, with their true notes and pitch.

Players differ in vibrato, timing, intonation and bowing. Violins, rooms and pieces vary apart from them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from violinid.analysis.pitch import hz

RATE = 22_050
SCALE = (0, 2, 4, 5, 7, 9, 11)


@dataclass(frozen=True)
class Player:
    """A synthetic player's habits."""

    vibrato_hz: float = 6.0
    vibrato_cents: float = 20.0
    attack: float = 0.04  # Seconds.
    swell: float = 0.0  # dB from a note's start to its end.
    legato: float = 0.95  # The share of a beat that sounds.
    slide: float = 0.01  # Seconds to reach a new pitch.
    lilt: float = 0.0  # How much longer the first of each pair of notes is.
    sharpness: float = 0.0  # Cents on the leading notes.
    pressure: float = 1.2  # How fast the partials fall away; less is brighter.
    scratch: float = 0.01  # Bow noise.

    @classmethod
    def cast(cls, count: int, rng: np.random.Generator) -> list[Self]:
        """Players spread evenly over each trait, in an order of its own."""
        ranges = [
            (4.6, 7.6),
            (10, 45),
            (0.01, 0.16),
            (-14, 10),
            (0.68, 1),
            (0.005, 0.07),
            (-0.2, 0.2),
            (-18, 18),
            (0.8, 1.9),
            (0.003, 0.05),
        ]
        traits = [rng.permutation(np.linspace(low, high, count)) for low, high in ranges]
        return [cls(*values) for values in np.transpose(traits).tolist()]


@dataclass(frozen=True)
class Piece:
    """A pitch and a written length for each note."""

    pitches: np.ndarray  # MIDI.
    seconds: np.ndarray

    @classmethod
    def compose(cls, notes: int, rng: np.random.Generator, lowest: int = 57, beat: float = 0.45) -> Self:
        """A random melody in a major key, from the MIDI pitch ``lowest`` up, with ``beat`` seconds to a beat."""
        steps = rng.choice([-3, -2, -1, -1, 0, 1, 1, 2, 4], notes)
        degrees = 13 - np.abs((rng.integers(13) + steps.cumsum()) % 26 - 13)  # A walk that turns at its bounds.
        pitches = lowest + rng.integers(5) + 12 * (degrees // 7) + np.array(SCALE)[degrees % 7]
        return cls(pitches, beat * rng.choice([0.6, 1, 1, 1.5, 2], notes))


@dataclass(frozen=True)
class Performance:
    """Audio at RATE, with the truth about it."""

    samples: np.ndarray
    notes: np.ndarray  # (notes, 2) seconds.
    midi: np.ndarray  # At every sample.


def _body(violin: int, frequency: np.ndarray) -> np.ndarray:
    knots = np.geomspace(190, 11_000, 40)
    return 10 ** (np.interp(frequency, knots, np.random.default_rng([1, violin]).normal(0, 2.5, len(knots))) / 20)


def _room(room: int) -> np.ndarray:
    rng = np.random.default_rng([2, room])
    time = np.arange(RATE // 2) / RATE
    tail = rng.standard_normal(len(time)) * np.exp(-6.9 * time / rng.uniform(0.15, 0.5))
    return (time == 0) + tail / np.linalg.norm(tail) * rng.uniform(0.1, 0.25)


def perform(
    player: Player, piece: Piece, rng: np.random.Generator, violin: int = 0, room: int | None = None
) -> Performance:
    """The piece on the violin and in the room of those numbers; with no room, dry."""
    count = len(piece.pitches)
    beats = (
        piece.seconds
        * rng.uniform(0.92, 1.08)
        * (1 + player.lilt * (-1) ** np.arange(count))
        * rng.normal(1, 0.03, count)
    )
    onsets = 0.2 + np.r_[0, beats[:-1].cumsum()]
    lengths = beats * player.legato
    time = np.arange(round((onsets[-1] + beats[-1] + 0.3) * RATE)) / RATE
    note = (np.searchsorted(onsets, time, "right") - 1).clip(min=0)
    since = (time - onsets[note]).clip(min=0)

    leading = np.isin(piece.pitches % 12, (1, 4, 6, 11))
    centres = piece.pitches + (player.sharpness * leading + rng.normal(0, 3, count)) / 100
    slide = (np.r_[centres[0], centres[:-1]] - centres)[note] * (1 - since / player.slide).clip(min=0) ** 2
    cycles = player.vibrato_hz * rng.normal(1, 0.01, count)[note] * since + rng.random(count)[note]
    midi = centres[note] + slide + player.vibrato_cents / 100 * np.sin(2 * np.pi * cycles)

    bow = np.minimum(since / player.attack, 1) * ((lengths[note] - since) / 0.03).clip(0, 1)
    bow *= 10 ** ((player.swell * (since / lengths[note] - 0.5) + rng.normal(0, 1, count)[note]) / 20)
    frequency = hz(midi)
    phase = (2 * np.pi * (frequency.cumsum() / RATE % 1)).astype(np.float32)
    wave = player.scratch * rng.standard_normal(len(time), np.float32)
    for partial in range(1, 25):
        wave += (partial * frequency < 0.47 * RATE) * np.sin(partial * phase) / np.float32(partial**player.pressure)

    size = fft.next_fast_len(len(time) + RATE // 2, real=True)
    response = _body(violin, fft.rfftfreq(size, 1 / RATE)) * (1 if room is None else fft.rfft(_room(room), size))
    samples = fft.irfft(fft.rfft(wave * bow, size) * response, size)[: len(time)]
    samples = samples * rng.uniform(0.2, 0.6) / np.abs(samples).max() + rng.normal(0, 1e-4, len(time))
    return Performance(samples.astype(np.float32), np.column_stack([onsets, onsets + lengths]), midi)
