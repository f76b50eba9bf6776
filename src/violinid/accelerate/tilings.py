"""How to convolve a tile with fewer products: Winograd's minimal filtering (Lavin and Gray, 2016).

Inputs and taps are read as polynomials and multiplied at a few points. Along one side, six outputs of
three taps then take 8 products and not 18. A strided filter is a sum of unstrided ones, one for each phase.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

POINTS = (0, 1, -1, 0.5, -0.5, 2, -2)  # And infinity. More would cost too much precision.
LONGEST_SIDE = 6
FILTER_COST = 32  # Transforming the filters takes as long as multiplying this many tiles by them.

Size = tuple[int, ...]


class Side(NamedTuple):
    """Three matrices that lead to the points: ``outputs = Aᵀ(B inputs * G taps)``, in the order B, G, A."""

    input_transform: np.ndarray
    filter_transform: np.ndarray
    output_transform: np.ndarray


def _evaluation(coefficients: int, points: int) -> np.ndarray:
    return np.vstack([np.vander(POINTS[: points - 1], coefficients, increasing=True), np.eye(coefficients)[-1]])


def _unstrided(outputs: int, taps: int) -> Side:
    inputs = outputs + taps - 1
    if inputs == outputs * taps:  # Nothing to save.
        output, tap = np.divmod(np.arange(inputs), taps)
        return Side(np.eye(inputs), np.eye(taps)[tap], np.eye(outputs)[output])
    return Side(np.linalg.inv(_evaluation(inputs, inputs)).T, _evaluation(taps, inputs), _evaluation(outputs, inputs))


@cache
def side(outputs: int, taps: int, stride: int) -> Side:
    """The transforms along one axis of a tile."""
    phases = [_unstrided(outputs, len(range(phase, taps, stride))) for phase in range(min(stride, taps))]

    def interleaved(blocks: list[np.ndarray]) -> np.ndarray:
        places = [phase + stride * np.arange(block.shape[1]) for phase, block in enumerate(blocks)]
        return torch.block_diag(*map(torch.from_numpy, blocks)).numpy()[:, np.concatenate(places).argsort()]

    input_transform, filter_transform, output_transform = map(list, zip(*phases, strict=True))
    return Side(interleaved(input_transform), interleaved(filter_transform), np.vstack(output_transform))


def can_tile(kernel: Size, stride: Size) -> bool:
    """Whether there are enough points for this filter."""
    return all(taps * step <= len(POINTS) for taps, step in zip(kernel, stride, strict=True))


@cache
def cheapest_tile(clips: int, output: Size, kernel: Size, stride: Size) -> Size:
    """Outputs along each side. Large tiles save most, but waste more at the edges and have larger filters."""

    def cost(tile: Size) -> float:
        points = np.prod([len(side(*each).input_transform) for each in zip(tile, kernel, stride, strict=True)])
        return float(points * (clips * np.ceil(np.divide(output, tile)).prod() + FILTER_COST))

    longest = [
        min(LONGEST_SIDE // step, len(POINTS) + 2 - taps) if taps > 1 else 1
        for taps, step in zip(kernel, stride, strict=True)
    ]
    return min(product(*(range(1, length + 1) for length in longest)), key=cost)
