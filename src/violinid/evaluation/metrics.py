"""Scores, from confusion matrices where possible, so that resampling them is cheap."""

from collections.abc import Sequence
from typing import Any

import numpy as np

RESAMPLES = 1000
CALIBRATION_BINS = 10


def confusion(truth: np.ndarray, guess: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with the truth in rows."""
    return np.bincount(truth * classes + guess, minlength=classes**2).reshape(classes, classes)


def per_class(matrix: np.ndarray) -> dict[str, np.ndarray]:
    right, true, guessed = np.diag(matrix), matrix.sum(1), matrix.sum(0)
    return {
        "precision": right / np.maximum(guessed, 1),
        "recall": right / np.maximum(true, 1),
        "f1": 2 * right / np.maximum(true + guessed, 1),
    }


def summary(matrix: np.ndarray) -> dict[str, float]:
    """Accuracy, and macro averages over the classes that were tested."""
    tested = matrix.sum(1) > 0
    macros = {f"macro_{name}": float(values[tested].mean()) for name, values in per_class(matrix).items()}
    return {"accuracy": float(np.trace(matrix) / matrix.sum()), **macros}


def intervals(truth: np.ndarray, guess: np.ndarray, groups: np.ndarray, classes: int) -> dict[str, list[float]]:
    """95% bootstrap intervals. Whole groups are resampled, because decisions within one are not independent."""
    rng = np.random.default_rng(0)
    count = groups.max() + 1
    draws = []
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(count, size=count), minlength=count)[groups]
        draws.append(summary(np.bincount(truth * classes + guess, times, classes**2).reshape(classes, classes)))
    return {
        name: np.percentile([draw[name] for draw in draws], [2.5, 97.5]).tolist() for name in ("accuracy", "macro_f1")
    }


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The mean gap between the top probability and how often it is right, over ten bins (ECE)."""
    confidence = probabilities.max(1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - (probabilities.argmax(1) == truth))).sum() / len(truth))


def equal_error_rate(same: np.ndarray, scores: np.ndarray) -> float:
    from sklearn.metrics import roc_curve

    false_accepts, accepts, _ = roc_curve(same, scores)
    return float(np.interp(0, false_accepts - (1 - accepts), false_accepts))


def track_scores(
    classes: Sequence[str], targets: np.ndarray, probabilities: np.ndarray, votes: np.ndarray, vote: str
) -> dict[str, Any]:
    """Scores from each track's summed clip probabilities and clip votes."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    means = probabilities / votes.sum(1, keepdims=True)
    if targets.ndim == 1:
        guess = (votes + means / 2 if vote == "majority" else means).argmax(1)  # The mean breaks ties.
        by_recording = confusion(targets, guess, len(classes))
        return {
            "recording": summary(by_recording),
            "clip": summary(np.eye(len(classes))[targets].T @ votes),
            "confusion": by_recording.tolist(),
            "predicted": guess.tolist(),
        }
    scorable = targets.any(0) & ~targets.all(0)  # A tag with one class has no AUC.
    areas = {"roc_auc": roc_auc_score, "pr_auc": average_precision_score}
    tags = {
        classes[tag]: {name: float(area(targets[:, tag], means[:, tag])) for name, area in areas.items()}
        for tag in np.flatnonzero(scorable).tolist()
    }
    return {
        "recording": {name: float(np.mean([tag[name] for tag in tags.values()])) if tags else None for name in areas},
        "tags": tags,
        "tags_without_auc": [name for name in classes if name not in tags],
        "predicted": means.argmax(1).tolist(),
    }
