"""When each note comes, against the mean performance of its piece."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from violinid.analysis.align import align
from violinid.analysis.annotations import read_annotation
from violinid.core.errors import ViolinidError, listing
from violinid.core.protocols import Features
from violinid.core.take import Take

CHORD_SECONDS = 0.02
LEAST_MATCHED = 0.6  # Of the shorter performance. Other music matches less, by chance.


def played_onsets(take: Take, features: Features) -> np.ndarray:
    """The annotation's rows if there is one, else the notes that were found."""
    if take.notes is None:
        return features["onsets"]
    onsets = read_annotation(take.notes, take.notes_format, take.path)[:, 0]
    return onsets[(onsets >= take.start) & (onsets < take.end)]


@dataclass(frozen=True)
class Timed:
    """One performance against its reference, with chords merged. Arrays have an entry for each matched note."""

    onsets: np.ndarray  # In the file's time.
    deviation: np.ndarray  # OTD_AVG.
    score_deviation: np.ndarray | None  # OTD_Score.
    durations: np.ndarray  # To the next note; NaN where that is not the reference's next.
    usual_durations: np.ndarray  # The median performance's.


@dataclass(frozen=True)
class Reference:
    """One piece's mean performance, and what a take is aligned with."""

    onsets: np.ndarray  # The mean performance, from 0 s.
    durations: np.ndarray  # Medians, with 0 between the notes of a chord.
    by_row: bool  # Whether it was made from annotations with a row for each of these notes.
    template: np.ndarray | None  # The onsets of one performance with audio…
    profiles: np.ndarray | None  # …its notes' spectra…
    template_notes: np.ndarray | None  # …and which of those each of ours is.
    score: np.ndarray | None

    def matched(self, take: Take, features: Features) -> np.ndarray:
        """The take's onset for each of our notes; NaN where it has none."""
        if self.by_row and take.notes and len(rows := played_onsets(take, features)) == len(self.onsets):
            return rows
        if self.template is not None and self.profiles is not None and "profiles" in features:
            onsets = align(self.template, self.profiles, features["onsets"], features["profiles"])
            if np.isfinite(onsets).sum() >= LEAST_MATCHED * min(len(onsets), len(features["onsets"])):
                return onsets[self.template_notes]
        return np.full(len(self.onsets), np.nan)

    def timed(self, matched: np.ndarray) -> Timed | None:
        """From what ``matched`` gave; None if fewer than three notes match."""
        heads = np.flatnonzero(np.r_[True, self.durations >= CHORD_SECONDS])
        present = np.flatnonzero(np.isfinite(matched[heads]))
        if len(present) < 3:
            return None
        notes = heads[present]
        steps, adjacent = np.diff(matched[notes]), np.diff(present) == 1
        ratio = steps / np.diff(self.onsets[notes]).clip(min=CHORD_SECONDS)
        # Over a cut or a repeat, the clock says nothing about the player.
        unbroken = np.where(adjacent, (ratio < 5) | self.by_row, (ratio > 0.5) & (ratio < 2))

        def deviation(onsets: np.ndarray) -> np.ndarray:
            return np.r_[0, np.where(unbroken, steps - np.diff(onsets[notes]), 0).cumsum()]

        return Timed(
            matched[notes],
            deviation(self.onsets),
            None if self.score is None else deviation(self.score),
            np.r_[np.where(adjacent & unbroken, steps, np.nan), np.nan],
            np.r_[np.diff(np.r_[0, self.durations.cumsum()][notes]), np.nan],
        )


def _reference(performances: dict[Take, Features], strict: bool) -> tuple[Reference, dict[Take, np.ndarray]]:
    rows = {take: played_onsets(take, features) for take, features in performances.items() if take.notes}
    with_audio = sorted(
        (take for take in performances if take.has_pitch), key=lambda take: len(performances[take]["onsets"])
    )
    all_annotated, equal = len(rows) == len(performances), len({len(each) for each in rows.values()}) == 1
    if not equal and ((all_annotated and strict) or len(with_audio) < len(performances)):
        counts = (f"{take.notes}: {len(each)} notes" for take, each in rows.items())
        raise ViolinidError(
            f"Annotations of one piece must mark the same notes, row by row. Correct these:{listing(counts, 30)}"
        )
    by_row = equal and (all_annotated or len(with_audio) < len(performances))
    candidates = [take for take in with_audio if take in rows or not by_row]
    template = profiles = template_notes = None
    if candidates:
        chosen = candidates[3 * len(candidates) // 4]  # Long enough to be uncut, but not the most over-segmented.
        template, profiles = (np.array(performances[chosen][name]) for name in ("onsets", "profiles"))
        template_notes = np.arange(len(template))
        if by_row:
            template_notes = np.searchsorted(template, rows[chosen] - 1e-6).clip(max=len(template) - 1)
    count = len(next(iter(rows.values()))) if by_row or template is None else len(template)
    draft = Reference(np.zeros(count), np.zeros(0), by_row, template, profiles, template_notes, None)
    matched = {take: draft.matched(take, features) for take, features in performances.items()}
    steps = np.diff(list(matched.values()), axis=1)
    with warnings.catch_warnings(action="ignore"):  # A note that no performance has gives NaN.
        usual = np.nan_to_num(np.nanmedian(steps, axis=0))
        mean = np.nan_to_num(np.nanmean(steps if by_row else np.where(steps < 5 * usual, steps, np.nan), axis=0))
    score = None
    if by_row and (score_file := next((take.score for take in performances if take.score), None)):
        score = read_annotation(score_file)[:, 0]
        if len(score) != count:
            raise ViolinidError(
                f"{score_file} has {len(score)} notes, but {next(iter(rows)).notes} has {count}. They must agree."
            )
    return replace(draft, onsets=np.r_[0, mean.cumsum()], durations=usual, score=score), matched


class Timing:
    """The references of all pieces. They are built from every performance, test side included, and use no label."""

    def __init__(self, references: dict[str, Reference]) -> None:
        self.references = references
        self._known: dict[Take, Timed | None] = {}

    @classmethod
    def learn(cls, extracted: Iterable[tuple[Take, Features]], strict: bool) -> Self:
        """With ``strict``, annotations that disagree are an error even where their audio could be aligned."""
        pieces: dict[str, dict[Take, Features]] = defaultdict(dict)
        for take, features in extracted:
            if take.piece:
                pieces[take.piece][take] = features
        timing = cls({})
        for piece, performances in pieces.items():
            if len(performances) > 1:
                reference, matched = _reference(performances, strict)
                timed = {take: reference.timed(onsets) for take, onsets in matched.items()}
                if sum(each is not None for each in timed.values()) > 1:
                    timing.references[piece] = reference
                    timing._known |= timed
        return timing

    def of(self, take: Take, features: Features) -> Timed | None:
        """None if the piece has no reference, or the notes do not match it."""
        if take in self._known:
            return self._known[take]
        reference = self.references.get(take.piece)
        return reference.timed(reference.matched(take, features)) if reference else None

    def state(self) -> dict[str, Any]:
        """Arrays and plain types, for the model file."""
        return {piece: vars(reference) for piece, reference in self.references.items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The timing that gave ``state``."""
        return cls({piece: Reference(**fields) for piece, fields in state.items()})
