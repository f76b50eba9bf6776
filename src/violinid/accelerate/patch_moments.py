"""The moments of a convolution's responses, from those of the image's patches. The responses are not needed."""

from typing import Any

import torch
from torch import Tensor

from violinid.accelerate.norm import Moments

MOST_VALUES = 128  # In a block of patches: enough for an efficient product, without much that goes unused.


class _PatchMoments(torch.autograd.Function):
    """The mean patch and its mean outer product. Patches that overlap are multiplied as one taller block."""

    @staticmethod
    def forward(ctx: Any, frames: Tensor, width: int, height: int) -> tuple[Tensor, Tensor]:
        places, channels = frames.shape[2] - height + 1, frames.shape[3]
        most = max(MOST_VALUES // (width * channels), 3 * height) - height + 1
        shifts = max(count for count in range(1, most + 1) if places % count == 0)
        blocks = frames.unfold(1, width, 1).unfold(2, shifts + height - 1, shifts).movedim(3, 5).contiguous()
        rows, block = blocks.flatten(3).flatten(0, 2), blocks.shape[3:]
        sums, products = rows.sum(0).view(block), (rows.T @ rows).view(*block, *block)
        ctx.save_for_backward(rows)
        ctx.geometry = frames.shape, blocks.shape, shifts
        spans = [slice(shift, shift + height) for shift in range(shifts)]
        first, second = sums[:, spans[0]].double(), products[:, spans[0], :, :, spans[0]].double()
        for span in spans[1:]:
            first += sums[:, span]
            second += products[:, span, :, :, span]
        return first / (len(rows) * shifts), second / (len(rows) * shifts)

    @staticmethod
    def backward(ctx: Any, grad_first: Tensor, grad_second: Tensor) -> tuple[Tensor, None, None]:
        (rows,), (frames, blocks, shifts) = ctx.saved_tensors, ctx.geometry
        grad_first, grad_second = (each.float() / (len(rows) * shifts) for each in (grad_first, grad_second))
        grad_sums, grad_products = torch.zeros(blocks[3:]), torch.zeros(blocks[3:] * 2)
        for shift in range(shifts):
            span = slice(shift, shift + grad_first.shape[1])
            grad_sums[:, span] += grad_first
            grad_products[:, span, :, :, span] += grad_second
        square = grad_products.view(rows.shape[1], -1)
        grad_blocks, grad_frames = (
            torch.addmm(grad_sums.flatten(), rows, square + square.T).view(blocks),
            torch.zeros(frames),
        )
        for block in range(blocks[2]):
            for delay in range(blocks[3]):
                place = grad_frames.narrow(1, delay, blocks[1]).narrow(2, block * shifts, blocks[4])
                place += grad_blocks[:, :, block, delay]
        return grad_frames, None, None


def response_moments(frames: Tensor, filters: Tensor) -> Moments:
    """Of each filter's responses. Both inputs are (count, time, bands, channels)."""
    first, second = _PatchMoments.apply(frames, *filters.shape[1:3])
    taps = filters.flatten(1).double()
    count = len(frames) * (frames.shape[1] - filters.shape[1] + 1) * (frames.shape[2] - filters.shape[2] + 1)
    return Moments(taps @ first.flatten(), (taps @ second.reshape(taps.shape[1], -1) * taps).sum(1), count)
