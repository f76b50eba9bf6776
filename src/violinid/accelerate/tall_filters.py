"""Filters that span much of a one-channel image's height, pooled over all of it."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from violinid.accelerate.compiled import compiled, pixels, storable
from violinid.accelerate.first_layer import FirstLayer
from violinid.accelerate.pooling_loops import NOWHERE
from violinid.accelerate.threads import spread
from violinid.core.hardware import in_float32

FRAMES_AT_ONCE = 48


def _waves(length: int, period: int) -> Tensor:
    """(2, period / 2, length): cosines and sines of half-integer frequencies, with phase 0 in the middle."""
    frequencies = 2 * torch.pi * (torch.arange(period // 2, dtype=torch.float64) + 0.5) / period
    phases = torch.outer(frequencies, torch.arange(length) - (length - 1) / 2)
    return torch.stack([phases.cos(), phases.sin()]).float()


@cache
def _bases(height: int, taps: int) -> tuple[Tensor, Tensor, Tensor]:
    """The transforms of the image and of the filters, and the inverse, which leads to the filters' places."""
    period = height + height % 2
    return _waves(height, period), _waves(taps, period) * 2 / period, _waves(height - taps + 1, period).mT.contiguous()


@compiled
def _mirrored_peaks(halves: np.ndarray, count: int, shift: np.ndarray, peaks: np.ndarray, places: np.ndarray) -> None:
    """Places equally far from the middle respond with even + odd and even - odd, so one half tells both."""
    even, odd = halves[0], halves[1]
    best, best_place = np.full(len(peaks), -np.inf, np.float32), np.zeros(len(peaks), np.int32)
    for distance in range(len(even)):
        above = np.int32(count // 2 + distance)
        below = np.int32(count - 1 - above)
        for at in range(len(peaks)):
            value = even[distance, at] + abs(odd[distance, at])
            if len(places):
                before, place = best_place[at], above if odd[distance, at] > 0 else below
                best_place[at] = before + np.int32(value > best[at]) * (place - before)
            best[at] = np.maximum(value, best[at])
    for first in range(0, len(peaks), len(shift)):
        for c in range(len(shift)):
            own = np.uint64(first + c)  # Unsigned, or numba would check for a negative index.
            peak = np.maximum(best[own] + shift[c], np.float32(0))
            peaks[own] = storable(peak, peaks)
            if len(places):
                places[own] = best_place[own] if peak > 0 else NOWHERE


class TallConvNorm(FirstLayer):
    """On a CPU the filters slide by a Fourier transform, with under half of the arithmetic."""

    def stock(self, image: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        # With the filter's height as channels, this is a dense matrix product; with one channel it crawls.
        stacked = image[:, 0].unfold(1, weight.shape[2], 1).permute(0, 3, 1, 2)
        return super().stock(stacked, weight.transpose(1, 2), bias)

    def _factors(self, image: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Matrices whose products, (frequencies, clips × frames, filters), are the responses' cosine and sine parts."""
        image_basis, filter_basis, _ = _bases(image.shape[2], weight.shape[2])
        spectra = torch.einsum("pfh,bht->fpbt", image_basis, image[:, 0])
        delayed = spectra.unfold(3, weight.shape[3], 1).movedim(4, 2)
        cosines, sines = torch.einsum("pfh,cht->pftc", filter_basis, weight[:, 0])
        rotations = torch.cat([torch.cat([cosines, sines], 1), torch.cat([-sines, cosines], 1)])
        return torch.cat([delayed, delayed]).flatten(3).flatten(1, 2).mT, rotations

    def search(self, image: Tensor, weight: Tensor, shift: Tensor, peaks: Tensor, places: Tensor) -> None:
        inverse = _bases(image.shape[2], weight.shape[2])[2]
        if inverse.shape[1] != self.window[0]:  # The pool does not span the whole height.
            return super().search(image, weight, shift, peaks, places)
        with in_float32(image):
            spectra, rotations = self._factors(image, weight)
        count = inverse.shape[1]
        upper_half = inverse[:, count // 2 :]
        all_peaks, all_places = pixels(peaks).reshape(-1), pixels(places).reshape(-1)

        def slide(start: int, stop: int) -> None:
            products, halves = torch.empty(0), torch.empty(0)  # Reused, so that they stay in the cache.
            for first in range(start, stop, FRAMES_AT_ONCE):
                last = min(first + FRAMES_AT_ONCE, stop)
                torch.bmm(spectra[:, first:last], rotations, out=products.resize_(0))
                torch.bmm(upper_half, products.view(*upper_half.shape[::2], -1), out=halves.resize_(0))
                span = slice(first * len(weight), last * len(weight))
                _mirrored_peaks(halves.numpy(), count, shift.numpy(), all_peaks[span], all_places[span])

        spread(slide, spectra.shape[1])
