"""Batch norm as what it comes to: a scale and a shift for each channel."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Moments(NamedTuple):
    """Of each channel in a batch."""

    mean: Tensor
    mean_square: Tensor
    values: int


def is_foldable(norm: nn.Module) -> bool:
    """Whether ``norm_factors`` can stand for it. A SyncBatchNorm, for one, must talk to the other ranks."""
    return (
        type(norm) is nn.BatchNorm2d and norm.affine and norm.track_running_stats and norm.weight.dtype == torch.float32
    )


def norm_factors(norm: nn.BatchNorm2d, bias: Tensor | None, moments: Moments | None) -> tuple[Tensor, Tensor]:
    """The scale and shift that make ``norm(x + bias)`` of x. Given the moments of x, the norm learns from them."""
    mean, variance, offset = norm.running_mean, norm.running_var, 0 if bias is None else bias
    assert mean is not None and variance is not None and norm.num_batches_tracked is not None
    if moments:
        batch_mean, batch_variance = moments.mean + offset, (moments.mean_square - moments.mean.square()).clamp(min=0)
        with torch.no_grad():
            batches = norm.num_batches_tracked.add_(1)
            momentum = 1 / int(batches) if norm.momentum is None else norm.momentum  # None is a running average.
            mean.lerp_(batch_mean.float(), momentum)
            variance.lerp_(batch_variance.float() * moments.values / (moments.values - 1), momentum)
        mean, variance = batch_mean, batch_variance
    scale = norm.weight * (variance + norm.eps).rsqrt()
    return scale, norm.bias + (offset - mean) * scale
