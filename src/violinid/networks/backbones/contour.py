"""A small convolutional network on the pitch curve: vibrato, slides and intonation, with no timbre."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.core.errors import ViolinidError
from violinid.networks.backbone import Backbone

RATE = 100
STEP = 40  # Frames of the curve in one step of the output.
LEAP = 0.5  # Semitones between frames. Beyond that the note has changed.
CHANNELS = 8


class CurveFrontEnd(nn.Module):
    """From (batch, frames) MIDI pitches, 0 where unvoiced, to (batch, CHANNELS, 1, frames) of about unit size.

    The note that is played shows only coarsely, as its height, so there is little to learn a tune from.
    """

    def forward(self, midi: Tensor) -> Tensor:
        if midi.element_size() < 4:
            raise ViolinidError("16 bits cannot hold a pitch to the cent. Use trainer.precision=bf16 or float32.")
        voiced = midi > 0
        step = functional.pad(midi.diff() * (voiced[:, 1:] & voiced[:, :-1]), (1, 0))
        leaps = step.abs() >= LEAP
        glide, phase = step * ~leaps, 2 * math.pi * midi
        channels = [
            voiced * phase.sin(),
            voiced * phase.cos(),
            0.7 * (30 * glide).asinh(),
            6 * glide,
            0.7 * (step - glide).asinh(),
            2 * leaps.to(midi.dtype),
            voiced.to(midi.dtype),
            voiced * (midi - 72) / 10,
        ]
        return torch.stack(channels, 2)[:, None].permute(0, 3, 1, 2)


def _layer(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    """Along time. It is 2-D because that has a channels-last kernel."""
    padding = (size - stride) * dilation // 2
    convolution = nn.Conv2d(inputs, outputs, (1, size), (1, stride), (0, padding), (1, dilation), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class PooledLayers(nn.Module):
    """To (batch, width, 1, steps): every layer's mean over each step, side by side.

    The last layer keeps only what parts the players that it was trained on. New players differ in the earlier ones.
    """

    def __init__(self, stem: int, channels: int, top: int) -> None:
        super().__init__()
        self.strided = nn.ModuleList([_layer(CHANNELS, stem, 8, 2), _layer(stem, channels, 4, 2)])
        self.residual = nn.ModuleList([_layer(channels, channels, 3, dilation=each) for each in (1, 2, 4)])
        self.top = _layer(channels, top, 1)
        self.width = stem + 4 * channels + top

    def forward(self, x: Tensor) -> Tensor:
        steps, outputs = x.shape[3] // STEP, []
        for layer in self.strided:
            outputs.append(x := layer(x))
        for layer in self.residual:
            outputs.append(x := x + layer(x))
        outputs.append(self.top(x))
        return torch.cat([functional.avg_pool2d(each, (1, each.shape[3] // steps)) for each in outputs], 1)


class TimeMean(nn.Module):
    """From (batch, width, 1, steps) to (batch, width)."""

    def forward(self, x: Tensor) -> Tensor:
        return x.float().mean((2, 3))


class ContourNet(Backbone):
    """``samples`` counts frames of 10 ms."""

    input = "contour"
    rate = RATE
    dropout = 0.3

    def __init__(self, samples: int = 400, stem: int = 64, channels: int = 96, top: int = 256) -> None:
        if samples < STEP or samples % STEP:
            raise ViolinidError(f"model.network.samples counts frames of 10 ms, and must be a multiple of {STEP}.")
        layers = PooledLayers(stem, channels, top)
        body = {"front": CurveFrontEnd(), "layers": layers, "pool": TimeMean(), "norm": nn.BatchNorm1d(layers.width)}
        super().__init__(samples, layers.width, body)


BACKBONE = ContourNet
