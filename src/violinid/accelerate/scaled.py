"""Batch norm, gate, shortcut, max-pool and ReLU in few passes over memory, on a CPU.

Norms and gates only scale and shift channels. So they work on those few numbers, and the image itself is
read twice on the way forward (for its moments, then its peaks) and twice on the way back.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from violinid.accelerate import pooling_loops as loops
from violinid.accelerate.compiled import blank, pixels
from violinid.accelerate.norm import Moments, norm_factors
from violinid.accelerate.threads import spread
from violinid.core.errors import ViolinidError
from violinid.networks.blocks import Size

# An image's gradient comes from its peaks and from its moments. The peaks' backward pass runs first and leaves
# its routing and scale here, so that one pass over the image can add both.
Handover = list[tuple[loops.Routing, Tensor]]


def _floats(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().contiguous().numpy()


class _Moments(torch.autograd.Function):
    """Each clip's mean and mean square by channel."""

    @staticmethod
    def forward(ctx: Any, image: Tensor, handover: Handover) -> Tensor:
        ctx.save_for_backward(image)
        ctx.handover = handover
        sums = spread(partial(loops.power_sums, pixels(image)), image.shape[3])
        return torch.from_numpy(np.sum(sums, 0)) / image[0, 0].numel()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (image,) = ctx.saved_tensors
        grad_mean, grad_square = gradient / image[0, 0].numel()
        routing, scale = ctx.handover.pop()
        return _image_gradient(image, routing, scale, grad_mean, 2 * grad_square), None


def _image_gradient(image: Tensor, routing: loops.Routing, scale: Tensor, offset: Tensor, slope: Tensor) -> Tensor:
    out = blank(image.shape, image.dtype)
    factors = _floats(torch.stack([scale, offset, slope]))
    spread(partial(loops.image_gradient, pixels(image), routing, factors, pixels(out)), image.shape[3])
    return out


class Scaled:
    """``image * scale + shift``, not yet computed. Scale and shift are (clips, channels)."""

    def __init__(self, image: Tensor) -> None:
        self.image = image.contiguous(memory_format=torch.channels_last)
        self.shift = torch.zeros(image.shape[:2], dtype=torch.float64)
        self.scale = self.shift + 1
        self.handover: Handover = []
        self.moments: Tensor | None = None

    def _measured(self) -> Tensor:
        if self.moments is None:
            self.moments = _Moments.apply(self.image, self.handover)
        return self.moments

    def mean(self) -> Tensor:
        """(clips, channels) means over the image."""
        return (self._measured()[0] * self.scale + self.shift).float()

    def times(self, gate: Tensor) -> Self:
        """Times a gate of (clips, channels) or (channels,)."""
        self.scale, self.shift = self.scale * gate, self.shift * gate
        return self

    def normed(self, norm: nn.BatchNorm2d, bias: Tensor | None) -> Self:
        """``norm(image + bias)``."""
        moments = None
        if norm.training:
            mean, mean_square = self._measured().mean(1)
            moments = Moments(mean, mean_square, self.image[:, 0].numel())
        scale, shift = norm_factors(norm, bias, moments)
        self.scale, self.shift = self.scale * scale, self.shift + shift
        return self


def blank_peaks(shape: tuple[int, ...], dtype: torch.dtype, with_places: bool) -> tuple[Tensor, Tensor]:
    """Room for the peaks and, if they are wanted, their places."""
    if 0 in shape[2:]:
        raise ViolinidError("This network pools its input away to nothing. Give it more `samples` or `mels`.")
    return blank(shape, dtype), blank((shape[0] * with_places, *shape[1:]), torch.int16)


def fill_peaks(
    images: Sequence[Tensor], scales: Tensor, shift: Tensor, pool: Size, floor: float, peaks: Tensor, places: Tensor
) -> None:
    """Fill ``peaks`` and ``places`` from one or two images with their (images, clips, channels) scales."""
    assert images[0].shape == images[-1].shape  # The compiled loops check no bounds.
    inputs = (pixels(images[0]), pixels(images[-1])), _floats(scales), _floats(shift), pool, floor
    spread(partial(loops.find_peaks, *inputs, pixels(peaks), pixels(places)), peaks.shape[3])


class _Peaks(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        pool: Size,
        floor: float,
        handovers: list[Handover | None],
        scales: Tensor,
        shift: Tensor,
        *images: Tensor,
    ) -> Tensor:
        clips, channels, height, width = images[0].shape
        peaks, places = blank_peaks(
            (clips, channels, height // pool[0], width // pool[1]), images[0].dtype, bool(handovers)
        )
        fill_peaks(images, scales, shift, pool, floor, peaks, places)
        ctx.save_for_backward(places, scales, *images)
        ctx.pool, ctx.handovers = pool, handovers
        return peaks

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        places, scales, *images = ctx.saved_tensors
        routing = loops.Routing(pixels(gradient), pixels(places), ctx.pool)
        grad_scales: list[Tensor] = []
        grad_images: list[Tensor | None] = []
        for image, scale, handover in zip(images, scales, ctx.handovers, strict=True):
            sums = spread(partial(loops.peak_sums, pixels(image), routing), image.shape[3])
            grad_shift, grad_scale = torch.from_numpy(np.sum(sums, 0))
            grad_scales.append(grad_scale)
            if handover is None:
                grad_images.append(_image_gradient(image, routing, scale, 0 * scale, 0 * scale))
            else:
                handover.append((routing, scale))
                grad_images.append(None)
        return None, None, None, torch.stack(grad_scales), grad_shift, *grad_images


def peaks(*terms: Scaled, pool: Size | None = None, floor: float = 0.0) -> Tensor:
    """The sum of one or two terms, max-pooled and no lower than ``floor``."""
    handovers = [None if term.moments is None else term.handover for term in terms] if torch.is_grad_enabled() else []
    scales, shift = torch.stack([term.scale for term in terms]), sum(term.shift for term in terms)
    return _Peaks.apply(pool or (1, 1), floor, handovers, scales, shift, *(term.image for term in terms))
