"""A channels-last convolution for a CPU, which turns to matrix products where the stock kernels are slow."""

import torch
from torch import Tensor
from torch.nn import functional

from violinid.accelerate.tilings import Size, can_tile
from violinid.accelerate.winograd import Winograd

THIN_CHANNELS, LONG_TAPS = 8, 16


def _thin(image: Tensor, weight: Tensor, stride: Size, padding: Size) -> Tensor:
    """With so few input channels, the stock kernels are slow on the way back, and for long filters."""
    height, width = (
        (image.shape[2 + axis] + 2 * padding[axis] - weight.shape[2 + axis]) // stride[axis] + 1 for axis in (0, 1)
    )
    patches = functional.unfold(image, weight.shape[2:], padding=padding, stride=stride)
    # Laid out the other way round, the filters' gradient takes thirty times as long.
    filters = weight.flatten(1).T.contiguous().expand(len(image), -1, -1)
    return torch.bmm(patches.transpose(1, 2), filters).unflatten(1, (height, width)).permute(0, 3, 1, 2)


def convolve(image: Tensor, weight: Tensor, stride: Size, padding: Size) -> Tensor:
    """``conv2d`` without a bias, by the quickest kernel for its shape."""
    thin = image.shape[1] <= THIN_CHANNELS
    if thin and (weight.shape[3] > LONG_TAPS or (torch.is_grad_enabled() and weight.requires_grad)):
        return _thin(image, weight, stride, padding)
    image = image.contiguous(memory_format=torch.channels_last)
    # bf16 is too coarse for Winograd's transforms.
    if not thin and not torch.is_autocast_enabled("cpu") and can_tile(weight.shape[2:], stride):
        return Winograd.apply(image, weight, stride, padding)
    return functional.conv2d(image, weight, None, stride, padding)
