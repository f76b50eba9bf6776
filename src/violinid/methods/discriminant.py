"""From one view's vectors to scores. Both kinds can gain or lose a class without the old audio."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from violinid.methods.base import unit
from violinid.methods.quantised import quantised, restored
from violinid.methods.temperature import best_temperature

NUISANCE_DIRECTIONS = 400
STORED_EXAMPLES = 100  # More are pooled in the model file, where they serve only to enrol a player.
RIDGE, MOST_RIDGE = 1.0, 10.0
LEAST_SHRINKAGE = 0.3
INNER_FOLDS = 10
UNTESTED_TEMPERATURE = 1e5  # With one take of each player, it only breaks ties.

Labelled = tuple[np.ndarray, np.ndarray]  # Vectors, and their classes.


def _class_means(vectors: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    members = np.eye(classes, dtype=np.float32)[labels]
    return members.T @ vectors.astype(np.float32) / members.sum(0).clip(min=1)[:, None]


def _strongest(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The main directions of the rows, as columns, and the sum of squares along each.

    A randomised SVD, in a third of the time of torch's, most of which goes to QR decompositions.
    """

    def principal(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        exact = columns.astype(float)
        squares, axes = np.linalg.eigh(exact.T @ exact)
        squares, axes = squares[::-1].clip(min=0), axes[:, ::-1]
        return columns @ (axes / np.sqrt(squares + 1e-12 * squares[0] + 1e-30)).astype(np.float32), squares

    rows = rows.astype(np.float32, copy=False)
    size = len(rows), min(NUISANCE_DIRECTIONS, *rows.shape)
    if size[1] == len(rows):
        return principal(rows.T)
    basis = principal(rows @ (rows.T @ np.random.default_rng(0).standard_normal(size, np.float32)))[0]
    return principal(rows.T @ basis)


@dataclass(frozen=True)
class Angular:
    """For long vectors: damp what varies within a player, keep only the direction, and regress on the examples."""

    mean: np.ndarray
    scale: np.ndarray
    directions: np.ndarray  # (width, n) along which one player's windows vary: register, violin, room, session.
    scatter: np.ndarray  # The sum of squares along each…
    floor: float  # …and its mean over all directions.
    gallery: np.ndarray  # The examples, in units of ``scale``.
    labels: np.ndarray
    weights: np.ndarray  # (classes, width)
    ridge: float = 0.3  # That of files of formats 1 and 2.
    # Where examples were pooled, for each row of the gallery: how many, and the length of their mean embedding.
    pools: np.ndarray | None = None

    @classmethod
    def fit(cls, windows: Labelled, examples: Labelled, classes: int, standardise: bool) -> Self:
        """The windows show what varies within a player, and the longer examples are regressed on."""
        vectors, labels = windows
        spread = vectors.std(0)
        scale = spread + 1e-2 * spread.mean() + 1e-9 if standardise else np.ones_like(spread)
        means = _class_means(vectors, labels, classes)
        residuals = (vectors - means[labels]) / scale
        mean, none = means[np.unique(labels)].mean(0), np.empty(0)
        floor = float(np.square(residuals).sum()) / len(scale) + 1e-12
        gallery = (examples[0] - mean) / scale
        # Players weigh alike, so the few examples of a rare one would be learned by heart without more ridge.
        counts = np.unique(examples[1], return_counts=True)[1]
        ridge = float(np.clip(counts.mean() / counts.min() - 1, RIDGE, MOST_RIDGE))
        damping = *_strongest(residuals), floor
        return cls(mean, scale, *damping, gallery, examples[1], none, ridge)._regressed(classes)

    def on(self, examples: Labelled) -> Self:
        """The same damping, regressed on other examples."""
        gallery = (examples[0] - self.mean) / self.scale
        return replace(self, gallery=gallery, labels=examples[1])._regressed(len(self.weights))

    def with_class(self, windows: np.ndarray, examples: np.ndarray) -> Self:
        """Nearly a new fit. Were the newcomer's variation not damped too, it would draw others' takes."""
        number = len(self.weights)
        if not len(windows):
            return self._regressed(number + 1)
        residuals = (windows - windows.mean(0)) / self.scale
        directions, scatter = _strongest(np.vstack([self.directions.T * np.sqrt(self.scatter)[:, None], residuals]))
        shift = (windows.mean(0) - self.mean) / (number + 1)
        gallery = np.vstack([self.gallery, (examples - self.mean) / self.scale]) - shift / self.scale
        return replace(
            self,
            mean=self.mean + shift,
            directions=directions,
            scatter=scatter,
            floor=self.floor + float(np.square(residuals).sum()) / len(self.scale),
            gallery=gallery,
            pools=np.vstack([self._pools, np.ones((len(examples), 2))]),
            labels=np.r_[self.labels, [number] * len(examples)],
        )._regressed(number + 1)

    def without_class(self, number: int) -> Self:
        """Nearly a fit without that class. It keeps its column in the scores."""
        others, classes = self.labels != number, len(self.weights)
        if others.all() or not others.any():
            return self
        shift = -self.gallery[~others].mean(0) / (classes - 1)
        left = {"gallery": self.gallery[others] - shift, "labels": self.labels[others], "pools": self._pools[others]}
        damped = self._damped_gallery[others] - self._damped(shift[None])
        return replace(self, mean=self.mean + shift * self.scale, **left)._regressed(classes, damped)

    @property
    def _pools(self) -> np.ndarray:
        return np.ones((len(self.labels), 2)) if self.pools is None else self.pools

    @cached_property
    def _damped_gallery(self) -> np.ndarray:
        return self._damped(self.gallery)

    def _damped(self, standard: np.ndarray, gentler: float = 1.0) -> np.ndarray:
        floor = gentler * self.floor
        damping = 1 - np.sqrt((floor + self.scatter[-1]) / (floor + self.scatter))
        standard, axes = standard.astype(np.float32, copy=False), self.directions.astype(np.float32, copy=False)
        return standard - (standard @ axes * damping.astype(np.float32)) @ axes.T

    def _regressed(self, classes: int, damped_gallery: np.ndarray | None = None) -> Self:
        from sklearn.linear_model import ridge_regression

        damped, counts = self._damped_gallery if damped_gallery is None else damped_gallery, self._pools[:, 0]
        embedded = self._pools[:, 1:].astype(np.float32) * unit(damped)
        balance = counts / np.bincount(self.labels, counts)[self.labels]
        targets, balance = np.eye(classes)[self.labels] - 1 / classes, balance * counts.sum() / balance.sum()
        weights = ridge_regression(embedded, targets, self.ridge, sample_weight=balance, solver="cholesky")
        regressed = replace(self, weights=weights.astype(np.float32))
        vars(regressed)["_damped_gallery"] = damped
        return regressed

    @cached_property
    def centres(self) -> np.ndarray:
        """(classes, width) unit means of the embedded examples."""
        sums = self._pools.prod(1, keepdims=True) * unit(self._damped_gallery)
        return unit(_class_means(sums, self.labels, len(self.weights)))

    def _pooled(self) -> Self:
        """With about STORED_EXAMPLES rows in the gallery, on which a regression comes out nearly the same."""
        if len(self.labels) <= STORED_EXAMPLES:
            return self
        classes = [np.flatnonzero(self.labels == label) for label in np.unique(self.labels)]
        most = max(STORED_EXAMPLES // len(classes), 1)
        groups = [group for rows in classes for group in np.array_split(rows, min(most, len(rows)))]
        counts, lengths = self._pools.T
        members = np.zeros((len(groups), len(counts)), np.float32)
        for row, group in zip(members, groups, strict=True):
            row[group] = counts[group]
        shares = members * (lengths / (np.linalg.norm(self._damped_gallery, axis=1) + 1e-12)).astype(np.float32)
        pools = np.c_[members.sum(1), np.linalg.norm(shares @ self._damped_gallery, axis=1) / members.sum(1)]
        gallery = shares @ self.gallery / shares.sum(1, keepdims=True).clip(min=1e-12)
        return replace(self, gallery=gallery, labels=self.labels[[group[0] for group in groups]], pools=pools)

    def state(self) -> dict[str, Any]:
        """Arrays, tensors and plain types, for the model file."""
        state = asdict(self._pooled())
        state |= {name: quantised(state[name]) for name in ("gallery", "weights")}
        state["axes"] = quantised(state.pop("directions").T)
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The classifier that gave ``state``."""
        fields = {name: restored(value) for name, value in state.items() if name != "centres"}
        directions = fields.pop("axes").T if "axes" in fields else fields["directions"].astype(np.float32)
        return cls(**fields | {"directions": directions})

    def embed(self, vectors: np.ndarray, gentler: float = 1.0) -> np.ndarray:
        """(rows, width) unit vectors. A direction must vary ``gentler`` times as much to be damped as much."""
        return unit(self._damped((vectors - self.mean) / self.scale, gentler))

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes) from (rows, width) vectors."""
        return self.embed(vectors) @ self.weights.T

    def likeness(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes) cosines to each class's centre."""
        return self.embed(vectors) @ self.centres.T


@dataclass(frozen=True)
class Gaussian:
    """For a few measurements whose size matters, such as tempo: linear discriminant analysis with shrinkage."""

    mean: np.ndarray
    whitening: np.ndarray
    centres: np.ndarray  # (classes, width), whitened; NaN for a class with no example.
    temperature: float = 1.0

    @classmethod
    def _whitened(cls, vectors: np.ndarray, labels: np.ndarray, classes: int) -> Self:
        from sklearn.covariance import empirical_covariance, ledoit_wolf_shrinkage

        means = _class_means(vectors, labels, classes)
        residuals = vectors - means[labels]
        scale = np.sqrt(residuals.var(0) + 0.01 * vectors.var(0)) + 1e-6
        # With few takes for so many measurements, their correlations are mostly noise.
        share = max(ledoit_wolf_shrinkage(residuals / scale), LEAST_SHRINKAGE, 1 - len(vectors) / vectors.shape[1])
        values, axes = np.linalg.eigh(
            (1 - share) * empirical_covariance(residuals / scale) + share * np.eye(len(scale))
        )
        means[np.bincount(labels, minlength=classes) == 0] = np.nan
        whitening = axes / np.sqrt(values) / scale[:, None]
        return cls(vectors.mean(0), whitening, (means - vectors.mean(0)) @ whitening)

    @classmethod
    def fit(cls, windows: Labelled, examples: Labelled, classes: int, standardise: bool) -> Self:
        """Cross-validation on these takes sets how sure it may be, so that a guess does not outvote other views."""
        vectors, labels = examples
        present, index = np.unique(labels, return_inverse=True)
        part = np.argsort(np.argsort(index, kind="stable")) % INNER_FOLDS
        logits, truth = [np.empty((0, len(present)))], [np.empty(0, int)]
        for held in (part == number for number in np.unique(part)):
            if len(set(index[~held])) == len(present):
                inner = cls._whitened(vectors[~held], index[~held], len(present))
                logits.append(inner._logits(vectors[held]))
                truth.append(index[held])
        temperature = best_temperature(np.vstack(logits), np.concatenate(truth)) if truth[1:] else UNTESTED_TEMPERATURE
        return replace(cls._whitened(vectors, labels, classes), temperature=temperature)

    def state(self) -> dict[str, Any]:
        """Arrays and plain types, for the model file."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The classifier that gave ``state``."""
        return cls(**state)

    def _logits(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) @ self.whitening @ self.centres.T - 0.5 * (self.centres**2).sum(1)

    def embed(self, vectors: np.ndarray, gentler: float = 1.0) -> np.ndarray:
        """(rows, width) whitened unit vectors. Nothing is damped, so ``gentler`` has no effect."""
        return unit((vectors - self.mean) @ self.whitening)

    def with_class(self, windows: np.ndarray, examples: np.ndarray) -> Self:
        """A copy with one more class, from the newcomer's (n, width) vectors."""
        centre = (examples.mean(0) - self.mean) @ self.whitening if len(examples) else self.mean * np.nan
        return replace(self, centres=np.vstack([self.centres, centre]))

    def without_class(self, number: int) -> Self:
        """Nearly a fit without that class. It keeps its column in the scores."""
        centres = np.where(np.arange(len(self.centres))[:, None] == number, np.nan, self.centres)
        if np.isnan(centres).all():
            return self
        middle = np.nanmean(centres, 0)
        return replace(self, mean=self.mean + np.linalg.solve(self.whitening.T, middle), centres=centres - middle)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """Posteriors less chance, which puts them on the scale of the angular scores."""
        known = np.isfinite(self.centres[:, 0])
        posteriors = (
            torch.from_numpy(np.where(known, self._logits(vectors) / self.temperature, -np.inf)).softmax(1).numpy()
        )
        return np.where(known, posteriors - 1 / known.sum(), 0)

    def likeness(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, classes) cosines to each class's centre."""
        return self.embed(vectors) @ unit(np.nan_to_num(self.centres)).T
