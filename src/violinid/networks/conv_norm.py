"""Convolution, batch norm and max-pool: the unit that every tagger spends its time in.

The fast path computes the same function as the written order, with fewer passes over memory.
One-dimensional networks use it with a height of 1, so that they too run channels-last.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.networks.convolution import convolve

Size = tuple[int, int]


class _PoolWithMoments(torch.autograd.Function):
    """Max-pool a tensor and take its channel statistics, with one gradient for all three."""

    @staticmethod
    def forward(ctx: Any, response: Tensor, pool: Size) -> tuple[Tensor, Tensor, Tensor]:
        unused = response.new_zeros(2, response.shape[1], dtype=torch.promote_types(response.dtype, torch.float32))
        mean, variance = torch.batch_norm_update_stats(response, unused[0], unused[1], 0.0)
        pooled, places = functional.max_pool2d(response, pool, return_indices=True)
        ctx.save_for_backward(response, places, mean)
        ctx.pool = pool
        return pooled, mean, variance

    @staticmethod
    def backward(ctx: Any, of_pooled: Tensor, of_mean: Tensor, of_variance: Tensor) -> tuple[Tensor, None]:
        response, places, mean = ctx.saved_tensors
        count = response.numel() // response.shape[1]
        slope = 2 * of_variance / count
        offset = of_mean / count - slope * mean
        # In bf16, scatter_add_ would copy the whole tensor to float32 and back.
        at_peaks = torch.ops.aten.max_pool2d_with_indices_backward(
            of_pooled, response, ctx.pool, ctx.pool, 0, 1, False, places
        )
        # Nothing reads the response after this, so its gradient takes its place: it is the largest tensor of all.
        offset, slope = (each.to(response.dtype)[:, None, None] for each in (offset, slope))
        return torch.addcmul(offset, response, slope, out=response).add_(at_peaks), None


def _affine(image: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Scale and shift each channel. Batch norm's kernel does so in one vectorised pass, in float32."""
    zeros = torch.zeros_like(scale)
    return functional.batch_norm(image, zeros, zeros + 0.5, scale, shift, eps=0.5)


class ConvNorm(nn.Module):
    as_written = False  # True gives the plain layer order, for benchmarks and tests.

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Size = (3, 3),
        stride: Size = (1, 1),
        pool: Size | None = None,
        padding: Size | None = None,
    ) -> None:
        super().__init__()
        self.padding = padding or (kernel[0] // 2, kernel[1] // 2)
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, self.padding)
        self.norm = nn.BatchNorm2d(outputs)
        self.pool = pool

    def convolve(self, image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return convolve(image, weight, bias, self.conv.stride, self.padding)

    def pooled(self, image: Tensor) -> Tensor:
        return functional.max_pool2d(image, self.pool) if self.pool else image

    def convolve_and_pool(self, image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return self.pooled(self.convolve(image, weight, bias))

    def forward(self, image: Tensor, activate: bool = True) -> Tensor:
        conv, norm = self.conv, self.norm
        assert conv.bias is not None and norm.running_mean is not None and norm.running_var is not None
        if self.as_written:
            image = norm(conv(image))
            return self.pooled(image.relu() if activate else image)
        if not norm.training:
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            bias = (conv.bias - norm.running_mean) * scale + norm.bias
            image = self.convolve_and_pool(image, conv.weight * scale[:, None, None, None], bias)
        elif self.pool:
            # Pooling commutes with a positive scale, so negative scales hand their sign to the filter.
            sign = torch.ones_like(norm.weight).copysign(norm.weight.detach())
            response = self.convolve(image, conv.weight * sign[:, None, None, None], conv.bias * sign)
            image, mean, variance = _PoolWithMoments.apply(response, self.pool)
            with torch.no_grad():
                count = response.numel() // len(sign)
                norm.running_mean.lerp_(mean * sign, norm.momentum or 0)
                norm.running_var.lerp_(variance * count / (count - 1), norm.momentum or 0)
            scale = norm.weight * sign * (variance + norm.eps).rsqrt()
            image = _affine(image, scale, norm.bias - mean * scale)
        else:
            image = norm(self.convolve(image, conv.weight, conv.bias))
        return image.relu_() if activate else image
