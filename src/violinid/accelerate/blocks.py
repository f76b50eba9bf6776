"""The residual and singer blocks, each in one pass after its convolutions."""

import torch
from torch import Tensor
from torch.nn import functional

from violinid.accelerate.compiled import can_loop
from violinid.accelerate.conv_norm import FastConvNorm, pool_size
from violinid.accelerate.convolution import convolve
from violinid.accelerate.norm import is_foldable
from violinid.accelerate.scaled import Scaled, peaks
from violinid.networks.blocks import Residual, SingerBlock


class FastResidual(Residual):
    """Norms, gate, shortcut, pool and ReLU at once."""

    second: FastConvNorm

    def forward(self, image: Tensor) -> Tensor:
        projection = self.shortcut if isinstance(self.shortcut, FastConvNorm) else None
        if self.second.loops_on(image) and (projection is None or projection.loops_on(image)):
            main = self.second.scaled(self.first(image))
            shortcut = projection.scaled(image) if projection else Scaled(image)
            return peaks(main.times(self.gate(main.mean())) if self.gate else main, shortcut, pool=pool_size(self.pool))
        response = self.second(self.first(image))
        if self.gate:
            total = torch.addcmul(self.shortcut(image), response, self.gate(response.mean((2, 3)))[:, :, None, None])
        else:
            total = response + self.shortcut(image)
        return self.pool(total).relu_()


class FastSingerBlock(SingerBlock):
    """Norm and pool at once."""

    def forward(self, image: Tensor) -> Tensor:
        if not (can_loop(image) and is_foldable(self.norm)):
            return super().forward(image)
        response, bias, pool = convolve(image, self.conv.weight, (1, 1), (1, 1)), self.conv.bias, pool_size(self.pool)
        assert bias is not None
        if self.norm.training or self.dropout.training:
            normed = Scaled(functional.elu_(response + bias[:, None, None].to(response.dtype))).normed(self.norm, None)
            return self.dropout(peaks(normed, pool=pool, floor=-torch.inf))
        # ELU rises, so the pool can come first if channels with a negative scale take their minimum.
        sign = torch.ones_like(bias).copysign(self.norm.weight.detach())
        pooled = peaks(Scaled(response).times(sign), pool=pool, floor=-torch.inf)
        return self.norm(functional.elu_(torch.addcmul(bias[:, None, None], pooled, sign[:, None, None])))
