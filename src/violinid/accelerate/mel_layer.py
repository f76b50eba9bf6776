"""3×3 filters on a one-channel image, where writing the responses to memory costs more than computing them."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from torch import Tensor

from violinid.accelerate.compiled import compiled, pixels
from violinid.accelerate.first_layer import FirstLayer
from violinid.accelerate.pooling_loops import find_peaks
from violinid.accelerate.threads import spread
from violinid.networks.blocks import Size

WINDOWS_AT_ONCE = 16  # Their responses stay in the nearest cache.


@cache
def _convolved_peaks(channels: int) -> Callable[..., None]:
    """The loop takes a third less time when the compiler knows the number of channels."""

    @compiled
    def loop(
        image: np.ndarray,
        taps: np.ndarray,
        shift: np.ndarray,
        pool: Size,
        peaks: np.ndarray,
        places: np.ndarray,
        start: int,
        stop: int,
    ) -> None:
        rows, columns = peaks.shape[1:3]
        responses = np.empty((1, pool[0], WINDOWS_AT_ONCE * pool[1], channels), np.float32)
        scales, kept = np.ones((1, 1, channels), np.float32), min(len(places), 1)
        all_peaks, all_places = peaks.reshape(-1, channels), places.reshape(-1, channels)
        for line in range(start, stop):
            clip, row = divmod(line, rows)
            for first in range(0, columns, WINDOWS_AT_ONCE):
                count = min(WINDOWS_AT_ONCE, columns - first)
                for y in range(pool[0]):
                    seen = image[clip, row * pool[0] + y :, first * pool[1] :]
                    for x in range(count * pool[1]):
                        a, b, c = seen[0, x], seen[0, x + 1], seen[0, x + 2]
                        d, e, f = seen[1, x], seen[1, x + 1], seen[1, x + 2]
                        g, h, i = seen[2, x], seen[2, x + 1], seen[2, x + 2]
                        for k in range(channels):
                            total = a * taps[k] + b * taps[k + channels] + c * taps[k + 2 * channels]
                            total += d * taps[k + 3 * channels] + e * taps[k + 4 * channels]
                            total += f * taps[k + 5 * channels] + g * taps[k + 6 * channels]
                            total += h * taps[k + 7 * channels] + i * taps[k + 8 * channels]
                            responses[0, y, x, k] = total
                at = line * columns + first
                some_peaks = all_peaks[at : at + count].reshape(1, 1, count, channels)
                some_places = all_places[at : at + count].reshape(kept, 1, count, channels)
                find_peaks((responses, responses), scales, shift, pool, 0.0, some_peaks, some_places, 0, count)

    return loop


class MelLayer(FirstLayer):
    """Convolves and pools a few windows at a time."""

    def search(self, image: Tensor, weight: Tensor, shift: Tensor, peaks: Tensor, places: Tensor) -> None:
        bands, taps, shifts = (each.contiguous().numpy() for each in (image[:, 0], weight.flatten(1).T, shift[None]))
        loop = partial(
            _convolved_peaks(len(weight)), bands, taps.ravel(), shifts, self.window, pixels(peaks), pixels(places)
        )
        spread(loop, len(peaks) * peaks.shape[2])
