"""Turning scores into probabilities and verdicts, from what held-out groups showed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

KNOWN_PLAYERS_REJECTED = 0.1
# Of the median held-out likeness. The first is where about a tenth of the CNSM players' takes fall months later.
ONE_SESSION_SHARE, ACROSS_SESSIONS_SHARE = 0.28, 0.5
MOST_FOR_PAIRS = 1000


@dataclass(frozen=True)
class HeldOut:
    """What one identifier made of takes that it was not fitted on."""

    truth: np.ndarray
    scores: np.ndarray
    embeddings: np.ndarray
    likeness: np.ndarray | None

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """For every two takes: whether one player made both, and their cosine."""
        step = len(self.truth) // MOST_FOR_PAIRS + 1
        truth, embeddings = self.truth[::step], self.embeddings[::step]
        first, second = np.triu_indices(len(truth), 1)
        return truth[first] == truth[second], (embeddings @ embeddings.T)[first, second]


def best_temperature(scores: np.ndarray, truth: np.ndarray) -> float:
    """The one with the least cross-entropy. Platt's softened targets keep a few lucky takes from meaning certainty."""
    doubt = 1 / (len(truth) + 2)
    candidates = (scores.std(1).mean() + 1e-9) * np.geomspace(0.02, 50, 200)
    logits, targets = torch.from_numpy(scores).double(), torch.from_numpy(truth)
    losses = [
        float(torch.nn.functional.cross_entropy(logits / each, targets, label_smoothing=doubt)) for each in candidates
    ]
    return float(candidates[np.argmin(losses)])


def _stranger_threshold(likeness: np.ndarray, across_sessions: bool) -> float:
    """Known players must pass on a new day too. Where no such day was held out, allow for what one costs."""
    share = ACROSS_SESSIONS_SHARE if across_sessions else ONE_SESSION_SHARE
    return float(min(np.quantile(likeness, KNOWN_PLAYERS_REJECTED, method="lower"), share * np.median(likeness)))


@dataclass(frozen=True)
class Calibration:
    temperature: float = 1.0
    stranger_below: float | None = None
    same_player: list[float] | None = None  # Slope and intercept, from a cosine to log odds.

    @classmethod
    def fit(cls, folds: Sequence[HeldOut], across_sessions: bool) -> Self:
        from sklearn.linear_model import LogisticRegression

        folds = [fold for fold in folds if len(fold.truth)]
        if not folds:
            return cls()
        truth = np.concatenate([fold.truth for fold in folds])
        likeness = [fold.likeness for fold in folds if fold.likeness is not None]
        same, cosines = map(np.concatenate, zip(*(fold.pairs() for fold in folds), strict=True))
        same_player = None
        if 0 < same.sum() < len(same):
            spread = cosines.std() + 1e-9
            odds = LogisticRegression(class_weight="balanced").fit(cosines[:, None] / spread, same)
            same_player = [float(odds.coef_[0, 0] / spread), float(odds.intercept_[0])]
        return cls(
            best_temperature(np.concatenate([fold.scores for fold in folds]), truth),
            _stranger_threshold(np.concatenate(likeness), across_sessions) if likeness else None,
            same_player,
        )

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return torch.from_numpy(scores / self.temperature).double().softmax(-1).numpy()
