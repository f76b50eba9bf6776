"""The folds' decisions, pooled into the figures of results.json and the rows of predictions.csv."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from violinid.core.confusion import confusion, per_class, summary
from violinid.data.splits import codes
from violinid.evaluation import metrics
from violinid.evaluation.controls import control_scores
from violinid.evaluation.cross_validation import CrossValidation, FoldResult

GROUPS_FOR_AN_INTERVAL = 5
SURE = 0.8


@dataclass(frozen=True)
class Decision:
    """One row of predictions.csv."""

    takes: str
    fold: int
    truth: str
    predicted: str
    probabilities: dict[str, float]


def _guesses(scores: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """With nothing to go on there is no answer, which is a class of its own and counts as wrong."""
    return np.where(evidence, scores.argmax(1), scores.shape[1])


def _share(flags: np.ndarray) -> float | None:
    return float(flags.mean()) if len(flags) else None


def decisions(cv: CrossValidation, folds: Sequence[FoldResult]) -> list[Decision]:
    """Every answer on a test side, fold by fold."""
    names = [*cv.classes, ""]
    return [
        Decision(
            "; ".join(dict.fromkeys(cv.rows[index].take.recording for index in unit)),
            number,
            names[truth],
            names[guess],
            dict(zip(cv.classes, probabilities.tolist(), strict=True)),
        )
        for number, fold in enumerate(folds, 1)
        for unit, truth, guess, probabilities in zip(
            fold.units,
            fold.held_out.truth,
            _guesses(fold.held_out.scores, fold.evidence),
            fold.probabilities,
            strict=True,
        )
    ]


def _validation_scores(folds: Sequence[FoldResult], size: int) -> dict[str, float] | None:
    """The scores to choose settings by. None where no fold had takes to spare for it."""
    sides = [fold.validation for fold in folds if fold.validation]
    return summary(np.sum([confusion(each.truth, each.scores.argmax(1), size) for each in sides], 0)) if sides else None


def pooled_scores(cv: CrossValidation, folds: Sequence[FoldResult]) -> dict[str, Any]:
    """The entries of results.json that come from the folds."""
    size = len(cv.classes) + 1
    truth = np.concatenate([fold.held_out.truth for fold in folds])
    evidence = np.concatenate([fold.evidence for fold in folds])
    guess = _guesses(np.concatenate([fold.held_out.scores for fold in folds]), evidence)
    matrix = confusion(truth, guess, size)
    groups, resampled = (
        codes([cv.split.groups[unit[0]] for fold in folds for unit in fold.units]),
        f"groups by {cv.split.by}",
    )
    if groups.max() + 1 < GROUPS_FOR_AN_INTERVAL:
        groups, resampled = (
            codes(list(zip(groups, truth, strict=True))),
            f"each performer's part of the {resampled}",
        )
    by_class = per_class(matrix)
    same = np.concatenate([fold.held_out.same_player for fold in folds])
    cosines = np.concatenate([[], *(pairs.similarity for fold in folds if (pairs := fold.held_out.pairs))])
    probabilities = np.concatenate([fold.probabilities for fold in folds])
    sure = probabilities.max(1) >= SURE
    new_music, one_player = np.hstack([novelty[:2] for fold in folds if (novelty := fold.held_out.novelty)])
    scores = {
        "recording": summary(matrix)
        | {
            "count": len(truth),
            "unanswered": int((~evidence).sum()),
            "intervals": metrics.intervals(truth, guess, groups, size),
            "resampled": resampled,
        },
        "validation": _validation_scores(folds, size),
        "controls": control_scores(cv),
        "calibration_error": metrics.calibration_error(probabilities, truth),
        "sure": {"from": SURE, "share": float(sure.mean()), "right": _share(guess[sure] == truth[sure])},
        "new_music": {"count": int(new_music.sum()), "accuracy": _share(guess[new_music] == truth[new_music])},
        "one_players_music": int(one_player.sum()),
        "verification_eer": metrics.equal_error_rate(same, cosines) if 0 < same.sum() < len(same) else None,
        "classes": cv.classes,
        "confusion": matrix[:-1, :-1].tolist(),
        "performers": {
            name: {measure: float(values[number]) for measure, values in by_class.items()}
            | {"count": int(matrix[number].sum())}
            for number, name in enumerate(cv.classes)
        },
        "table": {
            name: summary(confusion(truth, np.concatenate([fold.part_scores[name].argmax(1) for fold in folds]), size))
            for name in folds[0].part_scores
            if all(name in fold.part_scores for fold in folds)
        },
    }
    if folds[0].clips is not None:
        scores["clip"] = summary(np.sum([fold.clips for fold in folds if fold.clips is not None], axis=0))
    return scores
