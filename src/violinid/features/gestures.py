"""How each note is played, and how it is reached from the one before."""

from dataclasses import dataclass

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, PitchTrack
from violinid.analysis.section import Section
from violinid.analysis.segment import note_frames
from violinid.features.vibrato import Vibrato

AROUND_ONSET = np.array([-12, -8, -5, -3, -1, 1, 3, 5, 8, 12])  # Frames.
TONE_PARTIALS = 8
LEGATO_GAP = 0.15
ANY_VIBRATO = Vibrato(rate_hz=(3.0, 12.0), extent_cents=(4.0, 100.0))

# The columns of a note's description, in order.
GROUPS = {
    "pitch": 1,
    "log_duration": 1,
    "intonation": 1,
    "interval": 1,
    "gap": 1,
    "duration_ratio": 1,
    "level": 1,
    "level_step": 1,
    "attack": 1,
    "swell": 1,
    "vibrato": 5,
    "steadiness": 4,
    "pitch_transition": len(AROUND_ONSET),
    "level_transition": len(AROUND_ONSET),
    "clarity_transition": len(AROUND_ONSET),
    "brightness_transition": len(AROUND_ONSET),
    "tone": 2 + TONE_PARTIALS,
}
COLUMN = dict(zip(GROUPS, np.cumsum([0, *GROUPS.values()]).tolist(), strict=False))
WIDTH = sum(GROUPS.values())


def columns(*groups: str) -> np.ndarray:
    """The numbers of these groups' columns in a note's description."""
    return np.concatenate([COLUMN[group] + np.arange(GROUPS[group]) for group in groups])


FROM_SOUND = np.r_[
    columns("level", "level_step", "attack", "swell", "tone"),
    columns("level_transition", "clarity_transition", "brightness_transition"),
    columns("steadiness")[1:],
]


def tuning(pitches: np.ndarray, weights: np.ndarray) -> float:
    """How far the player's A lies from 440 Hz, in semitones."""
    return float(np.angle(np.sum(weights * np.exp(2j * np.pi * pitches))) / (2 * np.pi))


def _bodies(frames: np.ndarray, contours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each note and contour, the median over the note's middle, and the usual step between frames there."""
    middle = np.rint(frames[:, :1] + np.linspace(0.2, 0.8, 31) * (np.diff(frames) - 1)).astype(int)
    steps = np.abs(np.diff(contours, n=2, prepend=contours[:, :1], append=contours[:, -1:]))
    return np.median(contours[:, middle], axis=2), np.median(steps[:, middle], axis=2)


def describe_notes(track: PitchTrack, notes: np.ndarray) -> np.ndarray:
    """(notes, WIDTH). Contours are relative to the note's own body, which removes most of violin and room."""
    if not len(notes):
        return np.empty((0, WIDTH), np.float32)
    frames = note_frames(notes, len(track.midi))
    clarity = np.nanmean(track.partials - track.valleys, axis=1)
    brightness = np.nanmean(track.partials[:, 1:], axis=1) - track.level
    contours = np.stack([track.midi, track.level, clarity, brightness])
    bodies, steps = _bodies(frames, contours)
    pitch, level = bodies[:2]
    duration = np.diff(frames)[:, 0] / FRAME_RATE
    gap = np.r_[np.inf, notes[1:, 0] - notes[:-1, 1]].clip(0, 2 * LEGATO_GAP)
    follows = gap < LEGATO_GAP

    def change(values: np.ndarray) -> np.ndarray:
        return np.where(follows, np.diff(values, prepend=values[0]), 0)

    around = (frames[:, :1] + AROUND_ONSET).clip(0, len(track.midi) - 1)
    transitions = contours[:, around] - bodies[:, :, None]
    interval = change(pitch)
    # Before the onset, pitch counts from the previous note, so that a clean step is 0 throughout and a slide is not.
    transitions[0] += interval[:, None] * (AROUND_ONSET < 0)
    transitions[0] = (
        np.where(track.voiced[around], np.arcsinh(transitions[0].clip(-2, 2) * 10), 0)
        * np.where(interval < -0.5, -1, 1)[:, None]
    )
    early = (frames[:, :1] + np.arange(40)).clip(max=frames[:, 1:] - 1)
    attack = (track.level[early] >= level[:, None] - 3).argmax(1) / FRAME_RATE
    vibrato = ANY_VIBRATO.measure(track, notes)
    tuned = pitch - tuning(pitch, np.sqrt(duration))
    parts = [
        pitch,
        np.log(duration),
        100 * (tuned - tuned.round()),
        np.arcsinh(interval),
        gap,
        change(np.log(duration)),
        (level - np.median(level)).clip(-20, 20),
        change(level).clip(-15, 15),
        attack,
        np.diff(track.level[np.rint(frames[:, :1] + np.array([0.25, 0.75]) * (np.diff(frames) - 1)).astype(int)]),
        np.column_stack([~np.isnan(vibrato[:, 0]), vibrato]),
        np.log(steps.T + np.array([0.002, 0.02, 0.1, 0.05])),
        *transitions.clip(-30, 30),
        bodies[2:].T,
        _bodies(frames, (track.partials[:, :TONE_PARTIALS] - track.level[:, None]).T)[0].T,
    ]
    return np.column_stack(parts).astype(np.float32)


@dataclass(frozen=True)
class Gestures:
    """An extractor of every note's span and description. What only sound can show is NaN for a pitch curve."""

    bytes_a_second = 3_000
    reads_curves = True

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        described = describe_notes(section.pitch, section.notes)
        if section.take.curve_only:
            described[:, FROM_SOUND] = np.nan
        return {"notes": section.notes + section.offset, "gestures": described}
