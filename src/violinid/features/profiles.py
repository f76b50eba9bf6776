"""Each note's constant-Q spectrum, by which performances are aligned."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch

from violinid.analysis.pitch import FRAME_RATE
from violinid.analysis.section import Section

RATE, HOP, SEMITONES = 16_000, 320, 60


@cache
def _transform() -> torch.nn.Module:
    from nnAudio.features import CQT1992v2

    return CQT1992v2(sr=RATE, hop_length=HOP, fmin=196, n_bins=SEMITONES, pad_mode="constant", verbose=False)


def _combs(midi: np.ndarray) -> np.ndarray:
    """(frames, SEMITONES) spectra of an ideal string, which stand in for those of a pitch curve's sound."""
    numbers, bins = np.arange(1, 9), np.arange(128)[:, None, None] - 55 - np.arange(SEMITONES)[:, None]
    table = (np.exp(-2 * (bins + 12 * np.log2(numbers)) ** 2) / numbers).sum(2)
    return table[np.rint(midi).astype(int).clip(0, 127)]


@dataclass(frozen=True)
class Profiles:
    """An extractor of each note's constant-Q spectrum. Unlike one pitch, it survives chords and octave slips."""

    bytes_a_second = 2_000
    reads_curves = True

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        onsets = section.notes[:, 0] + section.offset
        if not section.take.piece:  # There is nothing to align it with.
            return {"profiles": np.empty((0, SEMITONES), np.float32), "onsets": onsets}
        if section.take.curve_only:
            spectra = _combs(section.pitch.midi[:: HOP * FRAME_RATE // RATE])
        else:
            with torch.no_grad():
                spectra = _transform()(torch.from_numpy(section.at(RATE)))[0].T.numpy()
        frames = np.rint(section.notes * RATE / HOP).astype(int).clip(max=len(spectra) - 1)
        means = np.reshape([spectra[first : max(last, first + 1)].mean(0) for first, last in frames], (-1, SEMITONES))
        profiles = np.sqrt(means) - np.sqrt(means).mean(1, keepdims=True)
        profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-9
        return {"profiles": profiles.astype(np.float32), "onsets": onsets}
