"""The extractors of a network's input."""

from dataclasses import dataclass

import numpy as np

from violinid.analysis.crepe import crepe_pitch
from violinid.analysis.section import Section
from violinid.features.extractor import Extractor
from violinid.networks.backbone import Backbone

INT16_SCALE = 32_767


@dataclass(frozen=True)
class Wave:
    rate: int
    compact: bool = False  # 16 bits, which halves the cache of a source set.

    @property
    def bytes_a_second(self) -> float:
        return self.rate * (2 if self.compact else 4)

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        wave = section.playing(self.rate)
        return {"wave": np.rint(wave.clip(-1, 1) * INT16_SCALE).astype(np.int16) if self.compact else wave}


@dataclass(frozen=True)
class Melody:
    size: str
    bytes_a_second = 125

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        return {"melody": crepe_pitch(section.playing(Backbone.rate), self.size)}


def input_extractors(backbone: Backbone, compact: bool = False) -> list[Extractor]:
    return [Wave(backbone.rate, compact), *([Melody(backbone.melody)] if backbone.melody else [])]
