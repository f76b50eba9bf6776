"""The shapes of things that pass between layers which do not know each other."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

Features = Mapping[str, np.ndarray]  # What the extractors made of one take, by name.


class Track(Protocol):
    """What a network's clips are cut from."""

    positions: int  # How many places a clip can start at.
    clips: int  # How many clips cover it.

    def clip(self, position: int) -> np.ndarray:
        """One input of the network, with no batch axis."""


class ClipFormat(Protocol):
    """What a backbone says of its input."""

    @property
    def input(self) -> str:
        """The name of the 1-D array that clips are cut from."""

    @property
    def rate(self) -> int:
        """Samples a second."""

    @property
    def samples(self) -> int:
        """The length of a clip."""

    @property
    def melody(self) -> str | None:
        """A CREPE size, if a pitch in Hz stands beside each sample."""
