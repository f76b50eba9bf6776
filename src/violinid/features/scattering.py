"""Wavelet scattering of the notes that have vibrato, for the thesis's baseline."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from violinid.analysis.section import Section
from violinid.features.vibrato import Vibrato

RATE, SAMPLES = 16_000, 8_192
OCTAVES = 11  # Reaches modulations of a few Hz.


@cache
def _transform() -> torch.nn.Module:
    # kymatio.torch also imports the 3-D transform, which today's SciPy breaks.
    from kymatio.scattering1d.frontend.torch_frontend import ScatteringTorch1D

    with warnings.catch_warnings(action="ignore"):  # It warns of border effects at this scale.
        return ScatteringTorch1D(OCTAVES, SAMPLES, Q=8)


@dataclass(frozen=True)
class Scattering:
    """An extractor of log first- and second-order coefficients over the middle half second of each note."""

    vibrato: Vibrato
    bytes_a_second = 5_000

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        notes = section.notes[~np.isnan(self.vibrato.measure(section.pitch, section.notes)[:, 0])]
        samples = section.at(RATE)
        clips = np.zeros((len(notes) + 1, SAMPLES), np.float32)  # One more, so that no notes still gives the width.
        for clip, (first, last) in zip(clips, (notes * RATE).astype(int), strict=False):
            clip[:] = np.resize(samples[max(first, (first + last - SAMPLES) // 2) : last], SAMPLES)
        coefficients = torch.cat([_transform()(batch).mean(-1) for batch in torch.from_numpy(clips).split(32)])
        return {
            "scattering": (coefficients[:-1, 1:].abs() + 1e-6).log().numpy(),
            "scattering_times": notes[:, 0] + section.offset,
        }
