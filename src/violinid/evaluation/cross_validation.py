"""Fitting a method on each fold, and what it then says of the takes that it has not heard."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from violinid.core.confusion import confusion
from violinid.core.parallel import progress
from violinid.core.take import Row
from violinid.data.splits import Split, codes
from violinid.inference.calibration import Calibration, HeldOut
from violinid.methods.abilities import DetectsStrangers, HasParts, ScoresClips
from violinid.methods.base import Examples, Identifier, Method, TakeFeatures
from violinid.methods.windows import Statistics

TAKES_AT_ONCE = 32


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
        self.across_sessions = self.split.by in ("session", "album")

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

    def _held_out(self, identifier: Identifier, stats: Statistics, members: np.ndarray, for_model: bool) -> HeldOut:
        """``for_model`` marks the takes that calibrate the saved model. Only they need to pose as strangers."""
        truth = self.labels[[unit[0] for unit in self.units(members)]]
        likeness, strangers = None, np.empty(0)
        if isinstance(identifier, DetectsStrangers):
            likeness = identifier.likeness(stats)
            strangers = identifier.likeness_as_strangers(stats, truth) if for_model else strangers
        return HeldOut(truth, identifier.scores(stats), identifier.embeddings(stats), likeness, strangers)

    def run_fold(self, method: Method, number: int) -> tuple[FoldResult, Identifier, Calibration]:
        fold, name = self.split.folds[number], f"fold{number + 1}"
        identifier = method.fit(name, self.classes, self.examples(fold.train), self.examples(fold.valid))
        calibration, validation = Calibration(), None
        if len(fold.valid):
            validation = self._held_out(identifier, self._pooled(identifier, fold.valid)[0], fold.valid, not self.refit)
            calibration = Calibration.fit([validation], across_sessions=False)
            if not method.stops_early:
                identifier = method.fit(name, self.classes, self.examples(np.union1d(fold.train, fold.valid)), None)
        stats, clips = self._pooled(identifier, fold.test)
        tested = self._held_out(identifier, stats, fold.test, self.refit)
        result = FoldResult(
            self.units(fold.test),
            tested,
            identifier.has_evidence(stats),
            calibration.probabilities(tested.scores),
            identifier.part_scores(stats) if isinstance(identifier, HasParts) else {},
            clips if isinstance(identifier, ScoresClips) else None,
            validation,
        )
        return result, identifier, calibration

    def run(self, method: Method) -> tuple[list[FoldResult], Identifier, Calibration]:
        """The folds' results, and the model to keep: fitted on everything, or else the last fold's."""
        method.prepare(self.extracted)
        results = []
        for number in progress(range(len(self.split.folds)), "Folds"):
            result, identifier, calibration = self.run_fold(method, number)
            results.append(result)
        if self.refit:
            identifier = method.fit("refit", self.classes, self.examples(np.arange(len(self.rows))), None)
            calibration = Calibration.fit([result.held_out for result in results], self.across_sessions)
        return results, identifier, calibration
