"""Finding the passages that two performances share, from their notes alone."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

RUN = 4  # Runs of this many pitches pick the performances that are worth aligning.
DIGITS = 256 ** np.arange(RUN)
RIGHT_NOTE, WRONG_NOTE, LOST_NOTE = 5, -4, -3  # What each earns.
SHORTEST_PASSAGE, LONG_ENOUGH = 6, 24  # In right notes. Any two pieces share a bar of scale.
NOTES_AT_ONCE = 2_500
# In pairs of notes compared, which is what a search costs.
MOST_WORK, MOST_IN_VAIN = 30_000_000, 2_000_000
MOST_MATCHES = 64
SAME_MUSIC = 0.5  # Of a take's notes.
COPY_SECONDS, COPY_SEMITONES = 0.015, 0.015  # Nobody plays a passage twice so much alike.


class Melody:
    """A performance's notes: (notes,) onsets in seconds, and (notes,) MIDI pitches with the tuning left in."""

    def __init__(self, onsets: np.ndarray, pitches: np.ndarray) -> None:
        self.onsets, self.pitches = np.asarray(onsets, np.float32), np.asarray(pitches, np.float32)
        self.key = hashlib.sha256(self.onsets.tobytes() + self.pitches.tobytes()).digest()

    def __len__(self) -> int:
        return len(self.onsets)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Melody) and self.key == other.key

    @cached_property
    def semitones(self) -> np.ndarray:
        """(notes,) whole MIDI pitches, in the performance's own tuning."""
        tuning = np.angle(np.exp(2j * np.pi * self.pitches).sum()) / (2 * np.pi)
        return np.rint(self.pitches - tuning).astype(np.int64)

    @cached_property
    def runs(self) -> np.ndarray:
        """A number for each distinct run of pitches. Repeats count once, since trackers split and join them."""
        changes = self.semitones[np.diff(self.semitones, prepend=-1) != 0]
        if len(changes) < RUN:
            return np.empty(0, np.int64)
        return np.unique(sliding_window_view(changes, RUN) @ DIGITS)


@numba.njit(nogil=True, cache=True)
def _partners(own: np.ndarray, other: np.ndarray, opening: int) -> np.ndarray:
    """For each own note its place in the other, or -1: local alignments that each cost ``opening`` to begin.

    A passage may begin anywhere in the other, so cuts, repeats and excerpts all match.
    """
    rows, columns = len(own), len(other)
    moves = np.zeros((rows, columns), np.int8)  # 0 goes on, 1 skips an own note, 2 skips the other's, 3 begins.
    ended = np.full(rows, -1)
    above, here = np.full(columns, -(2**30), np.int32), np.full(columns, -(2**30), np.int32)
    outside = 0
    for row in range(rows):
        fresh, pitch, move = outside - opening, own[row], moves[row]
        diagonal = left = top = -(2**30)
        for column in range(columns):
            onward = max(fresh, diagonal) + (RIGHT_NOTE if pitch == other[column] else WRONG_NOTE)
            step = 3 if fresh > diagonal else 0
            diagonal = above[column]
            step = 1 if diagonal + LOST_NOTE > onward else step
            onward = max(onward, diagonal + LOST_NOTE)
            move[column] = 2 if left + LOST_NOTE > onward else step
            left = here[column] = max(onward, left + LOST_NOTE)
            top = max(top, left)
        if top > outside:
            outside, ended[row] = top, np.argmax(here)
        above, here = here, above
    partners = np.full(rows, -1, np.int32)
    row, column = rows - 1, -1
    while row >= 0:
        if column < 0:
            column = ended[row]
        if column < 0:
            row -= 1
            continue
        last = moves[row, column]
        if last != 2:
            partners[row] = column
            row -= 1
        column = -1 if last == 3 else column - (last != 1)
    return partners


@dataclass(frozen=True)
class Match:
    """The passages of one performance that another also plays."""

    own: np.ndarray  # The numbers of the notes in those passages…
    other: np.ndarray  # …and where each lies in the other performance.
    is_copy: bool  # Whether the other is this very performance, perhaps trimmed or encoded again.


@lru_cache(maxsize=4096)  # Every fold of a run asks for the same pairs.
def _match(own: Melody, other: Melody, shift: int) -> Match:
    opening = round(RIGHT_NOTE * min(max(0.4 * min(len(own), len(other)), SHORTEST_PASSAGE), LONG_ENOUGH))
    pitches, size = own.semitones + shift, len(own) // (len(own) // NOTES_AT_ONCE + 1) + 1
    parts = [_partners(pitches[at : at + size], other.semitones, opening) for at in range(0, len(own), size)]
    partners = np.concatenate(parts)
    found = np.flatnonzero(partners >= 0).astype(np.int32)
    if not len(found):
        return Match(found, found, False)
    lag = own.onsets[found] - other.onsets[partners[found]]
    apart = np.abs(own.pitches[found] - other.pitches[partners[found]])
    in_tune = 2 * np.count_nonzero(apart < COPY_SEMITONES) > len(apart)
    is_copy = in_tune and np.median(np.abs(lag - np.median(lag))) < COPY_SECONDS
    return Match(found, partners[found], bool(is_copy))


class Repertoire:
    """Performances, indexed by their runs of pitches."""

    def __init__(self, melodies: Sequence[Melody]) -> None:
        self.melodies = list(melodies)

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every run in order, the performance that has it, and how many runs each performance has."""
        runs = [melody.runs for melody in self.melodies]
        sizes = np.array([len(each) for each in runs], int)
        joined = np.concatenate([np.empty(0, np.int64), *runs])
        order = np.argsort(joined)
        return joined[order], np.repeat(np.arange(len(runs)), sizes)[order], sizes

    def _overlaps(self, runs: np.ndarray) -> np.ndarray:
        known, owners, sizes = self._index
        first = np.searchsorted(known, runs)
        counts = np.searchsorted(known, runs, "right") - first
        places = np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        return np.bincount(owners[places], minlength=len(sizes)) / np.minimum(sizes, len(runs)).clip(min=1)

    def matches(self, melody: Melody) -> Iterator[tuple[int, Match]]:
        """The number of each performance that shares a passage with ``melody``, likeliest first, with the match."""
        shifts = (0, -1, 1)  # Baroque pitch lies a semitone lower.
        overlaps = np.array(
            [self._overlaps(melody.runs + shift * DIGITS.sum()) * (0.6 if shift else 1) for shift in shifts]
        )
        best = overlaps.max(0, initial=0)
        work = in_vain = found = 0
        for number in np.argsort(-best, kind="stable")[: np.count_nonzero(best)].tolist():
            other = self.melodies[number]
            match = _match(melody, other, shifts[overlaps[:, number].argmax()])
            cost = max(len(melody) * len(other), 20_000)  # The least is the cost of the call itself.
            if len(match.own):
                yield number, match
                work, found = work + cost, found + 1
            else:
                in_vain += cost
            if found >= MOST_MATCHES or (found >= 8 and work > MOST_WORK) or in_vain > MOST_IN_VAIN:
                return

    def covered(self, melody: Melody) -> np.ndarray:
        """(notes,) whether any performance plays the passage that each note is in."""
        covered = np.zeros(len(melody), bool)
        for _, match in self.matches(melody):
            covered[match.own] = True
            if covered.mean() > 0.9:
                break
        return covered

    def same_music(self) -> np.ndarray:
        """(performances, performances) whether half of either one's notes are in the other."""
        table = np.zeros((len(self.melodies),) * 2, bool)
        for row, melody in enumerate(self.melodies):
            for number, match in self.matches(melody):
                table[row, number] = len(match.own) >= SAME_MUSIC * len(melody)
        return table | table.T

    def state(self) -> dict[str, Any]:
        """Arrays, for the model file."""
        notes = [np.empty((2, 0), np.float32), *(np.stack([each.onsets, each.pitches]) for each in self.melodies)]
        return {"notes": np.hstack(notes), "ends": np.cumsum(list(map(len, self.melodies)), dtype=int)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The repertoire that gave ``state``."""
        return cls([Melody(*notes) for notes in np.hsplit(state["notes"], state["ends"])[:-1]])
