"""A performance laid note by note on the time of another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from violinid.analysis.passages import SAME_MUSIC, Melody, Repertoire

IN_STEP_NOTES = 4  # Matched notes further apart than this, in either take, have a cut or a repeat between them.
SHORTEST_SECONDS = 0.01


def _melody(table: np.ndarray) -> Melody:
    return Melody(table["onset_s"], np.nan_to_num(table["midi"] + np.nan_to_num(table["intonation_cents"]) / 100))


@dataclass(frozen=True)
class Aligned:
    """Two note tables, and which of their notes are the same written note."""

    first: np.ndarray  # Its time is the axis.
    table: np.ndarray
    places: np.ndarray  # (pairs,) rising rows of ``first``…
    rows: np.ndarray  # …and the rows of ``table`` that play them.
    shift: int = 0  # Semitones by which ``table`` sounds higher.

    @classmethod
    def of(cls, first: np.ndarray, table: np.ndarray) -> Self:
        """Matched by their pitches, so that cuts, repeats and excerpts do no harm."""
        if table is first:
            return cls(first, table, np.arange(len(first)), np.arange(len(first)))
        found = next(Repertoire([_melody(table)]).matches(_melody(first)), None)
        if found is None:
            return cls(first, table, np.empty(0, int), np.empty(0, int))
        places, rows = found[1].own, found[1].other
        apart = table["midi"][rows] - first["midi"][places]
        shift = max((0, -1, 1), key=lambda semitones: np.count_nonzero(apart == semitones))
        places, rows = places[apart == shift], rows[apart == shift]
        once = np.diff(rows, prepend=-1) != 0
        places, rows = places[once], rows[once]
        return cls(first, table, _longest_part(first, places), _longest_part(table, rows), shift)

    @property
    def share(self) -> float:
        """Of the shorter take's playing time, the share that both play."""
        shares = [
            table["duration_s"][np.unique(rows)].sum() / max(table["duration_s"].sum(), SHORTEST_SECONDS)
            for table, rows in ((self.first, self.places), (self.table, self.rows))
        ]
        return float(max(shares))

    @property
    def is_same_music(self) -> bool:
        """Whether most of one take is in the other."""
        return self.share >= SAME_MUSIC

    @cached_property
    def in_step(self) -> np.ndarray:
        """(pairs,) whether both takes go straight on to the next pair."""
        steps = np.diff([self.places, self.rows], append=-1)
        return np.logical_and(*((steps > 0) & (steps <= IN_STEP_NOTES)))

    @cached_property
    def spans(self) -> np.ndarray:
        """(2, pairs, 2) each pair's seconds on the axis and in the take: to the next pair, or else to its own end."""
        spans = []
        for notes in (self.first[self.places], self.table[self.rows]):
            ends = np.where(self.in_step, np.roll(notes["onset_s"], -1), notes["offset_s"])
            spans.append(np.column_stack([notes["onset_s"], np.maximum(ends, notes["onset_s"] + SHORTEST_SECONDS)]))
        return np.array(spans)

    def own_times(self, times: np.ndarray) -> np.ndarray:
        """Where the take is at these seconds of the axis; NaN where it does not play that music."""
        pair = (np.searchsorted(self.spans[0, :, 0], times + 1e-6) - 1).clip(min=0)
        (start, end), (own_start, own_end) = self.spans[:, pair].transpose(0, 2, 1)
        share = (times - start) / (end - start)
        return np.where((share > -1e-6) & (share <= 1), own_start + share * (own_end - own_start), np.nan)

    def on_axis(self) -> np.ndarray:
        """(pairs, 2) the seconds of the axis at which the take's matched notes begin and end."""
        (start, end), (own_start, own_end) = self.spans.transpose(0, 2, 1)
        sounding = (self.table["duration_s"][self.rows] / (own_end - own_start)).clip(max=1)
        return np.column_stack([start, start + sounding * (end - start)])

    def whole_notes(self) -> np.ndarray:
        """(rows of first,) whether the notes on both sides match too, so that this one is not split, joined or cut."""
        follows = (np.diff([self.places, self.rows]) == 1).all(0)
        follows &= np.diff(self.first["midi"][self.places]) != 0  # The edge between repeated notes is unsure.
        return np.isin(np.arange(len(self.first)), self.places[1:-1][follows[:-1] & follows[1:]])

    def column(self, name: str) -> np.ndarray:
        """(rows of first,) the take's values in a numeric column; NaN where it has no such note."""
        values = np.full(len(self.first), np.nan)
        values[self.places] = self.table[name][self.rows]
        return values


def _longest_part(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rows, each moved to an unmatched neighbour of its pitch that is over twice as long.

    A slide or a change of bow can split a sliver from a note, and the sliver is not the note.
    """
    free, best = ~np.isin(np.arange(len(table)), rows), rows
    for side in (-1, 1):
        beside = (rows + side).clip(0, len(table) - 1)
        better = free[beside] & (table["midi"][beside] == table["midi"][rows])
        better &= table["duration_s"][beside] > 2 * table["duration_s"][best]
        best, free[beside[better]] = np.where(better, beside, best), False
    return best
