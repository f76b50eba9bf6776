"""Compiled loops between a channels-last image and its transformed tiles, each the other's transpose."""

from typing import NamedTuple

import numpy as np

from violinid.accelerate.compiled import compiled, inlined

TERMS = 7  # The most that a row of a transform holds.


class Grid(NamedTuple):
    """Where a clip's tiles lie."""

    rows: int
    columns: int
    row_step: int
    column_step: int
    top: int
    left: int


def sparse(matrix: np.ndarray) -> np.ndarray:
    """(rows, 2, TERMS): the places and the values of each row's terms, zeros last."""
    padded = np.pad(np.where(np.abs(matrix) < 1e-9, 0, matrix), ((0, 0), (0, TERMS)))
    places = np.argsort(padded == 0, axis=1, kind="stable")[:, :TERMS]
    values = np.take_along_axis(padded, places, 1)
    assert np.count_nonzero(values) == np.count_nonzero(padded)
    return np.stack([np.where(values, places, places[:, :1]), values], 1).astype(np.float32)


@inlined
def _combine(terms: np.ndarray, source: np.ndarray, step: int, out: np.ndarray, add: bool) -> None:
    """One row of a sparse matrix times ``source[::step]``, which is (places, channels)."""
    p0, p1, p2, p3, p4, p5, p6 = terms[0]
    w0, w1, w2, w3, w4, w5, w6 = terms[1]
    for c in range(len(out)):
        total = w0 * source[np.uint32(p0) * np.uint32(step), c] + w1 * source[np.uint32(p1) * np.uint32(step), c]
        if w2:
            total += w2 * source[np.uint32(p2) * np.uint32(step), c]
            total += w3 * source[np.uint32(p3) * np.uint32(step), c]
            if w4:
                total += w4 * source[np.uint32(p4) * np.uint32(step), c]
                total += w5 * source[np.uint32(p5) * np.uint32(step), c]
                total += w6 * source[np.uint32(p6) * np.uint32(step), c]
        out[c] = out[c] + total if add else total


@inlined
def _corner(grid: Grid, tile: int) -> tuple[int, int, int]:
    clip, place = divmod(tile, grid.rows * grid.columns)
    row, column = divmod(place, grid.columns)
    return clip, grid.top + row * grid.row_step, grid.left + column * grid.column_step


@compiled
def gather(
    grid: Grid,
    size: tuple[int, int],
    down: np.ndarray,
    across: np.ndarray,
    first: int,
    last: int,
    image: np.ndarray,
    points: np.ndarray,
) -> None:
    """Transform the tiles from ``first`` to ``last``, each of ``size`` pixels, into (points, tiles, channels)."""
    _, height, width, channels = image.shape
    points[:, last - first :] = 0  # The products take in the spare room too.
    padded = np.empty((size[1], channels), np.float32)
    halfway = np.empty((len(across), size[0], channels), np.float32)
    for tile in range(last - first):
        clip, top, left = _corner(grid, first + tile)
        for y in range(size[0]):
            if 0 <= top + y < height and 0 <= left <= width - size[1]:
                line = image[clip, top + y, left:]
            else:
                line = padded
                for x in range(size[1]):
                    inside = 0 <= top + y < height and 0 <= left + x < width
                    for c in range(channels):
                        line[x, c] = image[clip, top + y, left + x, c] if inside else 0
            for column in range(len(across)):
                _combine(across[column], line, 1, points[column, tile] if len(down) == 1 else halfway[column, y], False)
        if len(down) > 1:  # A height of 1 needs no transform.
            for column in range(len(across)):
                for row in range(len(down)):
                    _combine(down[row], halfway[column], 1, points[column * len(down) + row, tile], False)


@compiled
def scatter(
    grid: Grid,
    size: tuple[int, int],
    down: np.ndarray,
    across: np.ndarray,
    first: int,
    last: int,
    points: np.ndarray,
    image: np.ndarray,
    add: bool,
) -> None:
    """Transform tiles of ``size`` points into the image. What falls outside it is dropped."""
    _, height, width, channels = image.shape
    halfway = np.empty((len(down), size[1], channels), np.float32)
    rows, room = points.reshape(-1, channels), points.shape[1]
    for tile in range(last - first):
        clip, top, left = _corner(grid, first + tile)
        if size[0] > 1:
            for column in range(size[1]):
                for y in range(len(down)):
                    _combine(down[y], rows[column * size[0] * room + tile :], room, halfway[y, column], False)
        for y in range(max(-top, 0), min(len(down), height - top)):
            line, step = (halfway[y], 1) if size[0] > 1 else (rows[tile:], room)
            for x in range(max(-left, 0), min(len(across), width - left)):
                _combine(across[x], line, step, image[clip, top + y, left + x], add)
