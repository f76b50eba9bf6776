"""From one view's vectors to scores. Both kinds keep their examples, which is what makes enrolment quick."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from violinid.evaluation.calibration import best_temperature
from violinid.methods.base import unit

NUISANCE_DIRECTIONS = 400
RIDGE = 0.3
LEAST_SHRINKAGE = 0.3
INNER_FOLDS = 10
UNTESTED_TEMPERATURE = 1e5  # With one take of each player, it only breaks ties.


def _class_means(vectors: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    members = np.eye(classes, dtype=np.float32)[labels]
    return members.T @ vectors.astype(np.float32) / members.sum(0).clip(min=1)[:, None]


@dataclass(frozen=True)
class Angular:
    """For long vectors: damp what varies within a player, keep only the direction, and regress on the examples."""

    mean: np.ndarray
    scale: np.ndarray
    directions: np.ndarray  # (width, n) along which one player's windows vary: register, violin, room, session.
    damping: np.ndarray  # How much of each is taken out.
    gallery: np.ndarray
    labels: np.ndarray
    weights: np.ndarray  # (classes, width)

    @classmethod
    def fit(cls, vectors: np.ndarray, labels: np.ndarray, standardise: bool = True) -> Self:
        """Learn the embedding. ``with_examples`` then gives it classes."""
        spread = vectors.std(0)
        scale = spread + 1e-3 * spread.mean() + 1e-12 if standardise else np.ones_like(spread)
        means = _class_means(vectors, labels, labels.max() + 1)
        residuals = torch.from_numpy((vectors - means[labels]) / scale / np.float32(np.sqrt(len(vectors))))
        _, strengths, directions = torch.svd_lowrank(residuals, min(NUISANCE_DIRECTIONS, *residuals.shape))
        variances = strengths.square().numpy()
        floor = float(residuals.square().sum()) / vectors.shape[1] + 1e-12
        damping = 1 - np.sqrt((floor + variances[-1]) / (floor + variances))
        none = np.empty((0, vectors.shape[1]), np.float16)
        return cls(
            means[np.unique(labels)].mean(0),
            scale,
            directions.half().numpy(),
            damping,
            none,
            np.empty(0, int),
            none,
        )

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        standard = torch.from_numpy((vectors - self.mean) / self.scale).float()
        directions = torch.from_numpy(self.directions).float()
        return unit((standard - (standard @ directions * torch.from_numpy(self.damping)) @ directions.T).numpy())

    def with_examples(self, vectors: np.ndarray, labels: np.ndarray, classes: int) -> Self:
        from sklearn.linear_model import Ridge

        gallery, labels = (
            np.vstack([self.gallery, self.embed(vectors).astype(np.float16)]),
            np.r_[self.labels, labels],
        )
        balance = 1 / np.bincount(labels)[labels]
        ridge = Ridge(RIDGE, fit_intercept=False)
        ridge.fit(gallery.astype(np.float32), np.eye(classes)[labels] - 1 / classes, balance / balance.mean())
        return replace(self, gallery=gallery, labels=labels, weights=ridge.coef_.astype(np.float32))

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return self.embed(vectors) @ self.weights.T

    def likeness(self, vectors: np.ndarray) -> np.ndarray:
        """The cosine to each class's mean example."""
        return self.embed(vectors) @ unit(_class_means(self.gallery, self.labels, len(self.weights))).T


@dataclass(frozen=True)
class Gaussian:
    """For a few measurements whose size matters, such as tempo: linear discriminant analysis with shrinkage."""

    mean: np.ndarray
    whitening: np.ndarray
    centres: np.ndarray  # (classes, width), whitened; NaN for a class with no example.
    temperature: float = 1.0

    @classmethod
    def _whitened(cls, vectors: np.ndarray, labels: np.ndarray) -> Self:
        from sklearn.covariance import empirical_covariance, ledoit_wolf_shrinkage

        residuals = vectors - _class_means(vectors, labels, labels.max() + 1)[labels]
        scale = np.sqrt(residuals.var(0) + 0.01 * vectors.var(0)) + 1e-6
        # With few takes for so many measurements, their correlations are mostly noise.
        share = max(ledoit_wolf_shrinkage(residuals / scale), LEAST_SHRINKAGE, 1 - len(vectors) / vectors.shape[1])
        values, axes = np.linalg.eigh(
            (1 - share) * empirical_covariance(residuals / scale) + share * np.eye(len(scale))
        )
        return cls(vectors.mean(0), axes / np.sqrt(values) / scale[:, None], np.empty((0, len(scale))))

    @classmethod
    def fit(cls, vectors: np.ndarray, labels: np.ndarray, standardise: bool = True) -> Self:
        """Cross-validation on these takes sets how sure it may be, so that a guess does not outvote other views."""
        present, index = np.unique(labels, return_inverse=True)
        part = np.argsort(np.argsort(index, kind="stable")) % INNER_FOLDS
        logits, truth = [np.empty((0, len(present)))], [np.empty(0, int)]
        for held in (part == number for number in np.unique(part)):
            if len(set(index[~held])) == len(present):
                inner = cls._whitened(vectors[~held], index[~held]).with_examples(
                    vectors[~held], index[~held], len(present)
                )
                logits.append(inner._logits(vectors[held]))
                truth.append(index[held])
        temperature = best_temperature(np.vstack(logits), np.concatenate(truth)) if truth[1:] else UNTESTED_TEMPERATURE
        return replace(cls._whitened(vectors, labels), temperature=temperature)

    def _logits(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.whitening @ self.centres.T - 0.5 * (self.centres**2).sum(1)

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors - self.mean) @ self.whitening)

    def with_examples(self, vectors: np.ndarray, labels: np.ndarray, classes: int) -> Self:
        centres = _class_means((vectors - self.mean) @ self.whitening, labels, classes)
        centres[np.bincount(labels, minlength=classes) == 0] = np.nan
        centres[: len(self.centres)] = self.centres
        return replace(self, centres=centres)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """Posteriors less chance, which puts them on the scale of the angular scores."""
        known = np.isfinite(self.centres[:, 0])
        posteriors = (
            torch.from_numpy(np.where(known, self._logits(vectors) / self.temperature, -np.inf)).softmax(1).numpy()
        )
        return np.where(known, posteriors - 1 / known.sum(), 0)

    def likeness(self, vectors: np.ndarray) -> np.ndarray:
        return self.embed(vectors) @ unit(np.nan_to_num(self.centres)).T
