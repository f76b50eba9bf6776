"""Convolution, batch norm, ReLU and max-pool, fused: the unit that every tagger spends its time in."""

from torch import Tensor, nn
from torch.nn import functional

from violinid.accelerate.compiled import can_loop
from violinid.accelerate.convolution import convolve
from violinid.accelerate.norm import Moments, is_foldable, norm_factors
from violinid.accelerate.scaled import Scaled, peaks
from violinid.networks.blocks import ConvNorm, Size


def pool_size(pool: nn.Module) -> Size | None:
    """The window of a block's max-pool; None where it has none."""
    return pool.kernel_size if isinstance(pool, nn.MaxPool2d) else None  # type: ignore[return-value]


def padding_of(conv: nn.Conv2d) -> Size:
    """Zeros along the bands and the frames."""
    return int(conv.padding[0]), int(conv.padding[1])


class FastConvNorm(ConvNorm):
    """Runs as compiled loops on a CPU, and elsewhere folds the norm into the filters and pools before the ReLU."""

    def loops_on(self, image: Tensor) -> bool:
        """Whether the compiled loops can do this layer's work on ``image``."""
        return can_loop(image) and is_foldable(self.norm)

    def scaled(self, image: Tensor) -> Scaled:
        """The norm's output, not yet computed."""
        response = convolve(image, self.conv.weight, self.conv.stride, padding_of(self.conv))
        return Scaled(response).normed(self.norm, self.conv.bias)

    def folded(self, moments: Moments | None = None) -> tuple[Tensor, Tensor]:
        """The weight and bias of one convolution that does the norm's work too."""
        scale, shift = (each.to(self.conv.weight) for each in norm_factors(self.norm, self.conv.bias, moments))
        return self.conv.weight * scale[:, None, None, None], shift

    def stock(self, image: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """The convolution by torch's own kernel."""
        return functional.conv2d(image, weight, bias, self.conv.stride, self.conv.padding)

    def normed(self, image: Tensor) -> Tensor:
        """The norm's output by torch's own kernels, for a GPU and for torch's compiler."""
        if self.norm.training or not is_foldable(self.norm):
            return self.norm(self.stock(image, self.conv.weight, self.conv.bias))
        return self.stock(image, *self.folded())

    def forward(self, image: Tensor) -> Tensor:
        rectified = isinstance(self.relu, nn.ReLU)
        if rectified and self.loops_on(image):
            return peaks(self.scaled(image), pool=pool_size(self.pool))
        pooled = self.pool(self.normed(image))  # ReLU and max-pool commute, and the pool leaves less to rectify.
        return pooled.relu_() if rectified else pooled
