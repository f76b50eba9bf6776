"""The residual short-chunk network of Won, Ferraro, Bogdanov and Serra (2020)."""

from violinid.networks.backbone import Backbone
from violinid.networks.blocks import Neck, TimeMax, residual_stack
from violinid.networks.front_ends import MelFrontEnd


class ShortChunk(Backbone):
    """Seven strided residual blocks."""

    published_as = "short_res"

    def __init__(self, mels: int = 128, samples: int = 59_049) -> None:
        layers = residual_stack([128, 128, 256, 256, 256, 256, 512], [(2, 2)] * 7)
        body = {"front": MelFrontEnd(mels), **layers, "pool": TimeMax()}
        super().__init__(samples, 512, body, {"neck": Neck(512, 512)})


BACKBONE = ShortChunk
