"""What every backbone declares."""

from collections import OrderedDict
from typing import Any, ClassVar

from torch import Tensor, nn

USER_BACKBONES: dict[str, type["Backbone"]] = {}  # Those that are defined outside the package, by class name.


class Backbone(nn.Module):
    """From (batch, samples) waveforms to (batch, width) embeddings, through named stages.

    Defining a subclass makes it known by its class name, as ``model=NAME``. Its arguments come from ``model.network``
    and are stored in the model file, so they must be plain values.
    """

    input: ClassVar[str] = "wave"  # The feature that its clips are cut from.
    rate: int = 16_000  # Hz.
    dropout: ClassVar[float] = 0.5  # Before the output layer.
    published_as: ClassVar[str | None] = None  # Its folder among the published weights.
    source_arguments: ClassVar[dict[str, dict[str, Any]]] = {}  # Where a source set has a variant of its own.
    embedding_arguments: ClassVar[dict[str, Any]] = {}  # Those that it takes as fusion's embedding view.
    melody: str | None = None  # A CREPE size, if the input is (batch, waveform and pitch, samples).
    neighbours: int | None = None  # k, if it classifies by stored neighbours.

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith(f"{__package__}."):
            USER_BACKBONES[cls.__name__] = cls

    def __init__(
        self, samples: int, width: int, body: dict[str, nn.Module], head: dict[str, nn.Module] | None = None
    ) -> None:
        """``samples`` is a clip's length. ``head`` holds the stages that still learn when only the head is tuned."""
        super().__init__()
        self.samples, self.width, self.body_depth = samples, width, len(body)
        self.stages = nn.Sequential(OrderedDict(body | (head or {})))

    def forward(self, wave: Tensor) -> Tensor:
        return self.stages(wave)
