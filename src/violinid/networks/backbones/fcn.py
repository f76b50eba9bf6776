"""The fully convolutional tagger of Choi, Fazekas and Sandler (2016)."""

from violinid.networks.backbone import Backbone
from violinid.networks.blocks import TimeMax, pooling_stack
from violinid.networks.front_ends import MelFrontEnd


class FullyConvolutional(Backbone):
    """Five pooled convolutions."""

    published_as = "fcn"

    def __init__(self, mels: int = 96, samples: int = 464_000) -> None:
        layers = pooling_stack([64, 128, 128, 128, 64], [(2, 4), (2, 4), (2, 4), (3, 5), (4, 4)])
        super().__init__(samples, 64, {"front": MelFrontEnd(mels), **layers, "pool": TimeMax()}, {})


BACKBONE = FullyConvolutional
