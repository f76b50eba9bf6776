"""Melodic lines cut from real pitch curves, and varied towards what etudes lack: slow notes, wide vibrato, height."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from violinid.analysis.pitch import FRAME_RATE
from violinid.analysis.segment import pitch_changes
from violinid.audio.composer import Note
from violinid.audio.dsp import runs


def drift(shape: int | tuple[int, ...], frames: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit spread that is smooth over about ``frames`` along its first axis."""
    smooth = gaussian_filter1d(rng.standard_normal(shape), frames, axis=0, mode="wrap")
    return smooth / smooth.std()


@dataclass(frozen=True)
class Line:
    """One voice, every 10 ms."""

    notes: np.ndarray  # (notes, 2) first and one-past-last frame.
    centres: np.ndarray  # (frames,) the whole MIDI pitch of the current or the last note.
    bends: np.ndarray  # (frames,) semitones from there.

    @classmethod
    def from_curve(cls, curve: np.ndarray, frames: int, stretch: float, rng: np.random.Generator) -> Self:
        """A random passage of ``curve`` (MIDI every 10 ms, NaN where unvoiced), ``stretch`` times as slow."""
        start = rng.choice(np.flatnonzero(np.isfinite(curve)))
        midi = curve[(start + np.arange(frames) / stretch).astype(int) % len(curve)]
        for first, last in runs(np.isnan(midi)):
            if last - first < rng.choice([6, 30, 30]) * stretch:
                midi[first:last] = midi[first - 1]
        notes, centres, bends = [], np.full(frames, np.round(midi[0])), np.zeros(frames)
        for begin, stop in runs(np.isfinite(midi)):
            for first, last in pairwise([begin, *(begin + at for at in pitch_changes(midi[begin:stop])), stop]):
                centres[first:] = np.round(np.median(midi[first:last]))
                bends[first:last] = (midi[first:last] - centres[first]).clip(-1.5, 1.5)
                notes.append((first, last))
        return cls(np.array(notes), centres, gaussian_filter1d(bends, 0.5 * stretch))

    @property
    def midi(self) -> np.ndarray:
        """(frames,) the sounding pitch."""
        return self.centres + self.bends

    @property
    def sounding(self) -> np.ndarray:
        """(frames,) whether a note is being played."""
        return np.searchsorted(self.notes.ravel(), np.arange(len(self.centres)), "right") % 2 == 1

    def each_note(self, values: np.ndarray) -> np.ndarray:
        """One value or row a note, held from its onset to the next."""
        return values[(np.searchsorted(self.notes[:, 0], np.arange(len(self.centres)), "right") - 1).clip(min=0)]

    @property
    def since_onset(self) -> np.ndarray:
        """(frames,) seconds since the last onset."""
        return (np.arange(len(self.centres)) - self.each_note(self.notes[:, 0])).clip(min=0) / FRAME_RATE

    def moved(self, low: int, high: int, middle: float) -> Self:
        """Transposed so that the median pitch is ``middle``, with notes outside the range folded in by octaves."""
        centres = self.centres + np.round(middle - np.median(self.centres))
        centres += 12 * (np.ceil((low - centres) / 12).clip(min=0) - np.ceil((centres - high) / 12).clip(min=0))
        return replace(self, centres=centres)

    def with_vibrato(self, semitones: float, rng: np.random.Generator) -> Self:
        """With a vibrato of about ``semitones`` each way, whose rate and width wander."""
        frames = len(self.centres)
        cycles = np.cumsum(rng.uniform(4.8, 7.3) * (1 + 0.05 * drift(frames, 20, rng))) / FRAME_RATE
        width = semitones * (1 + 0.3 * drift(frames, 30, rng)) * (self.since_onset / rng.uniform(0.02, 0.3)).clip(max=1)
        return replace(self, bends=self.bends + width * np.sin(2 * np.pi * cycles))

    def as_notes(self, rng: np.random.Generator) -> list[Note]:
        """The line's notes, at a force that wanders."""
        forces = (rng.uniform(0.4, 0.9) + 0.08 * drift(len(self.centres), 30, rng)).clip(0.2, 1)
        return [
            Note(first / FRAME_RATE, (last - first) / FRAME_RATE, int(self.centres[first]), forces[first])
            for first, last in self.notes
        ]
