"""3×3 convolutions by Winograd's minimal filtering (Lavin and Gray, 2016), for float32 on a processor.

A tile of 4×4 outputs takes 36 products for each pair of channels, where the direct way takes 144.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

OUTPUTS, INPUTS = 4, 6  # Along a tile's side.
VALUES_AT_ONCE = 2**15  # Tiles times channels: what keeps the products in the cache.
FEWEST_TILES, FEWEST_CHANNELS = 64, 64  # Below these, the transforms cost more than they save.


def _evaluation(coefficients: int) -> np.ndarray:
    """A polynomial's values at five points and at infinity. Points near 1 keep rounding errors small."""
    points = np.array([0, 0.625, -0.625, 1.5, -1.5])
    return np.vstack([np.vander(points, coefficients, increasing=True), np.eye(coefficients)[-1]])


OF_INPUT, OF_FILTER, OF_OUTPUT = (
    torch.from_numpy(np.kron(side, side)).float()
    for side in (np.linalg.inv(_evaluation(INPUTS)).T, _evaluation(3), _evaluation(OUTPUTS))
)


def repays(image: Tensor) -> bool:
    clips, channels, height, width = image.shape
    tiles = clips * -(-height // OUTPUTS) * -(-width // OUTPUTS)
    mostly_padding = tiles * OUTPUTS**2 > 1.4 * clips * height * width
    return channels >= FEWEST_CHANNELS and tiles >= FEWEST_TILES and not mostly_padding


def _tiles(image: Tensor, margin: int) -> Tensor:
    """(clips, rows, columns, side, side, channels), a view of the image padded with zeros to whole tiles."""
    pixels = image.permute(0, 2, 3, 1)
    padding = (0, 0, margin, margin + -image.shape[3] % OUTPUTS, margin, margin + -image.shape[2] % OUTPUTS)
    padded = functional.pad(pixels, padding) if any(padding) else pixels
    side = OUTPUTS + 2 * margin
    return padded.unfold(1, side, OUTPUTS).unfold(2, side, OUTPUTS).movedim(3, 5)


def _bands(tiles: Tensor, channels: int) -> Iterator[Tensor]:
    """A few rows of one clip, or a few clips."""
    rows = max(VALUES_AT_ONCE // (channels * tiles.shape[2]), 1)
    for clips in tiles.tensor_split(-(-len(tiles) // max(rows // tiles.shape[1], 1))):
        yield from clips.tensor_split(-(-tiles.shape[1] // rows), 1)


def _transformed(transform: Tensor, tiles: Tensor) -> Tensor:
    """From (tiles, points, channels) to the same. One product a tile spreads over the cores; one wide one does not."""
    return torch.bmm(transform.expand(len(tiles), -1, -1), tiles)


def _points(transform: Tensor, band: Tensor) -> Tensor:
    """(36, tiles, channels)."""
    return _transformed(transform, band.reshape(-1, transform.shape[1], band.shape[-1])).transpose(0, 1)


def _convolved(image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    filters = (OF_FILTER @ weight.permute(2, 3, 0, 1).reshape(9, -1)).unflatten(1, weight.shape[:2]).transpose(1, 2)
    tiles, channels = _tiles(image, 1), max(weight.shape[:2])
    output = image.new_empty(len(tiles), tiles.shape[1], OUTPUTS, tiles.shape[2], OUTPUTS, len(weight))
    for band, place in zip(_bands(tiles, channels), _bands(output.transpose(2, 3), channels), strict=True):
        products = torch.bmm(_points(OF_INPUT, band), filters).transpose(0, 1)
        torch.add(_transformed(OF_OUTPUT.T, products).view(place.shape), bias, out=place)
    whole = output.flatten(3, 4).flatten(1, 2)[:, : image.shape[2], : image.shape[3]]
    # Later layers write in place, which autograd allows only if this is no view.
    return whole.permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last).detach()


def _weight_gradient(image: Tensor, gradient: Tensor) -> Tensor:
    shape = gradient.shape[1], image.shape[1]
    products = image.new_zeros(INPUTS**2, *shape)
    for band, of_band in zip(
        _bands(_tiles(image, 1), max(shape)), _bands(_tiles(gradient, 0), max(shape)), strict=True
    ):
        products.baddbmm_(_points(OF_OUTPUT, of_band).transpose(1, 2), _points(OF_INPUT, band))
    return (OF_FILTER.T @ products.flatten(1)).view(3, 3, *shape).permute(2, 3, 0, 1)


class Winograd(torch.autograd.Function):
    """``conv2d(image, weight, bias, padding=1)``."""

    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(image, weight)
        return _convolved(image, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        image, weight = ctx.saved_tensors
        of_image = None
        if ctx.needs_input_grad[0]:
            of_image = _convolved(gradient, weight.flip(2, 3).transpose(0, 1), weight.new_zeros(weight.shape[1]))
        return of_image, _weight_gradient(image, gradient), gradient.sum((0, 2, 3))
