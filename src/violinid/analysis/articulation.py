"""How a note begins: the rise of its level, and the slide of its pitch."""

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, RATE, PitchTrack

ENVELOPE_HOP = 32  # Samples: 2 ms.
ENVELOPE_STEPS = 9  # Of smoothing: three periods of the lowest note.
BEFORE_SECONDS, OPENING_SECONDS = 0.08, 0.3
SPEAKS_DB, SILENT_DB, LEAST_DIP_DB = 3.0, 20.0, 10.0  # Each under the level at which the note opens.
REACH_FRAMES = 40
ARRIVED = 0.2  # Semitones from a note's centre, beyond its vibrato.
SLOWEST_STEP, FASTEST_STEP = 0.02, 1.6  # Semitones a frame. Anything faster is a finger dropped or lifted.
SHORTEST_SLIDE_FRAMES, SMALLEST_SLIDE = 5, 0.5  # The tracker's window alone smears a clean step over four frames.


def attack_times(samples: np.ndarray, notes: np.ndarray) -> np.ndarray:
    """(notes,) seconds in which each of the (notes, 2) spans of 16 kHz audio rises to 3 dB under its opening level.

    The rise counts from 20 dB under that level, or from the dip before the note. It is NaN where the dip is under
    10 dB deep, as in a slur, or where the recording starts within it.
    """
    steps, rate = len(samples) // ENVELOPE_HOP, RATE / ENVELOPE_HOP
    if steps <= ENVELOPE_STEPS:
        return np.full(len(notes), np.nan)
    blocks = samples[: steps * ENVELOPE_HOP].reshape(steps, -1)
    power = np.convolve(np.einsum("ij,ij->i", blocks, blocks), np.hanning(ENVELOPE_STEPS + 2)[1:-1], "same")
    before, places = round(BEFORE_SECONDS * rate), np.arange(round((BEFORE_SECONDS + OPENING_SECONDS) * rate))
    at = np.rint(notes[:, :1] * rate).astype(int) + places - before
    level = 10 * np.log10(power + 1e-14)[at.clip(0, steps - 1)]
    own = (places >= before) & ((at < notes[:, 1:] * rate) | (places == before))
    ordered = np.sort(np.where(own, level, np.inf))
    level -= np.take_along_axis(ordered, (0.75 * own.sum(1, keepdims=True)).astype(int), 1)
    dip = np.where((at >= ENVELOPE_STEPS) & (places <= before + 0.04 * rate), level, np.inf).argmin(1)[:, None]
    spoken = (places > dip) & own & (level >= -SPEAKS_DB)
    end = spoken.argmax(1)[:, None]
    start = np.where((places < end) & ((level <= -SILENT_DB) | (places == dip)), places, 0).max(1)
    rises = spoken.any(1) & (np.take_along_axis(level, dip, 1)[:, 0] <= -LEAST_DIP_DB)
    return np.where(rises, (end[:, 0] - start) / rate, np.nan)


def slides(track: PitchTrack, frames: np.ndarray, pitches: np.ndarray, extents: np.ndarray) -> np.ndarray:
    """(notes, 2) the semitones, upwards positive, and the seconds of the glide into each note; NaN without one.

    ``frames`` are (notes, 2), ``pitches`` NaN for notes that hold none, and ``extents`` each vibrato's in semitones.
    """
    margin = (ARRIVED + np.nan_to_num(extents))[:, None]
    last = len(track.midi) - 1
    ahead = np.minimum(frames[:, :1] + np.arange(REACH_FRAMES), frames[:, 1:] - 1)
    near = np.abs(track.midi[ahead] - pitches[:, None]) <= margin
    back = frames[:, :1] + near.argmax(1)[:, None] - np.arange(REACH_FRAMES + 1)
    way = track.midi[back.clip(0, last)] - pitches[:, None]
    steps = np.diff(way) * np.sign(way[:, 2:3])
    # The vibrato of the note before is no part of the slide.
    held = np.maximum.accumulate(np.where(np.isnan(pitches), 0, np.arange(len(pitches))))
    previous = np.r_[0, held[:-1]]
    left = np.abs(way + (pitches - pitches[previous])[:, None]) <= margin[previous]
    left &= back < frames[previous, 1:] * (previous < np.arange(len(pitches)))[:, None]
    gliding = (steps > SLOWEST_STEP) & (steps < FASTEST_STEP) & track.voiced[back[:, 1:].clip(0, last)] & ~left[:, :-1]
    count = gliding.cumprod(1).sum(1)
    size = -np.take_along_axis(way, count[:, None], 1)[:, 0]
    found = near.any(1) & (count >= SHORTEST_SLIDE_FRAMES) & (np.abs(size) >= SMALLEST_SLIDE + margin[:, 0] - ARRIVED)
    return np.where(found[:, None], np.column_stack([size, count / FRAME_RATE]), np.nan)
