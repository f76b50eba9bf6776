"""Compiled passes for scaling, adding, pooling and rectifying at once. Each call takes a span of columns.

Scales and shifts are (clips, channels).
"""

from typing import NamedTuple

import numpy as np

from violinid.accelerate.compiled import compiled, inlined, loaded, storable

NOWHERE = -1  # The place of a peak that the floor has cut off.


@compiled
def power_sums(image: np.ndarray, start: int, stop: int) -> np.ndarray:
    """(2, clips, channels): the sums of the values and of their squares."""
    clips, height, _, channels = image.shape
    sums = np.zeros((2, clips, channels))
    for clip in range(clips):
        for y in range(height):
            for x in range(start, stop):
                for c in range(channels):
                    value = np.float64(loaded(image[clip, y, x, c]))
                    sums[0, clip, c] += value
                    sums[1, clip, c] += value * value
    return sums


@compiled
def find_peaks(
    images: tuple[np.ndarray, np.ndarray],
    scales: np.ndarray,
    shift: np.ndarray,
    pool: tuple[int, int],
    floor: float,
    peaks: np.ndarray,
    places: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """The largest ``scales @ images + shift`` in each window, and its place there if ``places`` has room."""
    first, second = images
    clips, height, _, channels = peaks.shape
    best, best_place = np.full(channels, floor, np.float32), np.full(channels, NOWHERE, np.int32)
    for clip in range(clips):
        for row in range(height):
            for column in range(start, stop):
                place = np.int32(0)
                for y in range(row * pool[0], (row + 1) * pool[0]):
                    for x in range(column * pool[1], (column + 1) * pool[1]):
                        for c in range(channels):
                            value = loaded(first[clip, y, x, c]) * scales[0, clip, c] + shift[clip, c]
                            if len(scales) > 1:
                                value += loaded(second[clip, y, x, c]) * scales[1, clip, c]
                            best_place[c] = max(best_place[c], np.int32(place if value > best[c] else NOWHERE))
                            best[c] = np.maximum(value, best[c])
                        place = np.int32(place + 1)
                if len(places):
                    for c in range(channels):
                        places[clip, row, column, c] = best_place[c]
                        best_place[c] = NOWHERE
                for c in range(channels):
                    peaks[clip, row, column, c] = storable(best[c], peaks)
                    best[c] = floor


class Routing(NamedTuple):
    """The peaks' gradient, and where each came from."""

    grad_peaks: np.ndarray
    places: np.ndarray
    pool: tuple[int, int]


@inlined
def _window(y: int, x: int, pool: tuple[int, int], places: np.ndarray) -> tuple[int, int, np.int16]:
    """The window's row and column, and the place in it. What the pool leaves over gets a place that no peak has."""
    row, column = y // pool[0], x // pool[1]
    if row >= places.shape[1] or column >= places.shape[2]:
        return 0, 0, np.int16(NOWHERE - 1)
    return row, column, np.int16((y - row * pool[0]) * pool[1] + x - column * pool[1])


@compiled
def peak_sums(image: np.ndarray, routing: Routing, start: int, stop: int) -> np.ndarray:
    """(2, clips, channels): the gradients of the shift and of the image's scale."""
    (clips, height, _, channels), (grad_peaks, places, pool) = image.shape, routing
    sums = np.zeros((2, clips, channels))
    for clip in range(clips):
        for y in range(height):
            line = np.zeros((2, channels), np.float32)
            for x in range(start, stop):
                row, column, place = _window(y, x, pool, places)
                for c in range(channels):
                    at = clip, row, column, c
                    gradient = loaded(grad_peaks[at]) * np.float32(places[at] == place)
                    line[0, c] += gradient
                    line[1, c] += gradient * loaded(image[clip, y, x, c])
            for c in range(channels):
                sums[0, clip, c] += line[0, c]
                sums[1, clip, c] += line[1, c]
    return sums


@compiled
def image_gradient(
    image: np.ndarray, routing: Routing, factors: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """``factors`` are those of the peaks' gradient, of 1 and of the image."""
    (clips, height, _, channels), (grad_peaks, places, pool) = image.shape, routing
    for clip in range(clips):
        for y in range(height):
            for x in range(start, stop):
                row, column, place = _window(y, x, pool, places)
                for c in range(channels):
                    at = clip, row, column, c
                    gradient = loaded(grad_peaks[at]) * np.float32(places[at] == place)
                    value = gradient * factors[0, clip, c] + factors[1, clip, c]
                    out[clip, y, x, c] = storable(value + loaded(image[clip, y, x, c]) * factors[2, clip, c], out)
