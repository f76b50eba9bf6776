"""The input of the contour network: the pitch curve, without what the tuning fork and the tracker put in it."""

from dataclasses import dataclass

import numpy as np

from violinid.analysis.curves import bridged
from violinid.analysis.pitch import FRAME_RATE
from violinid.analysis.section import Section
from violinid.features.gestures import tuning

GAP_FRAMES = 12  # Which frames a tracker drops depends on the recording, so gaps up to this must name nobody.


@dataclass(frozen=True)
class Contour:
    """An extractor of the playing, joined, as MIDI pitches every 10 ms at the player's own A; 0 is unvoiced."""

    bytes_a_second = 4 * FRAME_RATE
    reads_curves = True

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        track = section.pitch
        midi = bridged(np.where(track.voiced, track.midi, np.nan), GAP_FRAMES)
        spans = np.rint(section.kept * FRAME_RATE).astype(int)
        playing = np.concatenate([midi[:0], *(midi[first:last] for first, last in spans)])
        voiced = playing[~np.isnan(playing)]
        return {"contour": np.nan_to_num(playing - tuning(voiced, np.ones(len(voiced)))).astype(np.float32)}
