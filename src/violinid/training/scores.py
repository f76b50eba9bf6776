"""Scores of whole tracks, from the outputs for their clips."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from violinid.core.confusion import confusion, summary


def track_scores(
    classes: Sequence[str], targets: np.ndarray, probabilities: np.ndarray, votes: np.ndarray, vote: str
) -> dict[str, Any]:
    """Scores from each track's summed clip probabilities and clip votes, both (tracks, classes).

    A track with no clip, which a limit on the batches leaves out, is not scored, and is predicted as -1.
    """
    from sklearn.metrics import average_precision_score, roc_auc_score

    scored, predicted = votes.any(1), np.full(len(votes), -1)
    targets, votes = targets[scored], votes[scored]
    means = probabilities[scored] / votes.sum(1, keepdims=True)
    if targets.ndim == 1:
        predicted[scored] = guess = (votes + means / 2 if vote == "majority" else means).argmax(
            1
        )  # The mean breaks ties.
        by_recording = confusion(targets, guess, len(classes))
        return {
            "recording": summary(by_recording),
            "clip": summary(np.eye(len(classes))[targets].T @ votes),
            "confusion": by_recording.tolist(),
            "predicted": predicted.tolist(),
        }
    predicted[scored] = means.argmax(1)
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
        "predicted": predicted.tolist(),
    }
