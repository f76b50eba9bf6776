"""Blocks that several backbones share. An image is (batch, channels, bands, frames); 1-D networks have one band."""

from collections.abc import Sequence

from torch import Tensor, nn

from violinid.core.hardware import in_float32

Size = tuple[int, int]


class ConvNorm(nn.Module):
    """Convolution, batch norm, ReLU unless ``relu`` is off, and max-pool if ``pool`` is given."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Size = (3, 3),
        stride: Size = (1, 1),
        pool: Size | None = None,
        padding: Size | None = None,
        relu: bool = True,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding or (kernel[0] // 2, kernel[1] // 2))
        self.norm = nn.BatchNorm2d(outputs)
        self.relu = nn.ReLU() if relu else nn.Identity()
        self.pool = nn.MaxPool2d(pool) if pool else nn.Identity()

    def forward(self, image: Tensor) -> Tensor:
        return self.pool(self.relu(self.norm(self.conv(image))))


class Residual(nn.Module):
    """Two convolutions and a shortcut, which is a convolution too where ``project`` is set.

    ``gated`` adds squeeze-and-excitation to the main branch.
    """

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
        self.second = ConvNorm(outputs, outputs, kernel, relu=False)
        self.shortcut = ConvNorm(inputs, outputs, kernel, stride, relu=False) if project else nn.Identity()
        self.gate = (
            nn.Sequential(nn.Linear(outputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs), nn.Sigmoid())
            if gated
            else None
        )
        self.relu = nn.ReLU()
        self.pool = nn.MaxPool2d(pool) if pool else nn.Identity()

    def forward(self, image: Tensor) -> Tensor:
        main = self.second(self.first(image))
        if self.gate:
            main = main * self.gate(main.mean((2, 3)))[:, :, None, None]
        return self.pool(self.relu(main + self.shortcut(image)))


class SingerBlock(nn.Module):
    """Convolution, ELU, then batch norm, max-pool and dropout."""

    def __init__(self, inputs: int, outputs: int, pool: Size) -> None:
        super().__init__()
        self.conv, self.elu = nn.Conv2d(inputs, outputs, 3, padding=1), nn.ELU()
        self.norm, self.pool, self.dropout = nn.BatchNorm2d(outputs), nn.MaxPool2d(pool), nn.Dropout(0.1)

    def forward(self, image: Tensor) -> Tensor:
        return self.dropout(self.pool(self.norm(self.elu(self.conv(image)))))


class TimeMax(nn.Module):
    """From an image to (batch, channels): the largest value of each."""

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
            steps, _ = self.gru(image.amax(2).transpose(1, 2).to(next(self.gru.parameters()).dtype))
            return (self.attention(steps).softmax(1) * steps).sum(1) if self.attention else steps[:, -1]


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
    """The blocks as stages named layer1, layer2 and so on."""
    return {f"layer{number}": block for number, block in enumerate(blocks, 1)}


def residual_stack(channels: Sequence[int], strides: Sequence[Size]) -> dict[str, nn.Module]:
    """Strided residual blocks with these output channels, on an image of one channel."""
    return numbered([Residual(*sizes) for sizes in zip([1, *channels], channels, strides, strict=False)])


def pooling_stack(channels: Sequence[int], pools: Sequence[Size]) -> dict[str, nn.Module]:
    """Pooled 3×3 layers with these output channels, on an image of one channel."""
    sizes = zip([1, *channels], channels, pools, strict=False)
    return numbered([ConvNorm(inputs, outputs, pool=pool) for inputs, outputs, pool in sizes])
