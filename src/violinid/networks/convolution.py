"""A channels-last convolution that turns to matrix products where the stock kernels are slow."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from violinid.networks import winograd

Size = tuple[int, ...]
THIN_CHANNELS = 8
# With AVX2 alone, oneDNN's channels-last weight gradient takes two to five times as long as the forward pass.
SLOW_WEIGHT_GRADIENT = torch.backends.cpu.get_cpu_capability() == "AVX2"


def _patches(image: Tensor, kernel: Size, stride: Size, padding: Size) -> Tensor:
    """A (batch, channels, height, width, *kernel) view of what each output sees."""
    padded = functional.pad(image, (padding[1], padding[1], padding[0], padding[0]))
    return padded.unfold(2, kernel[0], stride[0]).unfold(3, kernel[1], stride[1])


class _WeightGradientByProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, bias: Tensor, stride: Size, padding: Size) -> Tensor:
        ctx.save_for_backward(image, weight)
        ctx.geometry = stride, padding
        return functional.conv2d(image, weight, bias, stride, padding)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        image, weight = ctx.saved_tensors
        of_weight = weight.new_zeros(len(weight), weight[0].numel())
        group = max(2**21 // (gradient[0, 0].numel() * of_weight.shape[1]), 1)  # Clips whose patches fit the cache.
        for clips, of_clips in zip(image.split(group), gradient.split(group), strict=True):
            patches = _patches(clips, weight.shape[2:], *ctx.geometry).permute(0, 2, 3, 4, 5, 1)
            of_weight.addmm_(of_clips.permute(0, 2, 3, 1).flatten(0, 2).T, patches.reshape(-1, of_weight.shape[1]))
        of_image, _, _ = torch.ops.aten.convolution_backward(
            gradient,
            image,
            weight,
            None,
            *ctx.geometry,
            (1, 1),
            False,
            (0, 0),
            1,
            (ctx.needs_input_grad[0], False, False),
        )
        of_weight = of_weight.unflatten(1, (*weight.shape[2:], -1)).permute(0, 3, 1, 2)
        return of_image, of_weight, gradient.sum((0, 2, 3)), None, None


def _thin(image: Tensor, weight: Tensor, bias: Tensor, stride: Size, padding: Size) -> Tensor:
    """With so few input channels, the stock backward passes cannot vectorise."""
    height, width = (
        (image.shape[2 + axis] + 2 * padding[axis] - weight.shape[2 + axis]) // stride[axis] + 1 for axis in (0, 1)
    )
    patches = functional.unfold(image, weight.shape[2:], padding=padding, stride=stride)
    patches = functional.pad(patches, (0, 0, 0, 1), value=1.0)  # A row of ones carries the bias.
    # Laid out the other way round, the filters' gradient takes thirty times as long.
    filters = torch.cat([weight.flatten(1).T, bias[None]]).contiguous().expand(len(image), -1, -1)
    return torch.bmm(patches.transpose(1, 2), filters).unflatten(1, (height, width)).permute(0, 3, 1, 2)


def float32_on_cpu(image: Tensor) -> bool:
    """Here arithmetic is the limit, so transforms that save some repay.

    bf16 is too coarse for them, and the compiler would unroll their loops.
    """
    return image.is_cpu and not torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling()


def convolve(image: Tensor, weight: Tensor, bias: Tensor, stride: Size, padding: Size) -> Tensor:
    learning_on_cpu = image.is_cpu and torch.is_grad_enabled() and weight.requires_grad
    if learning_on_cpu and image.shape[1] <= THIN_CHANNELS:
        return _thin(image, weight, bias, stride, padding)
    image = image.contiguous(memory_format=torch.channels_last)
    plain_3x3 = weight.shape[2:] == (3, 3) and stride == padding == (1, 1)
    if plain_3x3 and float32_on_cpu(image) and winograd.repays(image):
        return winograd.Winograd.apply(image, weight, bias)
    if learning_on_cpu and SLOW_WEIGHT_GRADIENT and float32_on_cpu(image):
        return _WeightGradientByProducts.apply(image, weight, bias, stride, padding)
    return functional.conv2d(image, weight, bias, stride, padding)
