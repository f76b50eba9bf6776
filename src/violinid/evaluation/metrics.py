"""Scores, from confusion matrices where possible, so that resampling them is cheap."""

import numpy as np

from violinid.core.confusion import confusion, summary
from violinid.evaluation.uncertainty import RESAMPLES, widened

CALIBRATION_BINS = 10


def intervals(truth: np.ndarray, guess: np.ndarray, groups: np.ndarray, classes: int) -> dict[str, list[float]]:
    """95% bootstrap intervals. Whole groups are resampled, because decisions within one are not independent."""
    rng = np.random.default_rng(0)
    count = groups.max() + 1
    draws = []
    for _ in range(RESAMPLES):
        times = np.bincount(rng.integers(count, size=count), minlength=count)[groups]
        draws.append(summary(np.bincount(truth * classes + guess, times, classes**2).reshape(classes, classes)))
    scores = summary(confusion(truth, guess, classes))
    return {
        name: widened(np.percentile([draw[name] for draw in draws], [2.5, 97.5]).tolist(), scores[name], len(truth))
        for name in ("accuracy", "macro_f1")
    }


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The mean gap between the top probability and how often it is right, over ten bins (ECE)."""
    confidence = probabilities.max(1)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - (probabilities.argmax(1) == truth))).sum() / len(truth))


def equal_error_rate(same: np.ndarray, scores: np.ndarray) -> float:
    """The rate at which false accepts equal false rejects, from a flag and a score for each pair."""
    from sklearn.metrics import roc_curve

    false_accepts, accepts, _ = roc_curve(same, scores)
    return float(np.interp(0, false_accepts - (1 - accepts), false_accepts))
