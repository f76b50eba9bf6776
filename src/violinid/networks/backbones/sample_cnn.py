"""The sample-level network with squeeze-and-excitation of Kim, Lee and Nam (2018)."""

from itertools import pairwise

from torch import nn

from violinid.networks.backbone import Backbone
from violinid.networks.blocks import Neck, Residual, TimeMax, numbered


class SampleLevel(Backbone):
    """Eleven gated residual blocks on the waveform."""

    published_as = "se"

    def __init__(self, samples: int = 59_049) -> None:
        channels = [128] * 3 + [256] * 6 + [512]
        layers = [Residual(1, 128, stride=(1, 3), kernel=(1, 3), gated=True)]
        for inputs, outputs in pairwise(channels):
            layers.append(Residual(inputs, outputs, pool=(1, 3), kernel=(1, 3), project=inputs != outputs, gated=True))
        layers.append(Residual(512, 512, kernel=(1, 1), project=False, gated=True))
        body = {"front": nn.Unflatten(1, (1, 1, -1)), **numbered(layers), "pool": TimeMax()}
        super().__init__(samples, 512, body, {"neck": Neck(512, 512)})


BACKBONE = SampleLevel
