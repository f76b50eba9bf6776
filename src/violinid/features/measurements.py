"""What is measured of each note for people to read. No method learns from it."""

from dataclasses import dataclass

import numpy as np

from violinid.analysis.articulation import attack_times, slides
from violinid.analysis.curves import DROPOUT_FRAMES, bridged
from violinid.analysis.oscillation import can_show_vibrato, measure_vibrato
from violinid.analysis.pitch import FRAME_RATE, HOP, RATE, PitchTrack
from violinid.analysis.section import Section
from violinid.analysis.segment import note_frames

# The columns of "measurements". Pitch is in MIDI numbers with the tuning left in, and level is as recorded.
MEASURED = (
    "onset_s", "offset_s", "pitch", "held_pitch", "has_vibrato", "vibrato_rate_hz", "vibrato_extent_cents",
    "vibrato_delay_s", "slide_cents", "slide_ms", "attack_ms", "level_db", "swell_db", "peak_percent",
)  # fmt: skip
LEAST_VOICED = 0.8
STEADY_SEMITONES = 0.4  # Between the quartiles of a note without vibrato. More is a glide, or two notes.
SHORTEST_HELD_FRAMES = 8
SHAPED_SECONDS = 0.3  # A shorter note is all attack and release.


def _along(frames: np.ndarray, first: float, last: float) -> np.ndarray:
    """(notes, 41) frames spread evenly between two shares of each note."""
    return np.rint(frames[:, :1] + np.linspace(first, last, 41) * (np.diff(frames) - 1)).astype(int)


def _vibratos(track: PitchTrack, frames: np.ndarray, samples: np.ndarray | None) -> np.ndarray:
    """(notes, 4) whether each has vibrato, with its rate, extent and delay."""
    found = np.full((len(frames), 4), np.nan)
    for number in np.flatnonzero(can_show_vibrato(np.diff(frames)[:, 0])):
        first, last = frames[number]
        voiced = first + np.flatnonzero(track.voiced[first:last])
        if len(voiced) >= LEAST_VOICED * (last - first):
            midi = np.interp(np.arange(first, last), voiced, track.midi[voiced])
            found[number] = measure_vibrato(midi, None if samples is None else samples[first * HOP : last * HOP])
    return found


def _levels(track: PitchTrack, frames: np.ndarray) -> np.ndarray:
    """(notes, 3) the level, its change from the first half to the second, and where it peaks in percent."""
    body, whole = track.level[_along(frames, 0.15, 0.85)], track.level[_along(frames, 0, 1)]
    swell = np.median(body[:, 21:], axis=1) - np.median(body[:, :20], axis=1)
    places = np.linspace(0, 100, whole.shape[1])
    smoothing = np.exp(-0.5 * ((places[:, None] - places) / 8) ** 2)  # Vibrato ripples the level.
    peak = whole @ smoothing / smoothing.sum(0)
    shaped = np.diff(frames) >= SHAPED_SECONDS * FRAME_RATE
    return np.column_stack([np.median(body, axis=1), np.where(shaped, np.c_[swell, places[peak.argmax(1)]], np.nan)])


def measure_notes(track: PitchTrack, notes: np.ndarray, samples: np.ndarray | None) -> np.ndarray:
    """(notes, MEASURED) for (notes, 2) seconds of 16 kHz ``samples``, or of a curve alone. NaN is not measurable."""
    if not len(notes):
        return np.empty((0, len(MEASURED)))
    frames = note_frames(notes, len(track.midi))
    middle = _along(frames, 0.2, 0.8)
    low, pitch, high = np.percentile(track.midi[middle], [25, 50, 75], axis=1)
    vibrato = _vibratos(track, frames, samples)
    # Over a cycle and a half, a median leans to the side with the odd half cycle. A tapered mean does not.
    swings = (track.midi[_along(frames, 0.1, 0.9)] - pitch[:, None]).clip(-1, 1)
    pitch += np.where(vibrato[:, 0] == 1, np.average(swings, 1, np.hanning(swings.shape[1])), 0)
    voiced = track.voiced[middle].mean(1)
    held = (voiced >= LEAST_VOICED) & (np.diff(frames)[:, 0] >= SHORTEST_HELD_FRAMES)
    held_pitch = np.where(held & ((high - low < STEADY_SEMITONES) | (vibrato[:, 0] == 1)), pitch, np.nan)
    slide = slides(track, frames, held_pitch, vibrato[:, 2] / 100) * [100, 1000]
    sound = np.full((len(notes), 4), np.nan)
    if samples is not None:
        sound = np.column_stack([1000 * attack_times(samples, notes), _levels(track, frames)])
    return np.column_stack([notes, np.where(voiced > 0, pitch, np.nan), held_pitch, vibrato, slide, sound])


@dataclass(frozen=True)
class Measurements:
    """An extractor of ``measure_notes``, in the file's time."""

    bytes_a_second = 600
    reads_curves = True

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        samples = None if section.take.curve_only else np.pad(section.at(RATE), (0, 2 * HOP))
        measured = measure_notes(section.pitch, section.notes, samples)
        measured[:, :2] += section.offset
        return {"measurements": measured}


@dataclass(frozen=True)
class Curves:
    """An extractor of the MIDI pitch (NaN where unvoiced) and the level in dB every 10 ms, and of the top sample."""

    bytes_a_second = 8 * FRAME_RATE
    reads_curves = True

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        track, frames = section.pitch, round(section.seconds * FRAME_RATE)
        midi = bridged(np.where(track.voiced, track.midi, np.nan), DROPOUT_FRAMES / 2)
        curves = {"pitch_curve": midi[:frames].astype(np.float32)}
        if not section.take.curve_only:
            curves["level_curve"] = track.level[:frames].astype(np.float32)
            curves["peak"] = np.abs(section.recorded).max(keepdims=True)
        return curves
