"""The thesis's own melody tracker, from the optional Essentia."""

from dataclasses import replace

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, RATE, PitchTrack, to_midi, track_pitch
from violinid.audio.decode import resample
from violinid.core.errors import ViolinidError

MELODIA_RATE, MELODIA_HOP = 44_100, 128


def track_with_melodia(samples: np.ndarray) -> PitchTrack:
    """MELODIA's pitch and voicing, on our frame grid and beside our level measurements."""
    try:
        import essentia

        essentia.log.infoActive = False
        from essentia import standard
    except ImportError as error:
        raise ViolinidError(
            "data.tracker=melodia needs Essentia (AGPL; not on Windows): pip install essentia"
        ) from error
    melodia = standard.PredominantPitchMelodia(hopSize=MELODIA_HOP, minFrequency=180, maxFrequency=3700)
    frequency, _ = melodia(standard.EqualLoudness()(resample(samples, RATE, MELODIA_RATE)))
    own = track_pitch(samples)
    frames = np.rint(np.arange(len(own.midi)) / FRAME_RATE * MELODIA_RATE / MELODIA_HOP).astype(int)
    frequency = frequency[np.minimum(frames, len(frequency) - 1)]
    voiced = frequency > 0
    return replace(own, midi=np.where(voiced, to_midi(np.maximum(frequency, 1)), own.midi), voiced=voiced)
