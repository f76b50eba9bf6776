"""Mixing channels to one without losing what they hold."""

from collections.abc import Iterable, Iterator

import numpy as np

# Unrelated channels keep all of their power when added, and alike ones gain.
CANCELLED_BELOW = 0.4


def mono(samples: np.ndarray) -> np.ndarray:
    """The mean of (samples, channels) float32. Where the mean would cancel, the channels at fault are inverted."""
    count = samples.shape[1]
    if count == 1:
        return samples[:, 0]
    weights = np.full(count, 1 / count, np.float32)
    mean, flat = samples @ weights, samples.ravel("K")
    if not count**2 * float(mean @ mean) < CANCELLED_BELOW * float(flat @ flat):
        return mean
    products = samples.T @ samples
    for channel in range(1, count):
        if products[channel, :channel] @ weights[:channel] < 0:
            weights[channel] *= -1
    return samples @ weights


def mono_blocks(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """``mono`` of each block. A short last block is judged with the one before: one note may cancel by chance."""
    held = None
    for block in blocks:
        if held is not None and 2 * len(block) < len(held) and block.shape[1] == held.shape[1] > 1:
            block = np.concatenate([held, block])
        elif held is not None:
            yield mono(held)
        held = block
    if held is not None:
        yield mono(held)
