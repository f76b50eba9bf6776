"""A reconstruction of Hsieh et al.'s CRNNM (2020): one convolutional branch for the mels, one for the melody."""

import torch
from torch import Tensor, nn

from violinid.core.errors import require_choice
from violinid.networks.backbone import Backbone
from violinid.networks.blocks import Recurrent, SingerConvolutions
from violinid.networks.front_ends import MelodyImage, SingerFrontEnd


class Branches(nn.Module):
    """From (batch, waveform and pitch in Hz, samples) to (batch, 256, 1, steps)."""

    def __init__(self) -> None:
        super().__init__()
        self.sound = nn.Sequential(SingerFrontEnd(), SingerConvolutions())
        self.melody = nn.Sequential(MelodyImage(), SingerConvolutions())

    def forward(self, wave_and_pitch: Tensor) -> Tensor:
        return torch.cat([self.sound(wave_and_pitch[:, 0]), self.melody(wave_and_pitch[:, 1])], 1)


class MelodyRecurrent(Backbone):
    """``crepe`` is the size of the pitch tracker."""

    dropout = 0.3

    def __init__(self, samples: int = 80_000, crepe: str = "tiny") -> None:
        require_choice("model.network.crepe", crepe, ("tiny", "full"))
        super().__init__(samples, 32, {"branches": Branches()}, {"recurrent": Recurrent(256)})
        self.melody = crepe


BACKBONE = MelodyRecurrent
