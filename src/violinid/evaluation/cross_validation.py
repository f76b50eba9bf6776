"""Fitting a method on each fold, and what it then says of the takes that it has not heard."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from violinid.core.confusion import confusion
from violinid.core.parallel import progress
from violinid.core.take import Row
from violinid.data.splits import Split, codes
from violinid.inference.calibration import Calibration, HeldOut
from violinid.inference.familiarity import TrainingSet
from violinid.inference.pairs import compare_pairs
from violinid.methods.abilities import DetectsStrangers, HasParts, ScoresClips, UsesReferences
from violinid.methods.base import Examples, Identifier, Method, TakeFeatures, compact
from violinid.methods.windows import Statistics

TAKES_AT_ONCE = 32
MOST_PAIRED = 60  # Takes of a fold.


@dataclass(frozen=True)
class FoldResult:
    """What one fold's identifier said of its test side."""

    units: list[np.ndarray]  # The rows behind each decision.
    held_out: HeldOut
    evidence: np.ndarray  # False where a decision had nothing to go on.
    probabilities: np.ndarray  # Calibrated inside the training side.
    part_scores: dict[str, np.ndarray]
    clips: np.ndarray | None  # A confusion matrix.
    validation: HeldOut | None  # What a fit on the training side alone made of the validation side.
    for_model: list[HeldOut]  # What the saved model is calibrated on.


class Fitted(NamedTuple):
    """An identifier, and what is kept of the takes that it was fitted on."""

    identifier: Identifier
    training_set: TrainingSet


@dataclass
class CrossValidation:
    """Rows with their features and their split, on which a method can be run."""

    rows: Sequence[Row]
    extracted: Sequence[TakeFeatures]
    split: Split
    evaluate_by: str
    refit: bool = False

    def __post_init__(self) -> None:
        # In order of appearance, so that renaming a performer changes no result.
        self.classes = list(dict.fromkeys(row.label for row in self.rows))
        self.labels = codes([row.label for row in self.rows])

    def examples(self, members: np.ndarray) -> Examples:
        return Examples([self.extracted[index] for index in members], self.labels[members])

    def units(self, members: np.ndarray) -> list[np.ndarray]:
        """The rows that share one decision: a performer's part of a recording, or of a group."""
        whole = self.split.groups if self.evaluate_by == "group" else [row.take.recording for row in self.rows]
        unit = codes([(whole[index], self.labels[index]) for index in members])
        return [members[unit == number] for number in range(unit.max(initial=-1) + 1)]

    def _pooled(self, identifier: Identifier, members: np.ndarray) -> tuple[Statistics, np.ndarray]:
        """Each unit's statistics, and the confusion of single clips."""
        totals, clips = {}, np.zeros((len(self.classes),) * 2, int)
        for batch in np.array_split(members, len(members) // TAKES_AT_ONCE + 1):
            for index, windows in zip(
                batch, identifier.summarise([self.extracted[index] for index in batch]), strict=True
            ):
                totals[index] = windows.stats.total()
                if isinstance(identifier, ScoresClips):
                    guess = identifier.scores(windows.stats).argmax(1)
                    clips += confusion(np.full_like(guess, self.labels[index]), guess, len(self.classes))
        units = [Statistics.stacked([totals[index] for index in unit]).total() for unit in self.units(members)]
        return Statistics.stacked(units), clips

    def _fit(self, method: Method, name: str, members: np.ndarray, valid: np.ndarray | None = None) -> Fitted:
        train = self.examples(members)
        identifier = method.fit(name, self.classes, train, None if valid is None else self.examples(valid))
        return Fitted(identifier, TrainingSet.of([each.features for each in train.extracted]))

    def _judge(self, identifier: Identifier, references: Sequence[TakeFeatures]) -> Identifier:
        return identifier.with_references(references) if isinstance(identifier, UsesReferences) else identifier

    def _held_out(self, identifier: Identifier, known: TrainingSet, stats: Statistics, members: np.ndarray) -> HeldOut:
        units = self.units(members)
        traits = [Statistics.stacked([known.traits(self.extracted[at].features) for at in unit]) for unit in units]
        return HeldOut(
            self.labels[[unit[0] for unit in units]],
            identifier.scores(stats),
            compact(identifier.embeddings(stats)),
            identifier.likeness(stats) if isinstance(identifier, DetectsStrangers) else None,
            novelty=known.novelty(Statistics.stacked([each.total() for each in traits])),
            referenced=isinstance(identifier, UsesReferences) and identifier.referenced(stats),
        )

    def _with_pairs(self, held: HeldOut, identifier: Identifier, stats: Statistics, members: np.ndarray) -> HeldOut:
        """Pairs are of each unit's first take."""
        firsts = np.array([unit[0] for unit in self.units(members)])
        judged = np.flatnonzero(identifier.has_evidence(stats))
        chosen = np.sort(np.random.default_rng(0).permutation(judged)[:MOST_PAIRED])
        if len(chosen) < 2:
            return held
        extracted = [self.extracted[index] for index in firsts[chosen]]
        one, other = (held.truth[chosen][side] for side in np.triu_indices(len(chosen), 1))
        return replace(
            held, pairs=compare_pairs(identifier, extracted, held.embeddings[chosen]), same_player=one == other
        )

    def _for_model(self, fitted: Fitted, held: HeldOut, stats: Statistics, members: np.ndarray) -> list[HeldOut]:
        """The takes that calibrate the saved model also pose as strangers.

        It may be used with references or without, so they are judged the other way too. No score counts that.
        """
        identifier, judged = fitted.identifier, [held]
        if isinstance(identifier, DetectsStrangers):
            judged = [replace(held, as_strangers=identifier.likeness_as_strangers(stats, held.truth))]
        if isinstance(identifier, UsesReferences):
            side = self.examples(members).extracted
            other = identifier.without_references() if np.any(held.referenced) else identifier.with_references(side)
            stats = self._pooled(other, members)[0]
            again = self._held_out(other, fitted.training_set, stats, members)
            if np.any(again.referenced != held.referenced):
                judged.append(self._with_pairs(again, other, stats, members))
        return judged

    def run_fold(self, method: Method, number: int) -> tuple[FoldResult, Fitted]:
        """Fit on one fold's training side, and judge its test side."""
        fold, name = self.split.folds[number], f"fold{number + 1}"
        fitted = self._fit(method, name, fold.train, fold.valid)
        calibration, validation, for_model = Calibration(), None, []
        if len(fold.valid):
            judge = self._judge(fitted.identifier, method.references.among(self.examples(fold.valid).extracted))
            stats = self._pooled(judge, fold.valid)[0]
            validation = self._held_out(judge, fitted.training_set, stats, fold.valid)
            calibration = Calibration.fit([validation], across_sessions=False)
            if not self.refit and number == len(self.split.folds) - 1:
                validation = self._with_pairs(validation, judge, stats, fold.valid)
                for_model = self._for_model(fitted, validation, stats, fold.valid)
            if not method.stops_early:
                fitted = self._fit(method, name, np.union1d(fold.train, fold.valid))
        judge = self._judge(fitted.identifier, method.references.among(self.examples(fold.test).extracted))
        stats, clips = self._pooled(judge, fold.test)
        tested = self._with_pairs(self._held_out(judge, fitted.training_set, stats, fold.test), judge, stats, fold.test)
        result = FoldResult(
            self.units(fold.test),
            tested,
            judge.has_evidence(stats),
            calibration.probabilities_of(tested),
            judge.part_scores(stats) if isinstance(judge, HasParts) else {},
            clips if isinstance(judge, ScoresClips) else None,
            validation,
            self._for_model(fitted, tested, stats, fold.test) if self.refit else for_model,
        )
        return result, fitted

    def run(self, method: Method) -> tuple[list[FoldResult], Fitted]:
        """The folds' results, and what to keep: a fit on everything, or else the last fold's."""
        method.prepare(self.extracted)
        results = []
        for number in progress(range(len(self.split.folds)), "Folds"):
            result, fitted = self.run_fold(method, number)
            results.append(result)
        return results, self._fit(method, "refit", np.arange(len(self.rows))) if self.refit else fitted
