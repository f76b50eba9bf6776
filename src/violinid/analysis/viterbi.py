"""The best path through a score matrix, where a jump costs by its size up to a cap."""

import numba
import numpy as np


@numba.njit(nogil=True, cache=True)
def best_path(scores: np.ndarray, step_cost: float, jump_cost: float) -> np.ndarray:
    """One state for each row of (frames, states) ``scores``.

    Moving k states costs min(k * step_cost, jump_cost), so two sweeps a frame find every best predecessor.
    """
    frames, states = scores.shape
    origin = np.empty((frames, states), np.int16)
    total = np.zeros(states)
    leader = 0
    for frame in range(frames):
        came = origin[frame]
        floor = total[leader] - jump_cost
        for state in range(states):
            came[state] = state if total[state] >= floor else leader
            total[state] = max(total[state], floor)
        for state in range(1, states):
            if total[state - 1] - step_cost > total[state]:
                total[state], came[state] = total[state - 1] - step_cost, came[state - 1]
        for state in range(states - 2, -1, -1):
            if total[state + 1] - step_cost > total[state]:
                total[state], came[state] = total[state + 1] - step_cost, came[state + 1]
        best = -np.inf
        for state in range(states):
            total[state] += scores[frame, state]
            if total[state] > best:
                best, leader = total[state], state
    path = np.empty(frames, np.int64)
    for frame in range(frames - 1, -1, -1):
        path[frame] = leader
        leader = origin[frame, leader]
    return path
