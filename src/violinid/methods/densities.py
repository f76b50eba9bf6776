"""Histogram, KDE and GMM estimates and their KL divergences, all from counts on one fine grid.

Counts add up, so a take of any length, or a group of takes, costs the same to compare.
"""

import numpy as np

CELLS_A_BIN = 8
SMOOTHING = 0.5  # Counts a bin that a performer borrows from all performers, so that no divergence is infinite.
COMPONENTS, EM_STEPS = 3, 30
DENSITIES = ("histogram", "kde", "gmm")

Mixture = tuple[np.ndarray, np.ndarray, np.ndarray]  # Weights, means and variances, components last.


def grid_range(values: np.ndarray) -> np.ndarray:
    """(2, dimensions) bounds from training values. The rare values outside fall into the end cells."""
    low, high = np.percentile(values, [0.1, 99.9], axis=0)
    return np.array([low, np.maximum(high, low + 1e-9)])


def grid_counts(values: np.ndarray, bounds: np.ndarray, cells: int, window: np.ndarray, windows: int) -> np.ndarray:
    """(windows, dimensions, cells)."""
    dimensions = values.shape[1]
    cell = ((values - bounds[0]) * (cells / (bounds[1] - bounds[0]))).clip(0, cells - 1).astype(int)
    flat = (window[:, None] * dimensions + np.arange(dimensions)) * cells + cell
    return (
        np.bincount(flat.ravel(), minlength=windows * dimensions * cells)
        .reshape(windows, dimensions, cells)
        .astype(np.float32)
    )


def _normalised(counts: np.ndarray, smoothing: float) -> np.ndarray:
    return (counts + smoothing) / (counts + smoothing).sum(-1, keepdims=True)


def histogram(counts: np.ndarray) -> np.ndarray:
    """(…, bins) shares from (…, cells) counts."""
    return _normalised(counts.reshape(*counts.shape[:-1], -1, CELLS_A_BIN).sum(-1, dtype=float), 1e-9)


def _moments(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    place, shares = np.arange(counts.shape[-1]), _normalised(counts.astype(float), 1e-9)
    mean = (shares * place).sum(-1, keepdims=True)
    return mean, (shares * (place - mean) ** 2).sum(-1, keepdims=True)


def kde(counts: np.ndarray, bandwidth: float) -> np.ndarray:
    """A Gaussian kernel of ``bandwidth`` times Scott's rule."""
    cells = counts.shape[-1]
    width = (bandwidth * np.sqrt(_moments(counts)[1]) * counts.sum(-1, keepdims=True).clip(min=1) ** -0.2).clip(min=0.7)
    response = np.exp(-2 * (np.pi * width * np.fft.rfftfreq(2 * cells)) ** 2)
    smooth = np.fft.irfft(np.fft.rfft(counts, 2 * cells) * response)[..., :cells]
    return _normalised(smooth.clip(min=0), 1e-9)


def gmm(counts: np.ndarray) -> Mixture:
    """Three components by expectation-maximisation, for all rows at once."""
    place = np.arange(counts.shape[-1], dtype=np.float32)
    shares = _normalised(counts, 1e-6)[..., None, :]
    mean, variance = _moments(counts)
    means = (mean + np.sqrt(variance) * np.linspace(-1, 1, COMPONENTS)).astype(np.float32)
    variances, weights = (
        np.zeros_like(means) + variance.astype(np.float32) / 2 + 1,
        np.full_like(means, 1 / COMPONENTS),
    )
    for _ in range(EM_STEPS):
        squares = (place - means[..., None]) ** 2
        density = (weights / np.sqrt(variances))[..., None] * np.exp(
            (squares / (-2 * variances[..., None])).clip(min=-50)
        )
        own = shares * density / density.sum(-2, keepdims=True)
        weights = own.sum(-1) + 1e-9
        means = own @ place / weights
        variances = (own @ place**2 / weights - means**2).clip(min=0) + 1
    return weights, means, variances


def discrete_divergence(tests: np.ndarray, performers: np.ndarray) -> np.ndarray:
    """(tests, performers) D(test ‖ performer), summed over the dimensions of (rows, dimensions, bins) densities."""
    tests = tests.reshape(len(tests), -1)
    return (tests * np.log(tests)).sum(1, keepdims=True) - tests @ np.log(performers).reshape(len(performers), -1).T


def mixture_divergence(tests: Mixture, performers: Mixture) -> np.ndarray:
    """The matching-based approximation (Goldberger et al., 2003): each test component against its best partner."""
    weight, mean, variance = (part[:, None, :, :, None] for part in tests)
    other_weight, other_mean, other_variance = (part[None, :, :, None, :] for part in performers)
    gaussian = 0.5 * (np.log(other_variance / variance) + (variance + (mean - other_mean) ** 2) / other_variance - 1)
    return (weight[..., 0] * (gaussian + np.log(weight / other_weight)).min(-1)).sum((2, 3))


def divergence(tests: np.ndarray, performers: np.ndarray, density: str, bandwidth: float) -> np.ndarray:
    """From (tests, dimensions, cells) and (performers, dimensions, cells) counts."""
    performers = performers + _normalised(performers.sum(0), 0.1) * np.float32(
        SMOOTHING * tests.shape[-1] / CELLS_A_BIN
    )
    if density == "gmm":
        return mixture_divergence(gmm(tests), gmm(performers))
    if density == "kde":
        return discrete_divergence(kde(tests, bandwidth), kde(performers, bandwidth))
    return discrete_divergence(histogram(tests), histogram(performers))
