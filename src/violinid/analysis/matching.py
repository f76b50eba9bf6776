"""The best order-keeping matching of two sequences (Gotoh), in memory that grows only with their lengths.

The table of moves is never held whole. A forward sweep keeps a few of its rows, and the way back recomputes the
stretches between them, the last first.
"""

from collections.abc import Callable
from itertools import pairwise

import numba
import numpy as np

GAP_OPENING, GAP_NOTE = 0.45, 0.02  # A skipped passage costs little more than a missed note.
ROWS_AT_ONCE, CHECKPOINTS = 256, 64

Gains = Callable[[slice, int], np.ndarray]  # From some rows and a number of columns to what each match gains.


@numba.njit(nogil=True, cache=True)
def _sweep(gains: np.ndarray, front: np.ndarray) -> tuple[np.ndarray, tuple[float, int, int]]:
    """Advance ``front``, a row's best totals and those that end in a skipped row. Gives the moves and the top cell."""
    rows, columns = gains.shape
    # Bits 0-1: the best move into the cell (match, skip a row, skip a column). Bits 2, 3: that gap goes on.
    moves = np.zeros((rows + 1, columns + 1), np.int8)
    best, row_gap = front[0], front[1]
    top = (0.0, 0, 0)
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
            if best[column] > top[0]:
                top = (best[column], row, column)
    return moves, top


@numba.njit(nogil=True, cache=True)
def _walk_back(moves: np.ndarray, column: int, state: int, partner: np.ndarray) -> tuple[int, int]:
    """Fill in ``partner`` from the last row of ``moves`` to the first. Gives the column and the state there."""
    row = len(moves) - 1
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
    return column, state


def _advance(gains: Gains, first: int, last: int, front: np.ndarray, columns: int) -> tuple[float, int, int]:
    top = (0.0, 0, 0)
    for start in range(first, last, ROWS_AT_ONCE):
        total, row, column = _sweep(gains(slice(start, min(start + ROWS_AT_ONCE, last)), columns), front)[1]
        top = (total, start + row, column) if total > top[0] else top
    return top


def _trace(
    gains: Gains, first: int, last: int, front: np.ndarray, at: tuple[int, int], partner: np.ndarray
) -> tuple[int, int]:
    """Walk back from a column and a state in row ``last`` to row ``first``, whose ``front`` is given."""
    if last - first <= ROWS_AT_ONCE:
        return _walk_back(_sweep(gains(slice(first, last), at[0]), front)[0], *at, partner[first:last])
    stretches = list(
        pairwise(np.linspace(first, last, min(-(-(last - first) // ROWS_AT_ONCE), CHECKPOINTS) + 1, dtype=int).tolist())
    )
    fronts = [front]
    for start, end in stretches[:-1]:
        fronts.append(fronts[-1].copy())
        _advance(gains, start, end, fronts[-1], at[0])
    for start, end in reversed(stretches):
        at = _trace(gains, start, end, fronts.pop(), at, partner)
    return at


def best_matching(gains: Gains, rows: int, columns: int) -> np.ndarray:
    """For each row its column, or -1: the matching that gains most, less its gaps. Its ends are free."""
    front, partner = np.array([np.zeros(columns + 1), np.full(columns + 1, -np.inf)]), np.full(rows, -1)
    _, row, column = _advance(gains, 0, rows, front.copy(), columns)
    _trace(gains, 0, row, front, (column, 0), partner)
    return partner
