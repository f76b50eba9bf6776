"""From a pitch track to notes."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from violinid.analysis.pitch import FRAME_RATE, PitchTrack
from violinid.analysis.viterbi import best_path
from violinid.audio.dsp import inside, runs

CENTRES = np.arange(53.0, 107.01, 0.25, dtype=np.float32)  # Finer than semitones, so that any tuning fits.
CHANGE_COST = 2.6  # In frames of plain misfit. Vibrato never saves this much; a slurred semitone soon does.
SHORTEST_FRAMES = 5
DIP_DB = 6.0
DIP_REACH = 12  # Frames on each side within which the level must recover.
SHORTEST_REPEAT = 12
TAIL_DB = 25.0
TAIL_FRAMES, TAIL_FALL_DB = 150, 8.0
SLOWEST_DECAY = 9.0  # dB a second. Even a cathedral dies away faster.


def pitch_changes(midi: np.ndarray) -> list[int]:
    """Where a stepwise fit to the pitch steps. It finds slurred notes, which have no attack."""
    fit = (0.6 - 2 * np.abs(midi[:, None].astype(np.float32) - CENTRES)).clip(-1, 0)
    path = best_path(fit, CHANGE_COST, CHANGE_COST)
    edges = [0, *(np.flatnonzero(np.diff(path)) + 1), len(midi)]
    changes: list[int] = []
    before = np.nan
    for first, last in pairwise(edges):
        centre = np.median(midi[first:last])
        interval = abs(centre - before)
        octave_slip = abs(interval - 12) < 0.4 and last - first < 8
        if last - first >= SHORTEST_FRAMES and not octave_slip:
            if interval > 0.6:
                changes.append(first)
            before = centre
    return changes


def _dips(level: np.ndarray) -> np.ndarray:
    """How far the level at each frame lies under the peaks on both sides; 0 except at local minima."""
    windows = sliding_window_view(np.pad(level, DIP_REACH, mode="edge"), 2 * DIP_REACH + 1)
    depth = np.minimum(windows[:, :DIP_REACH].max(1), windows[:, DIP_REACH + 1 :].max(1)) - level
    return np.where(level == windows.min(1), depth, 0)


def _rebowings(dips: np.ndarray) -> list[int]:
    """Within one pitch, the dips where the bow starts the note again."""
    inner = dips[SHORTEST_REPEAT:-SHORTEST_REPEAT]
    # Vibrato swings the level too, but again and again by a similar depth.
    usual = np.median(inner[inner > 0]) if np.count_nonzero(inner) >= 3 else 0.0
    return list(np.flatnonzero(inner > min(DIP_DB + usual, 2 * DIP_DB)) + SHORTEST_REPEAT)


def _is_tail(track: PitchTrack, first: int, last: int) -> bool:
    """Whether these frames are an earlier note ringing on: its pitch again, within a slow and unbroken decay."""
    before, own = track.level[max(first - TAIL_FRAMES, 0) : first + 1], track.level[first:last].max()
    after = track.level[last - 1 : last + TAIL_FRAMES // 2]
    seconds = (len(before) - before.argmax() + last - first) / FRAME_RATE
    earlier = track.midi[max(first - 2 * TAIL_FRAMES, 0) : first]
    return bool(
        own < before.max() - TAIL_FALL_DB
        and own < np.percentile(before[-25:], 90) + 1  # A bow would make the level rise.
        and after.max() < own - 1
        and after[0] < before.max() - SLOWEST_DECAY * seconds
        and after[-1] < before.max() - 2 * TAIL_FALL_DB
        and (np.abs(earlier - np.median(track.midi[first:last])) < 0.5).sum() >= SHORTEST_FRAMES
    )


def find_notes(track: PitchTrack, kept: np.ndarray) -> np.ndarray:
    """(notes, 2) onsets and ends in seconds, within the kept spans."""
    sounding = track.voiced & inside(np.arange(len(track.midi)) / FRAME_RATE, kept)
    for first, last in runs(~sounding):
        if last - first <= 2 and first > 0 and last < len(sounding):
            sounding[first:last] = True
    # Averaged in dB, the partials show a change of bow that their sum hides.
    dips = _dips((track.level + np.nanmean(track.partials[:, :8], axis=1)) / 2)
    notes: list[tuple[int, int]] = []
    for begin, stop in runs(sounding):
        edges = [begin, *(begin + change for change in pitch_changes(track.midi[begin:stop])), stop]
        for first, last in pairwise(edges):
            bows = [first, *(first + dip for dip in _rebowings(dips[first:last])), last]
            notes += pairwise(bows)
    spans = []
    for first, last in notes:
        level = track.level[first:last]
        audible = np.flatnonzero(level > level.max() - TAIL_DB)
        is_echo = level.max() < track.level[max(first - 50, 0) : last + 50].max() - TAIL_DB
        if len(audible) >= SHORTEST_FRAMES and not is_echo and not _is_tail(track, first, last):
            spans.append((first + audible[0], first + audible[-1] + 1))
    return np.reshape(spans, (-1, 2)) / FRAME_RATE


def notes_from_annotation(marks: np.ndarray, track: PitchTrack, seconds: float) -> np.ndarray:
    """The marked notes that start in this audio. An instant's note runs to the next, or until the sound stops."""
    marks = marks[np.unique(marks[:, 0], return_index=True)[1]]  # A chord's notes share an onset.
    ends = np.where(np.isnan(marks[:, 1]), np.r_[marks[1:, 0], np.inf], marks[:, 1])
    here = (marks[:, 0] >= 0) & (marks[:, 0] < seconds)
    notes = np.column_stack([marks[:, 0], np.minimum(ends, seconds)])[here]
    pauses = runs(~track.voiced) / FRAME_RATE
    pauses = np.r_[pauses[pauses[:, 1] - pauses[:, 0] >= 0.3, 0], np.inf]
    next_pause = pauses[np.searchsorted(pauses, notes[:, 0], side="right")]
    notes[:, 1] = np.where(np.isnan(marks[here, 1]), np.minimum(notes[:, 1], next_pause), notes[:, 1])
    return notes


def note_frames(notes: np.ndarray, frames: int) -> np.ndarray:
    """(notes, 2) first and one-past-last frame of each note; at least one frame each."""
    first = np.minimum(np.rint(notes[:, 0] * FRAME_RATE).astype(int), frames - 1)
    return np.column_stack([first, np.clip(np.rint(notes[:, 1] * FRAME_RATE).astype(int), first + 1, frames)])
