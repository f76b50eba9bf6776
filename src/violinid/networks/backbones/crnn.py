"""The convolutional recurrent tagger of Choi, Fazekas, Sandler and Cho (2017)."""

from violinid.networks.backbone import Backbone
from violinid.networks.blocks import Recurrent, pooling_stack
from violinid.networks.front_ends import MelFrontEnd


class ConvolutionalRecurrent(Backbone):
    """Four pooled convolutions, and a GRU's last step."""

    published_as = "crnn"

    def __init__(self, mels: int = 96, samples: int = 464_000) -> None:
        layers = pooling_stack([64, 128, 128, 128], [(2, 2), (3, 3), (4, 4), (4, 4)])
        super().__init__(samples, 32, {"front": MelFrontEnd(mels), **layers}, {"recurrent": Recurrent(128)})


BACKBONE = ConvolutionalRecurrent
