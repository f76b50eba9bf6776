"""A pooled layer on an image of few channels, whose responses are the largest tensor of a network.

Training on a CPU never keeps them. The norm's statistics come from the image's patches, the norm is
folded into the filters, and the gradient passes through the peaks alone.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from violinid.accelerate.compiled import pixels
from violinid.accelerate.conv_norm import FastConvNorm, padding_of, pool_size
from violinid.accelerate.convolution import convolve
from violinid.accelerate.patch_moments import response_moments
from violinid.accelerate.scaled import blank_peaks, fill_peaks
from violinid.accelerate.sparse_gradient import through_peaks, whole_vectors
from violinid.accelerate.threads import spread
from violinid.core.hardware import in_float32
from violinid.networks.blocks import Size


def _by_frame(image: Tensor) -> Tensor:
    """(count, time, bands, channels), in which a tall patch is a few long runs."""
    return image.permute(0, 3, 2, 1).contiguous()


class _SparseGradient(torch.autograd.Function):
    """Gives peaks that were found without autograd their gradient."""

    @staticmethod
    def forward(
        ctx: Any, frames: Tensor, filters: Tensor, shift: Tensor, pool: Size, found: tuple[Tensor, Tensor]
    ) -> Tensor:
        ctx.save_for_backward(frames, filters, found[1])
        ctx.pool = pool
        return found[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        frames, filters, places = (each.detach() for each in ctx.saved_tensors)
        grad_frames, taps = torch.zeros_like(frames), filters[0].numel()
        padded = functional.pad(filters.flatten(1), (0, whole_vectors(taps) - taps))
        loop = partial(through_peaks, filters.shape[1], filters[0, 0].numel(), frames.shape[3])
        inputs = frames.flatten(2).numpy(), padded.numpy(), ctx.pool, pixels(gradient), pixels(places)
        parts = spread(partial(loop, *inputs, grad_frames.flatten(2).numpy()), len(frames))
        grad_padded = torch.from_numpy(np.sum(parts, 0))
        return grad_frames, grad_padded[:, :taps].reshape(filters.shape), grad_padded[:, taps], None, None


class FirstLayer(FastConvNorm):
    """Unstrided, pooled and rectified. A subclass may know a quicker way to ``search``."""

    @property
    def window(self) -> Size:
        """The pool's size."""
        return pool_size(self.pool) or (1, 1)

    def search(self, image: Tensor, weight: Tensor, shift: Tensor, peaks: Tensor, places: Tensor) -> None:
        """Fill in the rectified peaks of a padded image, and their places if ``places`` has room."""
        scales = torch.ones(1, 1, len(shift))
        for clip in (slice(number, number + 1) for number in range(len(image))):
            responses = convolve(image[clip], weight, (1, 1), (0, 0))
            fill_peaks([responses], scales, shift[None], self.window, 0.0, peaks[clip], places[clip])

    def _found(self, image: Tensor, weight: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
        size = (np.subtract(image.shape[2:], weight.shape[2:]) + 1) // self.window
        dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else torch.float32
        found = blank_peaks((len(image), len(weight), *size), dtype, torch.is_grad_enabled())
        self.search(image.detach(), weight.detach(), shift.detach(), *found)
        return found

    def forward(self, image: Tensor) -> Tensor:
        if not self.loops_on(image):
            return super().forward(image)
        bands, time = padding_of(self.conv)
        image = functional.pad(image.float(), (time, time, bands, bands))
        if not (self.norm.training or torch.is_grad_enabled()):
            return self._found(image, *self.folded())[0]
        frames = _by_frame(image)
        with in_float32(image):
            moments = response_moments(frames, _by_frame(self.conv.weight)) if self.norm.training else None
        weight, shift = self.folded(moments)
        return _SparseGradient.apply(frames, _by_frame(weight), shift, self.window, self._found(image, weight, shift))
