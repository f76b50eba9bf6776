"""A convolution and its gradients as matrix products of transformed tiles, for float32 on a CPU."""

from collections.abc import Iterator
from functools import cache, reduce
from math import ceil, prod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from violinid.accelerate import tiles
from violinid.accelerate.compiled import blank, pixels
from violinid.accelerate.threads import even_spans, spread
from violinid.accelerate.tilings import FILTER_COST, Size, cheapest_tile, side

# Enough for efficient products, and few enough to stay in the cache.
TILES_AT_ONCE, POINTS_AT_ONCE = 96, 4096
LEAST_SAVING = 1.7  # Below this, the stock forward pass is faster. Its backward pass never is.

Band = tuple[int, int]


class _Transform:
    """Between an image and the points of its tiles, which are (points, tiles, channels)."""

    def __init__(self, down: np.ndarray, across: np.ndarray, grid: tiles.Grid) -> None:
        self.there = grid, (down.shape[1], across.shape[1]), tiles.sparse(down), tiles.sparse(across)
        self.back = grid, (len(down), len(across)), tiles.sparse(down.T), tiles.sparse(across.T)

    def gather(self, image: np.ndarray, band: Band, points: Tensor) -> None:
        tiles.gather(*self.there, *band, image, points.numpy())

    def scatter(self, points: Tensor, band: Band, image: np.ndarray, add: bool) -> None:
        tiles.scatter(*self.back, *band, points.numpy(), image, add)


@cache
class _Plan:
    def __init__(self, clips: int, size: Size, kernel: Size, stride: Size, padding: Size) -> None:
        self.output = tuple(((np.add(size, np.multiply(2, padding)) - kernel) // stride + 1).tolist())
        tile = cheapest_tile(clips, self.output, kernel, stride)
        down, across = map(side, tile, kernel, stride)
        rows, columns = (ceil(length / part) for length, part in zip(self.output, tile, strict=True))
        self.tiles, self.points = rows * columns, len(down.input_transform) * len(across.input_transform)
        self.saving = clips * prod(self.output + kernel) / (self.points * (clips * self.tiles + FILTER_COST))
        reading = tiles.Grid(rows, columns, tile[0] * stride[0], tile[1] * stride[1], -padding[0], -padding[1])
        self.input_transform = _Transform(down.input_transform, across.input_transform, reading)
        self.output_transform = _Transform(
            down.output_transform, across.output_transform, tiles.Grid(rows, columns, tile[0], tile[1], 0, 0)
        )
        self.filter_transform = _Transform(down.filter_transform, across.filter_transform, tiles.Grid(1, 1, 0, 0, 0, 0))

    def filters(self, weight: Tensor) -> Tensor:
        """(points, outputs, inputs): each filter is an image of one tile."""
        filters = torch.empty(self.points, *weight.shape[:2])
        self.filter_transform.gather(pixels(weight), (0, len(weight)), filters)
        return filters

    def bands(self, start: int, stop: int, weight: Tensor) -> Iterator[tuple[Band, Tensor, Tensor]]:
        """A few tiles at a time, with room for the points of their inputs and outputs."""
        count = ceil((stop - start) / max(TILES_AT_ONCE, POINTS_AT_ONCE // self.points))
        room = 4 * ceil((stop - start) / count / 4)  # Products take rows in fours.
        outputs, inputs = (torch.empty(self.points, room, channels) for channels in weight.shape[:2])
        for band in even_spans(start, stop, count):
            yield band, inputs, outputs


class Winograd(torch.autograd.Function):
    """``conv2d`` without a bias."""

    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, stride: Size, padding: Size) -> Tensor:
        plan = ctx.plan = _Plan(len(image), image.shape[2:], weight.shape[2:], stride, padding)
        ctx.save_for_backward(image, weight)
        assert image.shape[1] == weight.shape[1]  # The compiled loops check no bounds.
        if plan.saving < LEAST_SAVING:
            return functional.conv2d(image, weight, None, stride, padding)
        output, filters = blank((len(image), len(weight), *plan.output)), plan.filters(weight)
        source, responses = pixels(image), pixels(output)

        def convolve(start: int, stop: int) -> None:
            for band, inputs, outputs in plan.bands(start, stop, weight):
                plan.input_transform.gather(source, band, inputs)
                torch.bmm(inputs, filters.mT, out=outputs)
                plan.output_transform.scatter(outputs, band, responses, add=False)

        spread(convolve, len(image) * plan.tiles)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (image, weight), plan = ctx.saved_tensors, ctx.plan
        grad_image, filters = blank(image.shape), plan.filters(weight)
        source, grad_source, grad_responses = pixels(image), pixels(grad_image), pixels(gradient)

        def differentiate(start: int, stop: int) -> Tensor:
            grad_filters = torch.zeros(filters.shape)
            grad_source[start:stop] = 0
            for band, inputs, outputs in plan.bands(start * plan.tiles, stop * plan.tiles, weight):
                plan.input_transform.gather(source, band, inputs)
                plan.output_transform.gather(grad_responses, band, outputs)
                grad_filters.baddbmm_(outputs.mT, inputs)
                if ctx.needs_input_grad[0]:
                    torch.bmm(outputs, filters, out=inputs)
                    plan.input_transform.scatter(inputs, band, grad_source, add=True)
            grad_weight = blank(weight.shape)
            plan.filter_transform.scatter(grad_filters, (0, len(weight)), pixels(grad_weight), add=False)
            return grad_weight

        grad_weights = spread(differentiate, len(image))  # Input tiles overlap, so each thread takes whole clips.
        return grad_image, reduce(Tensor.add_, grad_weights), None, None
