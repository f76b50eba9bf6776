"""Musicnn (Pons and Serra, 2019): tall filters for timbre beside long ones for rhythm."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from violinid.networks.backbone import Backbone
from violinid.networks.blocks import ConvNorm, Neck
from violinid.networks.front_ends import HOP, MelFrontEnd

FILTER_CHANNELS = 2 * 204 + 3 * 51


class Filters(nn.Module):
    """From a mel image to (batch, 561, 1, frames)."""

    def __init__(self, mels: int) -> None:
        super().__init__()
        heights = [int(share * mels) for share in (0.7, 0.4)]
        self.tall = nn.ModuleList(
            ConvNorm(1, 204, (height, 7), pool=(mels - height + 1, 1), padding=(0, 3)) for height in heights
        )
        self.long = nn.ModuleList(ConvNorm(1, 51, (1, length)) for length in (129, 65, 33))

    def forward(self, image: Tensor) -> Tensor:
        envelope = image.mean(2, keepdim=True)
        return torch.cat([*(branch(image) for branch in self.tall), *(branch(envelope) for branch in self.long)], 1)


class Middle(nn.Module):
    """Three layers over time, then the maximum and the mean of all their outputs and their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(ConvNorm(inputs, width, (1, 7)) for inputs in (FILTER_CHANNELS, width, width))

    def forward(self, filtered: Tensor) -> Tensor:
        first = self.layers[0](filtered)
        second = self.layers[1](first) + first
        joined = torch.cat([filtered, first, second, self.layers[2](second) + second], 1)
        return torch.cat([joined.amax((2, 3)), joined.mean((2, 3))], 1)


class Musicnn(Backbone):
    """``wide`` is the larger variant that was trained on MSD."""

    published_as = "musicnn"
    source_arguments: ClassVar[dict[str, dict[str, Any]]] = {"msd": {"wide": True}}
    # Every frame would take half of fusion's time to answer, for its weakest view of the sound.
    embedding_arguments: ClassVar[dict[str, Any]] = {"hop": 3 * HOP}

    def __init__(self, mels: int = 96, samples: int = 48_000, wide: bool = False, hop: int = HOP) -> None:
        middle, width = (512, 500) if wide else (64, 200)
        body = {"front": MelFrontEnd(mels, hop), "filters": Filters(mels), "middle": Middle(middle)}
        super().__init__(samples, width, body, {"neck": Neck(2 * (FILTER_CHANNELS + 3 * middle), width)})


BACKBONE = Musicnn
