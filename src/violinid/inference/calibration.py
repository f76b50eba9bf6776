"""Turning scores into probabilities and verdicts, from what held-out groups showed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch

from violinid.methods.temperature import best_temperature

KNOWN_DOUBTED = 0.1
# Both from benchmarks/synthetic_strangers.py.
STRANGERS_LOW_END = 0.05
STRANGERS_SHARE = 1 / 3  # Of a known player's likeness. It serves two performers, where none can pose as a stranger.
MOST_FOR_PAIRS = 1000


@dataclass(frozen=True)
class HeldOut:
    """What one identifier made of takes that it was not fitted on."""

    truth: np.ndarray
    scores: np.ndarray
    embeddings: np.ndarray
    likeness: np.ndarray | None
    as_strangers: np.ndarray = field(default_factory=lambda: np.empty(0))  # Likeness with their own player unlearned.

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """For every two takes: whether one player made both, and their cosine."""
        step = len(self.truth) // MOST_FOR_PAIRS + 1
        truth, embeddings = self.truth[::step], self.embeddings[::step]
        first, second = np.triu_indices(len(truth), 1)
        return truth[first] == truth[second], (embeddings @ embeddings.T)[first, second]


def _thresholds(known: np.ndarray, strangers: np.ndarray, across_sessions: bool) -> tuple[float, float]:
    """The likeness under which a take is a stranger's, and that under which it may be one.

    Known players must pass on a new day too. Where no such day was held out, assume the worst: that it leaves
    them no higher than strangers. Only the strangers' low end is then safe to turn away.
    """
    if not len(strangers):
        strangers = known * STRANGERS_SHARE
    between = float(
        min(np.quantile(known, KNOWN_DOUBTED, method="lower"), (np.median(known) + np.median(strangers)) / 2)
    )
    low_end = float(np.quantile(strangers, STRANGERS_LOW_END, method="lower"))
    return between if across_sessions else min(between, low_end), between


@dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0
    stranger_below: float | None = None
    same_player: list[float] | None = None  # Slope and intercept, from a cosine to log odds.
    doubtful_below: float | None = None

    @classmethod
    def fit(cls, folds: Sequence[HeldOut], across_sessions: bool) -> Self:
        from sklearn.linear_model import LogisticRegression

        folds = [fold for fold in folds if len(fold.truth)]
        if not folds:
            return cls()
        truth = np.concatenate([fold.truth for fold in folds])
        likeness = [fold.likeness for fold in folds if fold.likeness is not None]
        strangers = np.concatenate([fold.as_strangers for fold in folds])
        same, cosines = map(np.concatenate, zip(*(fold.pairs() for fold in folds), strict=True))
        same_player = None
        if 0 < same.sum() < len(same):
            spread = cosines.std() + 1e-9
            odds = LogisticRegression(class_weight="balanced").fit(cosines[:, None] / spread, same)
            same_player = [float(odds.coef_[0, 0] / spread), float(odds.intercept_[0])]
        stranger, doubtful = (
            _thresholds(np.concatenate(likeness), strangers, across_sessions) if likeness else (None, None)
        )
        temperature = best_temperature(np.concatenate([fold.scores for fold in folds]), truth)
        return cls(temperature, stranger, same_player, doubtful)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return torch.from_numpy(scores / self.temperature).double().softmax(-1).numpy()
