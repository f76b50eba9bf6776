"""Matching the notes of two performances of one piece."""

import numba
import numpy as np

MOST_NOTES = 20_000
MATCH_FROM = 0.5  # Notes less alike than this cost more to match than they earn.
GAP_OPENING, GAP_NOTE = 0.45, 0.02  # A skipped passage costs little more than a missed note.
DURATION_WEIGHT = 0.15
SHORTEST_RUN = 4  # Fewer matches than this, alone in a skipped passage, are chance.


@numba.njit(nogil=True, cache=True)
def _best_matching(gains: np.ndarray) -> np.ndarray:
    """For each row its column, or -1: the order-keeping matching that gains most, less its gaps (Gotoh)."""
    rows, columns = gains.shape
    # Bits 0-1: the best move into the cell (match, skip a row, skip a column). Bits 2, 3: that gap goes on.
    moves = np.zeros((rows + 1, columns + 1), np.int8)
    best, row_gap = np.zeros(columns + 1), np.full(columns + 1, -np.inf)
    top, end = 0.0, (0, 0)
    for row in range(1, rows + 1):
        diagonal, column_gap = 0.0, -np.inf
        for column in range(1, columns + 1):
            move = 4 * (row_gap[column] > best[column] - GAP_OPENING) + 8 * (
                column_gap > best[column - 1] - GAP_OPENING
            )
            row_gap[column] = max(row_gap[column], best[column] - GAP_OPENING) - GAP_NOTE
            column_gap = max(column_gap, best[column - 1] - GAP_OPENING) - GAP_NOTE
            matched, diagonal = diagonal + gains[row - 1, column - 1], best[column]
            best[column] = max(matched, row_gap[column], column_gap)
            moves[row, column] = move + (0 if best[column] == matched else 1 if best[column] == row_gap[column] else 2)
            if best[column] > top:
                top, end = best[column], (row, column)
    partner = np.full(rows, -1)
    (row, column), state = end, 0
    while row and column:
        move = moves[row, column]
        state = state or move & 3
        if state == 0:
            partner[row - 1] = column - 1
            row, column = row - 1, column - 1
        elif state == 1:
            row, state = row - 1, 1 if move & 4 else 0
        else:
            column, state = column - 1, 2 if move & 8 else 0
    return partner


def _relative_durations(onsets: np.ndarray) -> np.ndarray:
    durations = np.log(np.diff(onsets, append=2 * onsets[-1] - onsets[-2]).clip(0.03, 5))
    return (durations - np.median(durations)).astype(np.float32)


def align(
    reference: np.ndarray, reference_profiles: np.ndarray, onsets: np.ndarray, profiles: np.ndarray
) -> np.ndarray:
    """For each reference note, its onset in the other performance; NaN where that does not play it."""
    if not 1 < len(onsets) <= MOST_NOTES or not 1 < len(reference) <= MOST_NOTES:
        return np.full(len(reference), np.nan)
    # Baroque pitch lies a semitone lower.
    shift = max((0, -1, 1), key=lambda by: np.roll(profiles.mean(0), by) @ reference_profiles.mean(0))
    gains = reference_profiles @ np.roll(profiles, shift, axis=1).T
    alike = gains > MATCH_FROM
    gains -= MATCH_FROM + DURATION_WEIGHT * np.abs(
        _relative_durations(reference)[:, None] - _relative_durations(onsets)
    ).clip(max=1.5)
    partner = _best_matching(gains)
    found = np.flatnonzero((partner >= 0) & alike[np.arange(len(partner)), partner])
    matched = np.full(len(reference), np.nan)
    for run in np.split(found, np.flatnonzero(np.diff(found) > SHORTEST_RUN) + 1):
        if len(run) >= SHORTEST_RUN:
            matched[run] = onsets[partner[run]]
    return matched
