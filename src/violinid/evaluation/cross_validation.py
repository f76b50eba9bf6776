"""Fitting a method on each fold, and what it then says of the takes that it was not fitted on."""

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
MOST_PAIRED, FEWEST_A_PLAYER = 36, 4  # Takes of a fold. Few players with several takes each give enough true pairs.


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


class _Side(NamedTuple):
    """Row numbers, and a fit that has not seen them."""

    fitted: Fitted
    members: np.ndarray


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
        """The takes and labels of these row numbers."""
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
        return Fitted(identifier, TrainingSet.of([each.features for each in train.extracted], train.labels))

    def _held_out(self, identifier: Identifier, side: _Side, stats: Statistics) -> HeldOut:
        units, known = self.units(side.members), side.fitted.training_set
        traits = [Statistics.stacked([known.traits(self.extracted[at].features) for at in unit]) for unit in units]
        return HeldOut(
            self.labels[[unit[0] for unit in units]],
            identifier.scores(stats),
            compact(identifier.embeddings(stats)),
            identifier.likeness(stats) if isinstance(identifier, DetectsStrangers) else None,
            novelty=known.novelty(Statistics.stacked([each.total() for each in traits])),
            referenced=isinstance(identifier, UsesReferences) and identifier.referenced(stats),
        )

    def _with_pairs(self, held: HeldOut, identifier: Identifier, members: np.ndarray) -> HeldOut:
        """Pairs are of the first takes of these members' units."""
        firsts = np.random.default_rng(0).permutation([unit[0] for unit in self.units(members)])
        players = [firsts[self.labels[firsts] == label] for label in dict.fromkeys(self.labels[firsts])]
        each = max(MOST_PAIRED // len(players), FEWEST_A_PLAYER)
        chosen, embeddings = np.sort(np.concatenate([own[:each] for own in players])[:MOST_PAIRED]), None
        if not (isinstance(identifier, UsesReferences) and all(self.rows[at].take.has_pitch for at in chosen)):
            stats = self._pooled(identifier, chosen)[0]
            judged = identifier.has_evidence(stats)
            chosen, embeddings = chosen[judged], compact(identifier.embeddings(stats))[judged]
        if len(chosen) < 2:
            return held
        takes = self.examples(chosen)
        pairs = compare_pairs(identifier, takes.extracted, embeddings)
        one, other = np.triu_indices(len(takes.labels), 1)
        return replace(held, pairs=pairs, same_player=takes.labels[one] == takes.labels[other])

    def _judge(self, method: Method, fitted: Fitted, members: np.ndarray, other_way: bool = False) -> Identifier:
        """The identifier with these takes' references. The other way is with none, or else with the takes as such."""
        identifier, side = fitted.identifier, self.examples(members).extracted
        if not isinstance(identifier, UsesReferences):
            return identifier
        if not other_way:
            return identifier.with_references(method.references.among(side))
        has_references = method.references.inside or method.references.outside
        return identifier.without_references() if has_references else identifier.with_references(side)

    def _for_model(
        self, method: Method, scored: _Side, held: HeldOut, stats: Statistics, paired: _Side
    ) -> list[HeldOut]:
        """What calibrates the saved model, from the takes of ``held``. They also pose as strangers.

        The model may be used with references or without, so they are judged the other way too. No score counts that.
        """
        judged = [self._with_pairs(held, self._judge(method, *paired), paired.members)]
        if isinstance(identifier := scored.fitted.identifier, DetectsStrangers):
            judged = [replace(judged[0], as_strangers=identifier.likeness_as_strangers(stats, held.truth))]
        if isinstance(identifier, UsesReferences):
            other = self._judge(method, *scored, other_way=True)
            again = self._held_out(other, scored, self._pooled(other, scored.members)[0])
            if np.any(again.referenced != held.referenced):
                judged.append(self._with_pairs(again, self._judge(method, *paired, other_way=True), paired.members))
        return judged

    def run_fold(self, method: Method, number: int) -> tuple[FoldResult, Fitted]:
        """Fit on one fold's training side, and judge its test side."""
        fold, name = self.split.folds[number], f"fold{number + 1}"
        first = fitted = self._fit(method, name, fold.train, fold.valid)
        calibration, validation, for_model = Calibration(), None, []
        if len(fold.valid):
            side = _Side(first, fold.valid)
            judge = self._judge(method, *side)
            stats = self._pooled(judge, fold.valid)[0]
            validation = self._held_out(judge, side, stats)
            calibration = Calibration.fit([validation], across_sessions=False)
            if not self.refit and number == len(self.split.folds) - 1:
                for_model = self._for_model(method, side, validation, stats, side)
            if not method.stops_early:
                fitted = self._fit(method, name, np.union1d(fold.train, fold.valid))
        side = _Side(fitted, fold.test)
        judge = self._judge(method, *side)
        stats, clips = self._pooled(judge, fold.test)
        tested = self._with_pairs(self._held_out(judge, side, stats), judge, fold.test)
        if self.refit:
            # A test side alone may hold no two takes of one player, or only two from one sitting.
            for_model = self._for_model(method, side, tested, stats, _Side(first, np.union1d(fold.valid, fold.test)))
        result = FoldResult(
            self.units(fold.test),
            tested,
            judge.has_evidence(stats),
            calibration.probabilities_of(tested),
            judge.part_scores(stats) if isinstance(judge, HasParts) else {},
            clips if isinstance(judge, ScoresClips) else None,
            validation,
            for_model,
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
