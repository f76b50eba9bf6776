"""Where there is sound, and where a solo violin is audible."""

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, SILENCE_DB, PitchTrack
from violinid.analysis.viterbi import best_path
from violinid.audio.dsp import joined, runs

SHORTEST_PAUSE = 0.5  # Seconds. Shorter gaps are articulation, and stay.
SHORTEST_SOUND = 0.1
MARGIN = 0.05
SOUND_RANGE_DB = 40.0
SOLO_THRESHOLD = 0.44  # From synthetic audio, by benchmarks/detector_threshold.py.
SWITCH_COST = 12.0  # About a second of clear evidence.
LOBE_GAIN = 2.4  # A partial's whole power over that of its peak bin.


def _spans(active: np.ndarray) -> np.ndarray:
    spans = runs(active) / FRAME_RATE
    spans = joined(spans[spans[:, 1] - spans[:, 0] >= SHORTEST_SOUND / 2], SHORTEST_PAUSE)
    spans = spans[spans[:, 1] - spans[:, 0] >= SHORTEST_SOUND]
    return np.clip(spans + np.array([-MARGIN, MARGIN]), 0, len(active) / FRAME_RATE)


def _total_level(track: PitchTrack) -> np.ndarray:
    return 10 * np.log10(10 ** (track.level / 10) + 10 ** (track.bass / 10))


def sounding(track: PitchTrack) -> np.ndarray:
    """(n, 2) seconds of anything but silence."""
    level = _total_level(track)
    return _spans(level > max(np.percentile(level, 98) - SOUND_RANGE_DB, SILENCE_DB))


def solo_violin(track: PitchTrack, threshold: float = SOLO_THRESHOLD) -> np.ndarray:
    """(n, 2) seconds in which one bright harmonic sound in the violin's range stands out.

    A soloist's partials are sharp and hold much of the power. A section's are smeared, an orchestra's are
    shared between many pitches, and speech lies lower.
    """
    share = np.minimum(LOBE_GAIN * np.nansum(10 ** ((track.partials - _total_level(track)[:, None]) / 10), 1), 1)
    evidence = np.clip(track.salience + 0.35 * share - threshold, -0.15, 0.15)
    solo = best_path(np.column_stack([np.zeros_like(evidence), evidence]), SWITCH_COST, SWITCH_COST) == 1
    return _spans(solo & track.voiced)


def voiced(track: PitchTrack) -> np.ndarray:
    """(n, 2) seconds in which a track has a pitch."""
    return _spans(track.voiced)


def around(notes: np.ndarray) -> np.ndarray:
    """The spans that annotated notes cover."""
    return joined(notes + np.array([-MARGIN, MARGIN]), SHORTEST_PAUSE)
