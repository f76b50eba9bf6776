"""Where there is sound, where a solo violin plays, and where others play with it."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from violinid.analysis.detector import Detection
from violinid.analysis.pitch import FRAME_RATE, SILENCE_DB, PitchTrack
from violinid.analysis.viterbi import best_path
from violinid.audio.dsp import inside, joined, runs

SHORTEST_PAUSE = 0.5  # Seconds. Shorter gaps are articulation, and stay.
SHORTEST_SOUND = 0.1
MARGIN = 0.05
SOUND_RANGE_DB = 40.0
THRESHOLD, RECITAL_THRESHOLD, CLEAR_THRESHOLD, OTHERS_THRESHOLD = 1.0, -0.5, -1.0, 1.0  # In the detector's log odds.
CLEAR_SALIENCE, SAWTOOTH_SALIENCE, SAWTOOTH_ODDS = 0.4, 0.5, 1.5
PHRASE_FRAMES = 20 * FRAME_RATE
PAUSE_DB = 30.0  # A pause says nothing about who plays.
MOST_EVIDENCE = 3.0
SWITCH_COST = 300.0  # A second of the most evidence.
REACH_FRAMES, FADE_FRAMES = 30, 5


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


def _persistent(evidence: np.ndarray, cost: float = SWITCH_COST) -> np.ndarray:
    """Where ``evidence`` (log odds every 10 ms) says yes, if each change of mind has this ``cost``."""
    evidence = evidence.clip(-MOST_EVIDENCE, MOST_EVIDENCE)
    return best_path(np.column_stack([np.zeros_like(evidence), evidence]), cost, cost) == 1


def solo_violin(track: PitchTrack, detection: Detection) -> np.ndarray:
    """(n, 2) seconds in which a solo violin plays, alone or over others."""
    clear = track.salience > CLEAR_SALIENCE
    # A piano holds no tone that could pass for a violin's. An orchestra does, so there it takes more evidence.
    odds = detection.violin - np.where(_persistent(detection.recital), RECITAL_THRESHOLD, THRESHOLD)
    likely = odds > 0
    # An ideal bowed string is a bare sawtooth, so the cleanest and richest tones get the benefit of the doubt.
    lenient = detection.violin + (10 * (track.salience - SAWTOOTH_SALIENCE)).clip(0, SAWTOOTH_ODDS)
    # A plain, steady note could be an oboe's. But a line that stands clear does not change instrument in mid-phrase.
    for first, last in np.rint(_spans(clear) * FRAME_RATE).astype(int):
        own = clear[first:last].astype(float)
        total, count = (uniform_filter1d(each, PHRASE_FRAMES) for each in (own * lenient[first:last], own))
        phrase = np.where(own, total / count.clip(min=1e-6) - CLEAR_THRESHOLD, -np.inf)
        odds[first:last] = np.maximum(odds[first:last], phrase)
    # Among other instruments the violin's pitch is often too faint to count as voiced.
    crowded = detection.others > OTHERS_THRESHOLD
    is_pause = track.level < maximum_filter1d(track.level, 4 * FRAME_RATE) - PAUSE_DB
    plays = _persistent(odds * ((track.voiced | crowded) & ~is_pause))
    # A few words have too few voiced frames to end the playing. Here every frame counts, if it is plainly no violin.
    other = ~_persistent(np.maximum(odds, detection.violin - CLEAR_THRESHOLD) * ~is_pause, SWITCH_COST / 2)
    # The detector's answer fades over a second, so beside such a stretch, what is doubtful is more of the same.
    plays &= ~other & ~(maximum_filter1d(other, 2 * FRAME_RATE) & (odds < 0) & ~crowded)
    return _spans(plays & (track.voiced | (crowded & likely)))


def accompanied(detection: Detection, playing: np.ndarray) -> np.ndarray:
    """Every 10 ms, how far the violin is to be separated: 1 in and near the ``playing`` spans that others share."""
    plays = inside(np.arange(len(detection.others)) / FRAME_RATE, joined(playing))
    shared = _persistent((detection.others - OTHERS_THRESHOLD) * plays)
    return faded(shared & plays)


def faded(active: np.ndarray) -> np.ndarray:
    """A gain every 10 ms that is 1 in and near the ``active`` frames, and fades to exactly 0 away from them."""
    widened = maximum_filter1d(active, 2 * (REACH_FRAMES + FADE_FRAMES) + 1)
    return uniform_filter1d(widened * (2 * FADE_FRAMES + 1.0), 2 * FADE_FRAMES + 1).round() / (2 * FADE_FRAMES + 1)


def voiced(track: PitchTrack) -> np.ndarray:
    """(n, 2) seconds in which a track has a pitch."""
    return _spans(track.voiced)


def around(notes: np.ndarray) -> np.ndarray:
    """The spans that annotated notes cover."""
    return joined(notes + np.array([-MARGIN, MARGIN]), SHORTEST_PAUSE)
