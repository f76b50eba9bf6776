"""Mixing channels to one without losing what they hold."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

# Unrelated channels keep all of their power when added, and alike ones gain.
CANCELLED_BELOW = 0.4

Channels = Sequence[np.ndarray]  # Each is (samples,) float32.


def mono(channels: Channels) -> np.ndarray:
    """The mean of the channels. Where that would cancel, the channels at fault are inverted first."""
    first, *others = channels
    if not others:
        return first
    total = sum(others, first)
    if float(total @ total) < CANCELLED_BELOW * sum(float(channel @ channel) for channel in channels):
        total = first
        for channel in others:
            total = total - channel if total @ channel < 0 else total + channel
    total /= len(channels)
    return total


def mono_blocks(blocks: Iterable[Channels]) -> Iterator[np.ndarray]:
    """``mono`` of each block. A short last block is judged with the one before: one note may cancel by chance."""
    held: Channels = ()
    for block in blocks:
        if len(block) == len(held) > 1 and 2 * len(block[0]) < len(held[0]):
            block = [np.concatenate(pair) for pair in zip(held, block, strict=True)]
        elif held:
            yield mono(held)
        held = block
    if held:
        yield mono(held)
