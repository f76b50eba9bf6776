"""Stems mixed into scenes: who plays, how loudly, in which hall, and through which microphone and codec."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from violinid.analysis.pitch import FRAME_RATE, HOP, RATE
from violinid.audio.acoustics import OCTAVES_HZ, at_level, coloured, convolved, random_hall, rms, shaped
from violinid.audio.effects import RandomDraws, codec
from violinid.data.rendering.stems import FRAMES, Stems

UNSURE = -1  # The label of a frame that could fairly be called either way.
Chances = dict[str, float]  # Of each kind of stem. A trio is three of ``other``.


@dataclass(frozen=True)
class Programme:
    """Who plays in a set of scenes."""

    backings: Chances  # Behind a violin.
    tutti: Chances  # Where there is no violin, or it comes or goes.
    leads: Chances  # In the violin's place.
    duets: bool = False  # The violin always plays, and nearly always has an accompaniment.


_BACKINGS = {"piano": 0.4, "orchestra": 0.47, "other": 0.07, "speech": 0.03, "applause": 0.03}
EVEN = Programme(_BACKINGS, _BACKINGS, {"other": 0.62, "unison": 0.22, "speech": 0.13, "applause": 0.03})
DUETS = replace(EVEN, duets=True)
# A held tone over a piano is very likely the soloist; in an orchestra it is likelier one of the orchestra.
CONCERT = Programme(
    {"piano": 0.62, "orchestra": 0.25, "trio": 0.04, "other": 0.04, "speech": 0.025, "applause": 0.025},
    {"piano": 0.15, "orchestra": 0.6, "trio": 0.2, "other": 0.02, "speech": 0.015, "applause": 0.015},
    {"other": 0.6, "unison": 0.27, "speech": 0.1, "applause": 0.03},
)


@dataclass(frozen=True)
class Scene:
    """16 kHz audio, and labels every 10 ms that are 1, 0 or UNSURE."""

    mixture: np.ndarray
    violin: np.ndarray  # Its part of the mixture, with its reverberation.
    playing: np.ndarray
    accompanied: np.ndarray  # Where it plays, whether anything else but steady noise is audible.
    recital: bool  # Whether all but the violin is a piano.


def _choose(chances: Chances, rng: np.random.Generator) -> str:
    return str(rng.choice(list(chances), p=list(chances.values())))


def _level(samples: np.ndarray, frames: int) -> np.ndarray:
    """dB every 10 ms, of the power over ``frames``."""
    power = np.square(samples, dtype=float).reshape(-1, HOP).mean(1)
    return 10 * np.log10(uniform_filter1d(power, frames).clip(min=1e-12))


def _label(yes: np.ndarray, maybe: np.ndarray) -> np.ndarray:
    return np.where(yes, 1, np.where(maybe, UNSURE, 0)).astype(np.int8)


def _noise(samples: int, rng: np.random.Generator) -> np.ndarray:
    """A room's steady noise: hiss, often over a rumble, and sometimes a hum."""
    slope = -rng.uniform(0, 9) * np.arange(len(OCTAVES_HZ) + 1) + rng.normal(0, 3, len(OCTAVES_HZ) + 1)
    slope[0] += rng.uniform(0, 20)
    noise = shaped(rng.standard_normal(samples, np.float32), RATE, np.r_[40, OCTAVES_HZ], slope)
    hum = np.sin(np.arange(samples, dtype=np.float32) * np.float32(2 * np.pi * rng.choice([50, 60, 100, 120]) / RATE))
    return noise + at_level(hum, noise, rng.uniform(-10, 5)) * (rng.random() < 0.15)


def mix_scene(stems: Stems, frames: int, programme: Programme, rng: np.random.Generator) -> Scene:
    """A random scene of ``frames`` × 10 ms."""
    first, number = rng.integers(FRAMES - frames + 1) * (rng.random() < 0.85), rng.integers(len(stems.violin))

    def stem(name: str, own: bool = False) -> np.ndarray:
        if name == "trio":
            return stem("other") + stem("other") + stem("other")
        bank = getattr(stems, name)
        samples = bank[number if own and number < len(bank) else rng.integers(len(bank))]
        # Halls, distance and soft playing all take treble away, from violins as from the rest.
        fall = rng.uniform(0, 9 if name == "piano" else 7) * (rng.random() < 0.7)
        return coloured(samples[first * HOP : (first + frames) * HOP].astype(np.float32), RATE, rng, 3, fall)

    # The violin plays throughout, or never, or comes or goes.
    turn = np.arange(frames) < rng.integers(frames)
    gates = [np.ones(frames, bool), np.zeros(frames, bool), turn, ~turn]
    gate = gates[0 if programme.duets else rng.choice(4, p=[0.42, 0.44, 0.07, 0.07])]
    fade = uniform_filter1d(np.repeat(gate, HOP).astype(np.float32), 2 * HOP)
    whole = stem("violin", own=True)
    violin, rest = whole * fade, np.zeros_like(whole)
    backed = rng.random() < (0.96 if programme.duets else 0.62)
    led = not gate.all() and (rng.random() < 0.35 or not (backed or gate.any()))
    lead = _choose(programme.leads, rng) if led else None
    backer = None
    if backed or lead == "unison":
        backings = programme.backings if gate.all() else programme.tutti
        backer = "orchestra" if lead == "unison" else _choose(backings, rng)
        backing = stem(backer, own=rng.random() < 0.7)
        if rng.random() < 0.4:  # It sits farther from the microphone, or the pedal is down.
            backing = convolved(backing, random_hall(RATE, rng, rng.uniform(1, 3), rng.uniform(-6, 3)))
        rest += at_level(backing, whole, rng.uniform(-8, 9) if rng.random() < 0.8 else rng.uniform(-18, -8))
    if lead:
        rest += at_level(stem(lead), whole, rng.uniform(-3, 8)) * (1 - fade)
    bowed = stems.playing[number, first : first + frames] & gate
    if rng.random() < 0.85:
        small = rng.random() < 0.5
        seconds, direct = (
            (rng.uniform(0.15, 0.8), rng.uniform(-4, 15)) if small else (rng.uniform(0.8, 3), rng.uniform(-10, 8))
        )
        violin, rest = (convolved(each, random_hall(RATE, rng, seconds, direct)) for each in (violin, rest))
    mixture = violin + rest
    if rng.random() < 0.9:
        mixture += at_level(_noise(len(mixture), rng), whole, rng.uniform(-55, -14))
    if rng.random() < 0.25:
        wave, generator = torch.from_numpy(mixture)[None], torch.Generator().manual_seed(int(rng.integers(2**31)))
        mixture = codec(wave, RATE, RandomDraws(wave, generator))[0].numpy()
    if rng.random() < 0.08:  # An old or a telephone recording.
        edge = rng.uniform(3500, 7000) + np.array([0, 300])
        mixture, violin = (shaped(each, RATE, edge, np.array([0, -70])) for each in (mixture, violin))
    margin = _level(violin, FRAME_RATE) - _level(rest, FRAME_RATE)
    audible = _level(rest, FRAME_RATE) > 20 * np.log10(rms(whole)) - 35
    scale = np.float32(0.05 / rms(mixture))
    playing = _label(maximum_filter1d(bowed, 15) & (margin > -14), maximum_filter1d(bowed, FRAME_RATE))
    accompanied = _label(audible & (margin < 17), maximum_filter1d(audible & (margin < 30), FRAME_RATE))
    return Scene(
        mixture * scale,
        violin * scale,
        playing,
        np.where(playing == 1, accompanied, UNSURE),
        backer == "piano" and not lead,
    )
