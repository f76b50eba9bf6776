"""A recording as it might sound with an accompanist, in a hall."""

from pathlib import Path

import numpy as np

from violinid.audio import decode
from violinid.audio.accompanist import accompany
from violinid.audio.acoustics import at_level, coloured, convolved, random_hall
from violinid.core.errors import ViolinidError
from violinid.core.remix import Remix

LEVELS_DB = (-8.0, 2.0)  # Of the accompaniment, against the recording.
HALL_PROBABILITY = 0.6
LONGEST_IMPULSE_SECONDS = 10


def excerpt(path: Path, count: int, rate: int, rng: np.random.Generator) -> np.ndarray:
    """``count`` samples from a random place in a recording, which is looped if it is too short."""
    start = rng.random() * max(decode.probe(path).seconds - count / rate, 0)
    return np.resize(decode.read(path, rate, start, start + count / rate), count)


def read_impulse(path: Path, rate: int) -> np.ndarray:
    """An impulse response from its peak on, so that it delays nothing. Raises ViolinidError for a silent file."""
    impulse = decode.read(path, rate, 0, LONGEST_IMPULSE_SECONDS)
    if not impulse.any():
        raise ViolinidError(f"{path} is silent, so it is no impulse response. Take it out of the folder.")
    return impulse[np.abs(impulse).argmax() :]


def remixed(samples: np.ndarray, rate: int, remix: Remix, seed: int) -> np.ndarray:
    """``samples`` over a random accompaniment, more often than not in a hall, at their old level."""
    rng = np.random.default_rng(seed)
    if remix.accompaniments:
        backing = excerpt(remix.accompaniments[rng.integers(len(remix.accompaniments))], len(samples), rate, rng)
    else:
        backing = accompany(len(samples), rate, rng)
    mixture = samples + at_level(backing, samples, rng.uniform(*LEVELS_DB))
    if rng.random() < HALL_PROBABILITY:
        if remix.rooms:
            impulse = read_impulse(remix.rooms[rng.integers(len(remix.rooms))], rate)
        else:
            impulse = coloured(random_hall(rate, rng, rng.uniform(0.5, 2.5), rng.uniform(-9, 5)), rate, rng, 2, 2)
        mixture = convolved(mixture, impulse)
    return at_level(mixture, samples, 0)
