"""A reconstruction of Zhang et al.'s Attention-CRNN (2021): one score a GRU step, and their weighted sum."""

from violinid.networks.backbone import Backbone
from violinid.networks.blocks import Recurrent, SingerConvolutions
from violinid.networks.front_ends import SingerFrontEnd


class AttentionRecurrent(Backbone):
    """Four convolutional blocks on 128 mels, and a GRU with attention."""

    dropout = 0.3

    def __init__(self, samples: int = 80_000) -> None:
        body = {"front": SingerFrontEnd(), "convolutions": SingerConvolutions()}
        super().__init__(samples, 32, body, {"recurrent": Recurrent(128, attend=True)})


BACKBONE = AttentionRecurrent
