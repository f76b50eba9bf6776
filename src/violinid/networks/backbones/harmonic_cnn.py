"""The harmonic network of Won, Chun, Nieto and Serra (2020)."""

from violinid.networks.backbone import Backbone
from violinid.networks.blocks import ConvNorm, Neck, Residual, TimeMax, numbered
from violinid.networks.front_ends import HarmonicFrontEnd


class Harmonic(Backbone):
    """Learned harmonic filters, and seven convolutional blocks."""

    published_as = "hcnn"

    def __init__(self, samples: int = 80_000) -> None:
        layers = [
            ConvNorm(6, 128, pool=(2, 2)),
            *(Residual(128, 128, pool=(2, 2), project=False) for _ in range(3)),
            ConvNorm(128, 256, pool=(2, 2)),
            *(Residual(256, 256, pool=(2, 3), project=False) for _ in range(2)),
        ]
        body = {"front": HarmonicFrontEnd(), **numbered(layers), "pool": TimeMax()}
        super().__init__(samples, 256, body, {"neck": Neck(256, 256)})


BACKBONE = Harmonic
