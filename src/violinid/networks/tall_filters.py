"""Filters that span much of a one-channel image's height, pooled over all of it."""

import torch
from torch import Tensor
from torch.nn import functional

from violinid.networks.conv_norm import ConvNorm, Size
from violinid.networks.convolution import float32_on_cpu

FRAMES_AT_ONCE = 48


def _waves(length: int, period: int) -> Tensor:
    """(2, period / 2, length): cosines and sines of half-integer frequencies, with phase 0 in the middle."""
    frequencies = 2 * torch.pi * (torch.arange(period // 2, dtype=torch.float64) + 0.5) / period
    phases = torch.outer(frequencies, torch.arange(length) - (length - 1) / 2)
    return torch.stack([phases.cos(), phases.sin()]).float()


class TallConvNorm(ConvNorm):
    """In float32 on a processor the filters slide by a Fourier transform, with under half of the arithmetic."""

    of_image: Tensor
    of_filter: Tensor
    inverse: Tensor

    def __init__(self, outputs: int, kernel: Size, height: int) -> None:
        places, period = height - kernel[0] + 1, height + height % 2
        super().__init__(1, outputs, kernel, pool=(places, 1), padding=(0, kernel[1] // 2))
        self.register_buffer("of_image", _waves(height, period), persistent=False)
        self.register_buffer("of_filter", _waves(kernel[0], period) * 2 / period, persistent=False)
        self.register_buffer("inverse", _waves(places, period).mT.contiguous(), persistent=False)

    def _factors(self, image: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Matrices whose products, (frequencies, clips × frames, filters), are the responses' cosine and sine parts."""
        padded = functional.pad(image[:, 0], (self.padding[1],) * 2)
        spectra = torch.einsum("pfh,bht->fpbt", self.of_image, padded)
        delayed = spectra.unfold(3, weight.shape[3], 1).movedim(4, 2)
        # Read channels-last, the weight gets a gradient in its own layout, which training on several ranks wants.
        cosines, sines = torch.einsum("pfh,cht->pftc", self.of_filter, weight.permute(0, 2, 3, 1)[..., 0])
        filters = torch.cat([torch.cat([cosines, sines], 1), torch.cat([-sines, cosines], 1)])
        return torch.cat([delayed, delayed]).flatten(3).flatten(1, 2).mT, filters

    def convolve(self, image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if not float32_on_cpu(image):
            # With the filter's height as channels, this is a dense matrix product; with one channel it crawls.
            stacked = image[:, 0].unfold(1, weight.shape[2], 1).permute(0, 3, 1, 2)
            return super().convolve(stacked, weight.transpose(1, 2), bias)
        spectra, filters = self._factors(image, weight)
        inverse = self.inverse.transpose(0, 1).flatten(1).expand(image.shape[3], -1, -1)
        responses = [
            torch.baddbmm(bias, inverse, torch.bmm(clip, filters).transpose(0, 1)).transpose(0, 1)
            for clip in spectra.split(image.shape[3], 1)
        ]
        return torch.stack(responses).permute(0, 3, 1, 2)

    def convolve_and_pool(self, image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if torch.is_grad_enabled() or not float32_on_cpu(image):
            return super().convolve_and_pool(image, weight, bias)
        spectra, filters = self._factors(image, weight)
        upper_half = self.inverse[:, self.inverse.shape[1] // 2 :]
        peaks, products = [], image.new_empty(0)  # Reused, so that it stays in the cache.
        for frames in spectra.split(FRAMES_AT_ONCE, 1):
            torch.bmm(frames, filters, out=products.resize_(0))
            # Places equally far from the middle respond with even + odd and even - odd, so one half tells both.
            even, odd = torch.bmm(upper_half, products.view(*upper_half.shape[::2], -1))
            peaks.append(even.add_(odd.abs_()).amax(0))
        return (torch.cat(peaks).view(len(image), 1, image.shape[3], -1) + bias).permute(0, 3, 1, 2)
