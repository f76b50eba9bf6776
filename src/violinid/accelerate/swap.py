"""The one function that swaps the fast kernels into a network."""

import copy

import torch
from torch import nn

from violinid.accelerate.blocks import FastResidual, FastSingerBlock
from violinid.accelerate.conv_norm import FastConvNorm, padding_of, pool_size
from violinid.accelerate.convolution import THIN_CHANNELS
from violinid.accelerate.first_layer import FirstLayer
from violinid.accelerate.mel_layer import MelLayer
from violinid.accelerate.tall_filters import TallConvNorm
from violinid.core.hardware import Compute
from violinid.networks.blocks import ConvNorm, Residual, SingerBlock

FEWEST_TALL_TAPS = 16


def _is_as_built(block: nn.Module, kind: type[nn.Module]) -> bool:
    """A subclass, or a layer that was replaced or hooked, may do what the kernels would leave out."""
    stock = (nn.Conv2d, nn.BatchNorm2d, nn.ReLU, nn.ELU, nn.MaxPool2d, nn.Dropout, nn.Identity, nn.Sequential, ConvNorm)
    return type(block) is kind and all(
        type(layer) in stock
        and not (layer._forward_hooks or layer._forward_pre_hooks)
        and (not isinstance(layer, nn.Conv2d) or (layer.groups, layer.dilation) == (1, (1, 1)))
        and (type(layer) is not ConvNorm or _is_as_built(layer, ConvNorm))
        for layer in block.children()
    )


def _fast_conv_norm(block: ConvNorm) -> type[FastConvNorm]:
    conv, pool = block.conv, pool_size(block.pool)
    if not (pool and isinstance(block.relu, nn.ReLU) and conv.in_channels <= THIN_CHANNELS and conv.stride == (1, 1)):
        return FastConvNorm
    if conv.in_channels == 1 and conv.kernel_size == (3, 3):
        return MelLayer
    tall = conv.in_channels == 1 and conv.kernel_size[0] >= FEWEST_TALL_TAPS and not padding_of(conv)[0]
    return TallConvNorm if tall and pool[1] == 1 else FirstLayer


def accelerate[Module: nn.Module](module: Module) -> Module:
    """Give the package's blocks in ``module`` their fast kernels, in place, and make it channels-last.

    It computes the same function with the same parameters and state dict. The layers inside a swapped block are no
    longer called, so trace or export the plain module, and add hooks before this.
    """
    for block in module.modules():  # Parents come before their children.
        if _is_as_built(block, Residual):
            block.__class__ = FastResidual
        elif _is_as_built(block, SingerBlock):
            block.__class__ = FastSingerBlock
        elif isinstance(block, ConvNorm) and _is_as_built(block, ConvNorm):
            block.__class__ = _fast_conv_norm(block)
    for parameter in module.parameters():
        if parameter.ndim == 4:
            # `contiguous` would leave filters of one channel as they are, and their responses channels-first.
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return module


def running_copy[Module: nn.Module](module: Module, compute: Compute) -> Module:
    """A copy to run on the device, with the fast kernels unless they are turned off. The original stays plain."""
    twin = copy.deepcopy(module).eval().to(compute.device)
    return accelerate(twin) if compute.fast_kernels else twin
