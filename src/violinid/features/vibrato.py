"""The thesis's four vibrato features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, PitchTrack
from violinid.analysis.section import Section
from violinid.analysis.segment import note_frames
from violinid.core.errors import ViolinidError

FEATURES = ("AE", "AR", "SE", "SR")
FEWEST_HALF_CYCLES = 3
FILTER_ORDER = 4


def _low_pass(contour: np.ndarray, cutoff_hz: float) -> np.ndarray:
    """A Butterworth filter run forwards and backwards, which is its squared magnitude and no phase."""
    size = len(contour) + FRAME_RATE
    warped = np.tan(np.pi * np.fft.rfftfreq(size).clip(max=0.499)) / np.tan(np.pi * cutoff_hz / FRAME_RATE)
    return np.fft.irfft(np.fft.rfft(contour, size) / (1 + warped ** (2 * FILTER_ORDER)), size)[: len(contour)]


@dataclass(frozen=True)
class Vibrato:
    """An extractor of AE, AR, SE and SR for each note with vibrato. Extent is half of peak to trough."""

    cutoff_hz: float = 15.0
    rate_hz: Sequence[float] = (2.0, 15.0)
    extent_cents: Sequence[float] = (9.0, 50.0)
    bytes_a_second = 100
    reads_curves = True

    def __post_init__(self) -> None:
        if not 0 < self.cutoff_hz < FRAME_RATE / 2:
            raise ViolinidError(f"model.vibrato.cutoff_hz must lie between 0 and {FRAME_RATE // 2}.")

    def measure(self, track: PitchTrack, notes: np.ndarray) -> np.ndarray:
        """(notes, 4) in cents and Hz; NaN for a note without vibrato."""
        cents, owner = np.zeros(len(track.midi)), np.full(len(track.midi), -1)
        for number, (first, last) in enumerate(note_frames(notes, len(cents))):
            frames = first + np.flatnonzero(track.voiced[first:last])
            if len(frames):
                midi = track.midi[frames]
                cents[first:last] = np.interp(
                    np.arange(first, last), frames, 100 * (midi - np.median(midi)).clip(-1.5, 1.5)
                )
                owner[first + 2 : max(last - 2, 0)] = number  # Turns at the very edge belong to the transition.
        cents = _low_pass(cents, self.cutoff_hz)
        slope = np.diff(cents)
        turns = np.flatnonzero(slope[:-1] * slope[1:] < 0) + 1
        shift = 0.5 * (slope[turns - 1] + slope[turns]) / (slope[turns - 1] - slope[turns])
        peaks = cents[turns] + 0.25 * (slope[turns - 1] + slope[turns]) * shift
        extent, rate = np.abs(np.diff(peaks)) / 2, FRAME_RATE / (2 * np.diff(turns + shift).clip(min=1e-3))
        note = owner[turns[1:]]
        valid = (note >= 0) & (note == owner[turns[:-1]])
        valid &= (extent >= self.extent_cents[0]) & (extent <= self.extent_cents[1])
        valid &= (rate >= self.rate_hz[0]) & (rate <= self.rate_hz[1])
        counts = np.bincount(note[valid], minlength=len(notes)).astype(float)
        counts[counts < FEWEST_HALF_CYCLES] = np.nan
        moments = [
            np.bincount(note[valid], each[valid] ** power, len(notes)) / counts
            for power in (1, 2)
            for each in (extent, rate)
        ]
        means, squares = np.column_stack(moments[:2]), np.column_stack(moments[2:])
        return np.hstack([means, np.sqrt((squares - means**2).clip(min=0))])

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        values = self.measure(section.pitch, section.notes)
        found = ~np.isnan(values[:, 0])
        return {"vibrato": values[found], "vibrato_times": section.notes[found, 0] + section.offset}
