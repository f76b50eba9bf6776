"""Convolution, batch norm, ReLU and max-pool: the unit that every tagger spends its time in.

One-dimensional networks use it with a height of 1, so that they too run channels-last.
"""

from torch import Tensor, nn
from torch.nn import functional

from violinid.accelerate.compiled import can_loop
from violinid.accelerate.convolution import convolve
from violinid.accelerate.norm import Moments, norm_factors
from violinid.accelerate.scaled import Scaled, Size, peaks


class ConvNorm(nn.Module):
    as_written = False  # True gives the plain layers in their order, for benchmarks and tests.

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

    def scaled(self, image: Tensor) -> Scaled:
        response = convolve(image, self.conv.weight, self.conv.stride, self.padding)
        return Scaled(response).normed(self.norm, self.conv.bias)

    def folded(self, moments: Moments | None = None) -> tuple[Tensor, Tensor]:
        """The weight and bias of one convolution that does the norm's work too."""
        scale, shift = (each.to(self.conv.weight) for each in norm_factors(self.norm, self.conv.bias, moments))
        return self.conv.weight * scale[:, None, None, None], shift

    def stock(self, image: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return functional.conv2d(image, weight, bias, self.conv.stride, self.padding)

    def normed(self, image: Tensor) -> Tensor:
        """By torch's own layers, for a GPU, for torch's compiler and for the written order."""
        if self.as_written:
            return self.norm(self.conv(image))
        if self.norm.training:
            return self.norm(self.stock(image, self.conv.weight, self.conv.bias))
        return self.stock(image, *self.folded())

    def forward(self, image: Tensor) -> Tensor:
        if can_loop(image) and not self.as_written:
            return peaks(self.scaled(image), pool=self.pool)
        return rectified(self.normed(image), self.pool, self.as_written)


def rectified(image: Tensor, pool: Size | None, as_written: bool) -> Tensor:
    """ReLU and max-pool commute, and the pool leaves less to rectify."""
    if as_written:
        return functional.max_pool2d(image.relu(), pool) if pool else image.relu()
    return (functional.max_pool2d(image, pool) if pool else image).relu_()
