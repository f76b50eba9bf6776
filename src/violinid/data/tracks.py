"""A network's input for a take, and the clips that are cut from it."""

import math
from pathlib import Path

import numpy as np

from violinid.audio import decode
from violinid.core.protocols import ClipFormat, Features, Track
from violinid.features.waveform import INT16_SCALE


def covering(track: Track, most: int | None = None) -> np.ndarray:
    """Up to ``most`` evenly spaced positions, from the track's start to its very end."""
    return np.linspace(0, track.positions - 1, min(track.clips, most or track.clips)).round().astype(int)


class WaveTrack:
    """Audio from the cache or, where ``features`` has none, cropped straight from ``path``.

    A track shorter than the clip is looped: padding would let its length give the player away.
    """

    __slots__ = ("clips", "features", "input", "length", "path", "positions", "rate", "samples", "with_melody")

    def __init__(self, features: Features, backbone: ClipFormat, path: Path | None = None) -> None:
        self.features, self.path, self.with_melody = features, path, bool(backbone.melody)
        self.input, self.rate, self.samples = backbone.input, backbone.rate, backbone.samples
        self.length = round(decode.probe(path).seconds * self.rate) if path else len(features[self.input])
        self.positions = max(self.length - self.samples + 1, 1)
        self.clips = max(math.ceil(self.length / self.samples - 0.02), 1) if self.length else 0

    def clip(self, position: int) -> np.ndarray:
        """(samples,) from the sample ``position`` on; (2, samples) with a melody."""
        if self.path:
            wave = decode.read_or_silence(self.path, self.rate, position, self.samples)
        else:
            wave = self.features[self.input][position : position + self.samples]
        if wave.dtype == np.int16:
            wave = wave * np.float32(1 / INT16_SCALE)
        if not self.with_melody:
            return np.resize(wave, self.samples)
        melody = self.features["melody"]
        pitch = melody[((position + np.arange(len(wave))) * len(melody) // self.length).clip(max=len(melody) - 1)]
        return np.stack([np.resize(wave, self.samples), np.resize(pitch, self.samples)])
