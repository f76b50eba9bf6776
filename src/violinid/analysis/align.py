"""Matching the notes of two performances of one piece."""

import numpy as np

from violinid.analysis.matching import best_matching

MATCH_FROM = 0.5  # Notes less alike than this cost more to match than they earn.
DURATION_WEIGHT = 0.15
SHORTEST_RUN = 4  # Fewer matches than this, alone in a skipped passage, are chance.


def _relative_durations(onsets: np.ndarray) -> np.ndarray:
    durations = np.log(np.diff(onsets, append=2 * onsets[-1] - onsets[-2]).clip(0.03, 5))
    return (durations - np.median(durations)).astype(np.float32)


def align(
    reference: np.ndarray, reference_profiles: np.ndarray, onsets: np.ndarray, profiles: np.ndarray
) -> np.ndarray:
    """For each reference note, its onset in the other performance; NaN where that does not play it."""
    if min(len(onsets), len(reference)) < 2:
        return np.full(len(reference), np.nan)
    # Baroque pitch lies a semitone lower.
    shift = max((0, -1, 1), key=lambda by: np.roll(profiles.mean(0), by) @ reference_profiles.mean(0))
    profiles = np.roll(profiles, shift, axis=1)
    usual, durations = _relative_durations(reference), _relative_durations(onsets)

    def gains(rows: slice, columns: int) -> np.ndarray:
        unlike = np.abs(usual[rows, None] - durations[:columns]).clip(max=1.5)
        return reference_profiles[rows] @ profiles[:columns].T - (MATCH_FROM + DURATION_WEIGHT * unlike)

    partner = best_matching(gains, len(reference), len(onsets))
    found = np.flatnonzero((partner >= 0) & ((reference_profiles * profiles[partner]).sum(1) > MATCH_FROM))
    matched = np.full(len(reference), np.nan)
    for run in np.split(found, np.flatnonzero(np.diff(found) > SHORTEST_RUN) + 1):
        if len(run) >= SHORTEST_RUN:
            matched[run] = onsets[partner[run]]
    return matched
