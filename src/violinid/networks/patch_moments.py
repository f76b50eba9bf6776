"""The moments of a convolution's responses, from those of the image's patches. The responses are not needed."""

from typing import Any

import torch
from torch import Tensor

from violinid.networks.norm import Moments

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
    def backward(ctx: Any, of_first: Tensor, of_second: Tensor) -> tuple[Tensor, None, None]:
        (rows,), (frames, blocks, shifts) = ctx.saved_tensors, ctx.geometry
        of_first, of_second = (each.float() / (len(rows) * shifts) for each in (of_first, of_second))
        of_sums, of_products = torch.zeros(blocks[3:]), torch.zeros(blocks[3:] * 2)
        for shift in range(shifts):
            span = slice(shift, shift + of_first.shape[1])
            of_sums[:, span] += of_first
            of_products[:, span, :, :, span] += of_second
        square = of_products.view(rows.shape[1], -1)
        of_blocks, of_frames = torch.addmm(of_sums.flatten(), rows, square + square.T).view(blocks), torch.zeros(frames)
        for block in range(blocks[2]):
            for delay in range(blocks[3]):
                place = of_frames.narrow(1, delay, blocks[1]).narrow(2, block * shifts, blocks[4])
                place += of_blocks[:, :, block, delay]
        return of_frames, None, None


def response_moments(frames: Tensor, filters: Tensor) -> Moments:
    """Of each filter's responses. Both inputs are (count, time, bands, channels)."""
    first, second = _PatchMoments.apply(frames, *filters.shape[1:3])
    taps = filters.flatten(1).double()
    count = len(frames) * (frames.shape[1] - filters.shape[1] + 1) * (frames.shape[2] - filters.shape[2] + 1)
    return Moments(taps @ first.flatten(), (taps @ second.reshape(taps.shape[1], -1) * taps).sum(1), count)
