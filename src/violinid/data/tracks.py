"""What a network hears of a take, and the clips that are cut from it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from violinid.audio import decode
from violinid.audio.section import Section
from violinid.data.cache import Extractor, Features
from violinid.networks.backbone import Backbone
from violinid.notes.crepe import crepe_pitch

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


class Track(Protocol):
    positions: int  # How many places a clip can start at.
    clips: int  # How many clips cover it.

    def clip(self, position: int) -> np.ndarray: ...


def covering(track: Track, most: int | None = None) -> np.ndarray:
    """Evenly spaced positions from the track's start to its very end."""
    return np.linspace(0, track.positions - 1, min(track.clips, most or track.clips)).round().astype(int)


class WaveTrack:
    """Audio from the cache or, where ``features`` has none, cropped straight from ``path``.

    A track shorter than the clip is looped: padding would let its length give the player away.
    """

    __slots__ = ("clips", "features", "length", "path", "positions", "samples", "with_melody")

    def __init__(self, features: Features, backbone: Backbone, path: Path | None = None) -> None:
        self.features, self.path, self.samples, self.with_melody = (
            features,
            path,
            backbone.samples,
            bool(backbone.melody),
        )
        self.length = round(decode.probe(path).seconds * backbone.rate) if path else len(features["wave"])
        self.positions = max(self.length - self.samples + 1, 1)
        self.clips = max(math.ceil(self.length / self.samples - 0.02), 1) if self.length else 0

    def clip(self, position: int) -> np.ndarray:
        if self.path:
            wave = decode.read(
                self.path, Backbone.rate, position / Backbone.rate, (position + self.samples) / Backbone.rate
            )
        else:
            wave = self.features["wave"][position : position + self.samples]
        if wave.dtype == np.int16:
            wave = wave * np.float32(1 / INT16_SCALE)
        if not self.with_melody:
            return np.resize(wave, self.samples)
        melody = self.features["melody"]
        pitch = melody[((position + np.arange(len(wave))) * len(melody) // self.length).clip(max=len(melody) - 1)]
        return np.stack([np.resize(wave, self.samples), np.resize(pitch, self.samples)])
