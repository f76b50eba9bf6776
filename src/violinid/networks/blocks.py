"""Blocks that several backbones share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.hardware import in_float32
from violinid.networks.conv_norm import ConvNorm, Size
from violinid.networks.convolution import convolve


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
        self.pool = nn.MaxPool2d(pool) if pool else nn.Identity()

    def forward(self, image: Tensor) -> Tensor:
        main = self.second(self.first(image), activate=False)
        shortcut = self.shortcut(image, activate=False) if self.shortcut else image
        if self.gate:
            # The gradient of mean() is not channels-last, and in bf16 it works on a float32 copy.
            level = main.mean((2, 3)) if self.as_written else main.sum((2, 3)) / main[0, 0].numel()
            total = torch.addcmul(shortcut, main, self.gate(level)[:, :, None, None])
        else:
            total = main + shortcut if self.as_written else main.add_(shortcut)
        return self.pool(total.relu()) if self.as_written else self.pool(total).relu_()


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
        self.norm, self.pool, self.dropout = nn.BatchNorm2d(outputs), nn.MaxPool2d(pool), nn.Dropout(0.1)

    def forward(self, image: Tensor) -> Tensor:
        assert self.conv.bias is not None
        if self.as_written:
            return self.dropout(self.pool(self.norm(functional.elu(self.conv(image)))))
        if self.training:
            response = convolve(image, self.conv.weight, self.conv.bias, (1, 1), (1, 1))
            return self.dropout(self.pool(self.norm(functional.elu_(response))))
        # ELU rises, so the pool can come first if channels with a negative scale take their minimum.
        sign = torch.ones_like(self.norm.weight).copysign(self.norm.weight)
        pooled = self.pool(
            convolve(image, self.conv.weight * sign[:, None, None, None], self.conv.bias * sign, (1, 1), (1, 1))
        )
        return self.norm(functional.elu_(pooled * sign[:, None, None].to(pooled.dtype)))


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
    sizes = zip([1, *channels], channels, pools, strict=False)
    return numbered([ConvNorm(inputs, outputs, pool=pool) for inputs, outputs, pool in sizes])


def residual_stack(channels: Sequence[int], strides: Sequence[Size]) -> dict[str, nn.Module]:
    return numbered([Residual(*sizes) for sizes in zip([1, *channels], channels, strides, strict=False)])
