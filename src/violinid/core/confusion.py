"""Confusion matrices, and the scores that follow from them."""

import numpy as np


def confusion(truth: np.ndarray, guess: np.ndarray, classes: int) -> np.ndarray:
    """Counts, with the truth in rows."""
    return np.bincount(truth * classes + guess, minlength=classes**2).reshape(classes, classes)


def per_class(matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Each class's precision, recall and F1."""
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
