"""What every backbone declares, and how one is found by name."""

import importlib
import pkgutil
from collections import OrderedDict
from typing import Any, ClassVar

from torch import Tensor, nn

from violinid.core.errors import ViolinidError, require_choice
from violinid.networks import backbones


class Backbone(nn.Module):
    """From (batch, samples) waveforms to (batch, width) embeddings, through named stages."""

    input: ClassVar[str] = "wave"  # The feature that its clips are cut from.
    rate: ClassVar[int] = 16_000
    dropout: ClassVar[float] = 0.5  # Before the output layer.
    published_as: ClassVar[str | None] = None  # Its folder among the published weights.
    source_arguments: ClassVar[dict[str, dict[str, Any]]] = {}  # Where a source set has a variant of its own.
    melody: str | None = None  # A CREPE size, if the input is (batch, waveform and pitch, samples).
    neighbours: int | None = None  # k, if it classifies by stored neighbours.

    def __init__(self, samples: int, width: int, body: dict[str, nn.Module], head: dict[str, nn.Module]) -> None:
        """``head`` holds the stages that still learn when only the head is tuned."""
        super().__init__()
        self.samples, self.width, self.body_depth = samples, width, len(body)
        self.stages = nn.Sequential(OrderedDict(body | head))

    def forward(self, wave: Tensor) -> Tensor:
        return self.stages(wave)


def backbone_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(backbones.__path__)]


def backbone_class(name: str) -> type[Backbone]:
    require_choice("model", name, backbone_names())
    return importlib.import_module(f"{backbones.__name__}.{name}").BACKBONE


def build_backbone(name: str, arguments: dict[str, Any]) -> Backbone:
    try:
        return backbone_class(name)(**arguments)
    except TypeError as error:
        raise ViolinidError(f"{name} cannot be built from {arguments}: {error}.") from error
