"""References: what other people do in the same passages, which is the music and not the player.

A view's statistics are taken to be the player's habits plus the music's effect. A reference holds that effect,
window by window. It is subtracted from a take wherever their notes match.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from violinid.analysis.passages import Match, Melody, Repertoire
from violinid.methods.quantised import quantised, restored
from violinid.methods.windows import Statistics, window_of

# Each kind of sum that can be subtracted, what counts its terms, and the count that draws a rare one's mean to 0.
COUNTED_BY = {"sum": ("count", 1e-6), "offset": ("share", 0.3)}
OWN_NOISE = 0.2  # One reference is subtracted by 1 / (1 + this), as it also holds a player.
ENOUGH = 2  # References of a note, after which a less preferred kind is not asked.
# Training takes for a note, after which more add nothing. Other references still hold their players, and the first
# few that match are often by the take's own, so all of those serve.
PLENTY = 12
STORED_VALUES, GIVEN_VALUES = 1_500_000, 25_000_000  # For each view. Beyond them, a reference's windows grow longer.


def less(stats: Statistics, other: Statistics, strength: np.ndarray | float = 1.0) -> Statistics:
    """``stats`` with the mean term of ``other`` taken from each of its terms.

    ``other`` has one row or as many as ``stats``, and ``strength`` is one number or one for each row.
    """
    changed = {}
    for name, (count, prior) in COUNTED_BY.items():
        if name in stats and name in other:
            ratio = (stats[count] / (other[count] + prior)).T * strength
            taken = ratio.T[..., None].astype(np.float32) * other[name]
            changed[name] = np.subtract(stats[name], taken, out=taken)
    return Statistics(stats.rows, **(stats | changed))


@dataclass
class Reference:
    """One performance. ``effects`` has each view's statistics less the player, in equal stretches of playing."""

    melody: Melody
    places: np.ndarray  # (notes,) how far through the playing each note's window lies, from 0 to 1.
    effects: dict[str, Statistics] = field(default_factory=dict)

    @classmethod
    def of(cls, melody: Melody, spans: np.ndarray) -> Self:
        """With no effects yet. They must come in the windows of these (windows, 2) spans."""
        return cls(melody, ((window_of(melody.onsets, spans) + 0.5) / max(len(spans), 1)).astype(np.float32))


def shortened(stats: Statistics, share: float) -> Statistics:
    """The same sums in about ``share`` as many rows, and in one at least."""
    rows = max(round(stats.rows * share), 1)
    if rows >= stats.rows:
        return stats
    row = ((np.arange(stats.rows) + 0.5) / stats.rows * rows).astype(int)
    return stats.pooled([row == number for number in range(rows)])


def share_to_keep(values: int, sample: Statistics, windows: int) -> float:
    """The share of that many windows like the ``sample``'s that holds no more than ``values`` numbers."""
    return values / max(windows * sum(sums[:1].size for sums in sample.values()), 1)


def file_effects(view: str, takes: Sequence[tuple[Reference, Statistics]], labels: np.ndarray) -> None:
    """Give each reference its effects in one view: its statistics, less its player's mean over all of theirs."""
    for label in np.unique(labels):
        own = [takes[number] for number in np.flatnonzero(labels == label).tolist()]
        habits = Statistics.stacked([stats.total() for _, stats in own]).total()
        for reference, stats in own:
            reference.effects[view] = less(stats, habits)


def shorten_effects(view: str, references: Sequence[Reference], values: int) -> None:
    """Lengthen the references' windows in one view until they hold about ``values`` numbers in all."""
    effects = [each.effects for each in references if view in each.effects]
    windows = sum(each[view].rows for each in effects)
    for each in effects:
        each[view] = shortened(each[view], share_to_keep(values, each[view], windows))


class Library:
    """References of one kind, with the index that finds them."""

    def __init__(self, references: Iterable[Reference] = ()) -> None:
        self.references = list(references)
        self.repertoire = Repertoire([each.melody for each in self.references])

    def state(self) -> dict[str, Any]:
        """Arrays and tensors, for the model file. The references are joined, as many small arrays load slowly."""
        effects = {}
        for view in dict.fromkeys(view for each in self.references for view in each.effects):
            parts = [each.effects.get(view, Statistics(0)) for each in self.references]
            sums = {
                name: quantised(each) if name in COUNTED_BY else each.astype(np.float32)
                for name, each in Statistics.stacked(parts).items()
            }
            effects[view] = {"rows": np.array([part.rows for part in parts]), "sums": sums}
        places = np.concatenate([np.empty(0, np.float32), *(each.places for each in self.references)])
        return {"melodies": self.repertoire.state(), "places": places, "effects": effects}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The library that gave ``state``."""
        melodies = Repertoire.from_state(state["melodies"]).melodies
        references = list(
            map(Reference, melodies, np.split(state["places"], np.cumsum(list(map(len, melodies)), dtype=int)))
        )
        for view, stored in state["effects"].items():
            sums = {name: restored(each) for name, each in stored["sums"].items()}
            for reference, rows, end in zip(references, stored["rows"].tolist(), stored["rows"].cumsum(), strict=True):
                if rows:
                    reference.effects[view] = Statistics(
                        rows, **{name: each[end - rows : end] for name, each in sums.items()}
                    )
        return cls(references)


class Found(NamedTuple):
    """A reference, and the take's notes that it serves."""

    reference: Reference
    match: Match
    library: int


class _Joined(NamedTuple):
    """The notes of a take's references, end to end."""

    places: np.ndarray  # (their notes,) as in ``Reference``…
    owners: np.ndarray  # …and the number of each one's reference.
    own: np.ndarray  # (pairs,) the take's notes…
    other: np.ndarray  # …and those that they match.
    has_reference: np.ndarray  # (the take's notes,)


@dataclass(frozen=True)
class Matched:
    """A take's notes with their references."""

    melody: Melody
    found: list[Found]
    copies: frozenset[Melody] = frozenset()  # The references that are the take itself, and so do not serve.
    own_noise: float = OWN_NOISE

    @classmethod
    def search(
        cls, melody: Melody, libraries: Sequence[Library], without: Iterable[Melody] = (), enough: int = ENOUGH
    ) -> Self:
        """Each library serves the notes for which those before it have fewer than ``enough`` references.

        The last holds the training takes.
        """
        found, copies, passed = [], {melody}, set(without)
        served = np.zeros(len(melody), int)
        for number, library in enumerate(libraries):
            wanted = served < enough
            if wanted.sum() <= 0.05 * len(melody):
                break
            for index, match in library.repertoire.matches(melody):
                reference, used = library.references[index], wanted[match.own]
                if match.is_copy:
                    copies.add(reference.melody)
                elif reference.melody not in passed and used.any():
                    passed.add(reference.melody)
                    found.append(Found(reference, Match(match.own[used], match.other[used], False), number))
                    served[match.own[used]] += 1
                    is_last = library is libraries[-1]
                    if is_last and np.mean(served[wanted] >= PLENTY) > 0.8 and np.mean(served >= enough) > 0.95:
                        break
        return cls(melody, found, frozenset(copies))

    def served(self, libraries: int | None = None) -> np.ndarray:
        """(notes,) whether each has a reference; with ``libraries``, in that many of the first."""
        served = np.zeros(len(self.melody), bool)
        for each in self.found:
            served[each.match.own] |= libraries is None or each.library < libraries
        return served

    @cached_property
    def _joined(self) -> _Joined:
        places = [each.reference.places for each in self.found]
        firsts = np.cumsum([0, *map(len, places)])
        return _Joined(
            np.concatenate(places),
            np.repeat(np.arange(len(places)), np.diff(firsts)),
            np.concatenate([each.match.own for each in self.found]),
            np.concatenate([each.match.other + first for each, first in zip(self.found, firsts, strict=False)]),
            self.served(),
        )

    def usual(self, view: str, spans: np.ndarray) -> tuple[Statistics, np.ndarray]:
        """For each of the (windows, 2) spans: the references' summed effects, and how much of them to subtract."""
        effects = [each.reference.effects.get(view, Statistics(0)) for each in self.found]
        counts = np.array([each.rows for each in effects], int)
        if not counts.any():
            return Statistics(len(spans)), np.zeros(len(spans))
        places, owners, own, other, has_reference = self._joined
        window, ends = window_of(self.melody.onsets, spans), counts.cumsum()
        rows = (places * counts[owners]).astype(int) + (ends - counts)[owners]  # Of all the effects, end to end.
        usable = counts[owners[other]] > 0
        used, column = np.unique(rows[other[usable]], return_inverse=True)
        cells = window[own[usable]] * len(used) + column
        pairs = np.bincount(cells, minlength=len(spans) * len(used)).reshape(len(spans), -1)
        weights = np.divide(pairs, np.bincount(rows, counts[owners] > 0)[used], dtype=np.float32)
        whose = np.searchsorted(ends, used, "right")
        sources = list(zip(whose.tolist(), (used - (ends - counts)[whose]).tolist(), strict=True))
        sums = {}
        for name, like in effects[whose[0]].items():
            stacked = np.array([effects[number][name][row] for number, row in sources]).reshape(len(used), -1)
            sums[name] = (weights @ stacked).reshape(len(spans), *like.shape[1:])
        notes, served = np.bincount(window, minlength=len(spans)).clip(min=1), pairs.sum(1)
        covered = np.bincount(window, has_reference, len(spans))
        return Statistics(len(spans), **sums), covered / notes * served / (served + self.own_noise * covered + 1e-9)

    def usual_durations(self) -> np.ndarray:
        """(notes,) the references' median seconds from each note to the next; NaN where none has both."""
        durations = np.full((len(self.found), len(self.melody)), np.nan)
        for row, (reference, match, _) in zip(durations, self.found, strict=True):
            in_step = (np.diff(match.own) == 1) & (np.diff(match.other) == 1)
            row[match.own[:-1][in_step]] = np.diff(reference.melody.onsets[match.other])[in_step]
        usual = np.full(len(self.melody), np.nan)
        agreed = np.isfinite(durations).any(0)
        if agreed.any():
            ordered, count = np.sort(durations[:, agreed], 0), np.isfinite(durations[:, agreed]).sum(0)
            usual[agreed] = np.take_along_axis(ordered, np.stack([(count - 1) // 2, count // 2]), 0).mean(0)
        return usual
