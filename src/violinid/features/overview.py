"""What every run needs to know of a target take, whatever the method."""

from dataclasses import dataclass

import numpy as np

from violinid.analysis.pitch import FRAME_RATE
from violinid.analysis.section import Section
from violinid.audio import fingerprint
from violinid.audio.dsp import inside, power_spectra
from violinid.core.protocols import Features

FULL_SCALE = 0.985  # Just under the top step of 8-bit audio.


@dataclass(frozen=True)
class Kept:
    """The spans that count as playing, in the file's time."""

    bytes_a_second = 16
    reads_curves = True

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        return {"kept": section.kept + section.offset, "seconds": np.array([section.seconds])}


@dataclass(frozen=True)
class Overview:
    """The fingerprint, clipping, and what the controls judge by."""

    bytes_a_second = 300
    reads_curves = True

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        track = section.pitch
        voiced = track.voiced & inside(np.arange(len(track.midi)) / FRAME_RATE, section.kept)
        counts = np.bincount(np.rint(track.midi[voiced]).astype(int).clip(54, 106) - 54, minlength=53)[None]
        if section.take.curve_only:
            return {"pitch_counts": counts}
        samples = section.mixture(fingerprint.RATE)
        bass = power_spectra(samples, 1024, 1024)[:, 1:19].numpy()  # Under 150 Hz, where no violin sounds.
        at_top = np.abs(section.recorded) >= FULL_SCALE
        return {
            "fingerprint": fingerprint.fingerprint(samples),
            "raw_level": np.array([-20 * np.log10(section.gain)]),
            "clipped": np.array([np.mean(at_top[1:] & at_top[:-1]) if len(at_top) > 1 else 0.0]),
            "noise_floor": 10 * np.log10(np.median(bass, axis=0) + 1e-12)[None],
            "pitch_counts": counts,
        }


def playing_seconds(features: Features) -> float:
    """The length of the kept spans; 0 for a take that has only onsets."""
    return float(np.diff(features["kept"]).sum()) if "kept" in features else 0.0


def file_times(kept: np.ndarray, playing: np.ndarray) -> np.ndarray:
    """(n, 2) spans counted in playing time, as spans of the file."""
    ends = np.diff(kept).cumsum()
    index = np.column_stack(
        [np.searchsorted(ends, playing[:, 0], "right"), np.searchsorted(ends, playing[:, 1] - 1e-9)]
    )
    index = index.clip(max=len(kept) - 1)
    return np.minimum(kept[index, 1] - (ends[index] - playing), kept[index, 1])
