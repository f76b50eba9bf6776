"""Short-term spectra of the playing, for the fusion method's supervector."""

from dataclasses import dataclass

import numpy as np

from violinid.analysis.section import Section
from violinid.audio.dsp import inside, power_spectra
from violinid.features.timbre import RATE, WINDOW, contrast, mfcc

HOP = WINDOW // 2
COEFFICIENTS, CONTRAST_BANDS = 20, 7
STEADY = np.r_[:COEFFICIENTS, 2 * COEFFICIENTS + np.arange(CONTRAST_BANDS)]  # The columns that are not slopes.


@dataclass(frozen=True)
class Frames:
    """An extractor of MFCCs less their mean, which removes a fixed EQ, with their slopes and the spectral contrast."""

    bytes_a_second = 4_500

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        power = power_spectra(section.at(RATE), WINDOW, HOP)
        times = np.arange(len(power)) * HOP / RATE
        kept = inside(times, section.kept)
        cepstra = mfcc(power, COEFFICIENTS)
        padded = np.pad(cepstra, ((1, 1), (0, 0)), mode="edge")
        slopes = (padded[2:] - padded[:-2]) / 4  # For each quarter of a window.
        cepstra = cepstra[kept] - cepstra[kept].sum(0) / max(kept.sum(), 1)
        contrasts = contrast(power.sqrt_().numpy()[kept]) if kept.any() else np.empty((0, CONTRAST_BANDS))
        frames = np.hstack([cepstra, slopes[kept], contrasts])
        return {"frames": frames.astype(np.float16), "frame_times": times[kept] + section.offset}
