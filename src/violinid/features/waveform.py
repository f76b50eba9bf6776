"""The extractors of a network's input."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from violinid.analysis import crepe
from violinid.analysis.section import Section
from violinid.core.hardware import Compute
from violinid.core.protocols import ClipFormat
from violinid.features.contour import Contour
from violinid.features.extractor import Extractor

INT16_SCALE = 32_767


@dataclass(frozen=True)
class Wave:
    """An extractor of the playing, joined, at ``rate`` Hz."""

    rate: int
    compact: bool = False  # 16 bits, which halves the cache of a source set.

    @property
    def bytes_a_second(self) -> float:
        """In the cache."""
        return self.rate * (2 if self.compact else 4)

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        wave = section.playing(self.rate)
        if self.compact:  # In place, since ``playing`` gives a copy.
            wave.clip(-1, 1, wave)
            wave *= INT16_SCALE
            wave = np.rint(wave, wave).astype(np.int16)
        return {"wave": wave}


@dataclass(frozen=True, repr=False)
class Melody:
    """An extractor of CREPE's pitch in Hz, every 32 ms of the playing."""

    size: str
    compute: Compute
    bytes_a_second = 125

    def __repr__(self) -> str:
        return f"Melody({self.size}, {self.compute.lightning_precision})"  # Ranks on different GPUs share it.

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        return {"melody": crepe.crepe_pitch(section.playing(crepe.RATE), self.size, self.compute)}


# For each ``Backbone.input``: from a rate and ``compact`` to the extractor of the 1-D array of that name.
INPUTS: dict[str, Callable[[int, bool], Extractor]] = {"wave": Wave, "contour": lambda rate, compact: Contour()}


def input_extractors(backbone: ClipFormat, compute: Compute, compact: bool = False) -> list[Extractor]:
    """The extractor of the backbone's input, then that of its melody if it takes one."""
    melody = [Melody(backbone.melody, compute)] if backbone.melody else []
    return [INPUTS[backbone.input](backbone.rate, compact), *melody]
