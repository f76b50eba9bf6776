"""Blocks that several backbones share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.accelerate.compiled import can_loop
from violinid.accelerate.convolution import convolve
from violinid.accelerate.mel_layer import MelLayer
from violinid.accelerate.scaled import Scaled, Size, peaks
from violinid.core.hardware import in_float32
from violinid.networks.conv_norm import ConvNorm, rectified


class Residual(nn.Module):
    """Two convolutions and a shortcut, which is a convolution too where ``project`` is set."""

    as_written = False

    def __init__(
        self,
        inputs: int,
        outputs: int,
        stride: Size = (1, 1),
        pool: Size | None = None,
        kernel: Size = (3, 3),
        project: bool = True,
        gated: bool = False,
    ) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, outputs, kernel, stride)
        self.second = ConvNorm(outputs, outputs, kernel)
        self.shortcut = ConvNorm(inputs, outputs, kernel, stride) if project else None
        self.gate = (
            nn.Sequential(nn.Linear(outputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs), nn.Sigmoid())
            if gated
            else None
        )
        self.pool = pool

    def _fused(self, image: Tensor) -> Tensor:
        main = self.second.scaled(self.first(image))
        shortcut = self.shortcut.scaled(image) if self.shortcut else Scaled(image)
        return peaks(main.times(self.gate(main.mean())) if self.gate else main, shortcut, pool=self.pool)

    def forward(self, image: Tensor) -> Tensor:
        if can_loop(image) and not self.as_written:
            return self._fused(image)
        main = self.second.normed(self.first(image))
        shortcut = self.shortcut.normed(image) if self.shortcut else image
        if self.gate:
            total = torch.addcmul(shortcut, main, self.gate(main.mean((2, 3)))[:, :, None, None])
        else:
            total = main + shortcut
        return rectified(total, self.pool, self.as_written)


class TimeMax(nn.Module):
    def forward(self, image: Tensor) -> Tensor:
        return image.amax((2, 3))


class Neck(nn.Module):
    """The hidden layer of a tagger's head."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.dense = nn.Linear(inputs, outputs)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.norm(self.dense(pooled)).relu()


class Recurrent(nn.Module):
    """Two GRU layers over time; the last step, or with ``attend`` a learned weighting of all steps."""

    def __init__(self, inputs: int, attend: bool = False) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, 32, num_layers=2, batch_first=True)
        self.attention = nn.Linear(32, 1) if attend else None

    def forward(self, image: Tensor) -> Tensor:
        with in_float32(image):
            steps, _ = self.gru(image.amax(2).transpose(1, 2).float())
            return (self.attention(steps).softmax(1) * steps).sum(1) if self.attention else steps[:, -1]


class SingerBlock(nn.Module):
    """Convolution, ELU, then batch norm, max-pool and dropout."""

    as_written = False

    def __init__(self, inputs: int, outputs: int, pool: Size) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.norm, self.pool, self.dropout = nn.BatchNorm2d(outputs), pool, nn.Dropout(0.1)

    def forward(self, image: Tensor) -> Tensor:
        if self.as_written or not can_loop(image):
            return self.dropout(functional.max_pool2d(self.norm(functional.elu(self.conv(image))), self.pool))
        response, bias = convolve(image, self.conv.weight, (1, 1), (1, 1)), self.conv.bias
        assert bias is not None
        if self.training:
            normed = Scaled(functional.elu_(response + bias[:, None, None].to(response.dtype))).normed(self.norm, None)
            return self.dropout(peaks(normed, pool=self.pool, floor=-torch.inf))
        # ELU rises, so the pool can come first if channels with a negative scale take their minimum.
        sign = torch.ones_like(bias).copysign(self.norm.weight.detach())
        pooled = peaks(Scaled(response).times(sign), pool=self.pool, floor=-torch.inf)
        return self.norm(functional.elu_(torch.addcmul(bias[:, None, None], pooled, sign[:, None, None])))


class SingerConvolutions(nn.Module):
    """Nasrullah's four blocks, from (batch, 128 bands, frames) to an image of height 1."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(128)
        self.layers = nn.Sequential(
            SingerBlock(1, 64, (2, 2)), *(SingerBlock(inputs, 128, (4, 2)) for inputs in (64, 128, 128))
        )

    def forward(self, bands: Tensor) -> Tensor:
        return self.layers(self.norm(bands)[:, None])


def numbered(blocks: Sequence[nn.Module]) -> dict[str, nn.Module]:
    return {f"layer{number}": block for number, block in enumerate(blocks, 1)}


def pooling_stack(channels: Sequence[int], pools: Sequence[Size]) -> dict[str, nn.Module]:
    sizes = zip(channels, channels[1:], pools[1:], strict=False)
    later = (ConvNorm(inputs, outputs, pool=pool) for inputs, outputs, pool in sizes)
    return numbered([MelLayer(channels[0], pools[0]), *later])


def residual_stack(channels: Sequence[int], strides: Sequence[Size]) -> dict[str, nn.Module]:
    return numbered([Residual(*sizes) for sizes in zip([1, *channels], channels, strides, strict=False)])
