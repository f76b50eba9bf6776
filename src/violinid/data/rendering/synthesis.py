"""Additive synthesis of a bowed violin, and of winds and voices by the same means, so that the means tell nothing."""

from dataclasses import replace

import numba
import numpy as np
from scipy.ndimage import gaussian_filter1d

from violinid.analysis.pitch import FRAME_RATE, HOP, RATE, hz
from violinid.audio.acoustics import at_level, convolved, rms, shaped
from violinid.data.rendering.lines import Line, drift

NUMBERS = np.arange(1, 41)  # Of the partials. G3 has 40 under 8 kHz.
# A violin's radiation: nothing below the air mode, the body's main modes, a dip, the bridge hill, and a fall.
BODY_HZ = np.array([100, 200, 280, 350, 450, 550, 700, 1000, 1400, 2000, 2600, 3400, 4500, 6000, 8000])
BODY_DB = np.array([-40, -19, -2, -9, 0, 1, -4, 0, -3, 2, 4, 1, -5, -11, -16])


@numba.njit(nogil=True, cache=True, fastmath=True)
def _partials(cycles: np.ndarray, amplitudes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The sum of each frame's first ``counts`` harmonics of the phase ``cycles``, by Chebyshev's recurrence."""
    wave = np.zeros(len(cycles), np.float32)
    ramp = np.arange(HOP) / HOP
    for frame in range(len(amplitudes)):
        phase = 2 * np.pi * cycles[frame * HOP : (frame + 1) * HOP]
        twice_cosine, sine, before = 2 * np.cos(phase), np.sin(phase), np.zeros(HOP)
        for number in range(counts[frame]):
            start, end = amplitudes[frame, number], amplitudes[min(frame + 1, len(amplitudes) - 1), number]
            for at in range(HOP):
                wave[frame * HOP + at] += (start + (end - start) * ramp[at]) * sine[at]
                before[at], sine[at] = sine[at], twice_cosine[at] * sine[at] - before[at]
    return wave


def _at_samples(values: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(len(values) * HOP) / HOP, np.arange(len(values)), values)


def _tone(midi: np.ndarray, decibels: np.ndarray, jitter: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Partials at (frames, 40) ``decibels``, with a fast unsteadiness of ``jitter`` semitones."""
    shake = np.interp(np.arange(len(midi) * HOP) / 40, np.arange(4 * len(midi)), rng.normal(0, np.repeat(jitter, 4)))
    cycles = hz(_at_samples(midi) + shake).cumsum() / RATE
    return _partials(cycles, 10 ** (decibels / 20), np.minimum(0.49 * RATE // hz(midi), len(NUMBERS)).astype(np.int64))


def _dynamics(line: Line, ring: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The level in dB, and from 0 to 1 how near a fresh attack is. A stopped note dies at ``ring`` dB a second."""
    count, frames, since = len(line.notes), len(line.centres), line.since_onset
    detached = line.each_note(rng.random(count) < rng.choice([0.2, 0.6, 1.0]))
    attack = np.exp(-since / (0.012 * 7 ** rng.random())) * np.where(detached, 1, 0.3)
    slopes = rng.normal(rng.choice([0, 0, 0, 8, -10, -40]), 6, count)
    level = line.each_note(rng.normal(0, 2, count)) + (line.each_note(slopes) * since).clip(-14, 8)
    level += rng.uniform(1, 5) * drift(frames, 60, rng) + rng.uniform(0, 0.7) * drift(frames, 3, rng)
    stopped = (np.arange(frames) - line.each_note(line.notes[:, 1])).clip(min=0) / FRAME_RATE
    return gaussian_filter1d(level - rng.uniform(8, 26) * attack - (ring * stopped).clip(max=120), 0.7), attack


def body(rng: np.random.Generator, weight: float = 1.0) -> np.ndarray:
    """The impulse response of a random violin: many sharp modes under ``weight`` times the usual envelope."""
    time = np.arange(RATE // 10, dtype=np.float32) / RATE
    modes = rng.standard_normal(len(time), np.float32)
    low = shaped(modes, RATE, np.array([500, 2000]), np.array([0, -30]))
    seconds = rng.uniform(0.002, 0.008)
    impulse = 0.6 * low * np.exp(-time / (3 * seconds)) + (modes - low) * np.exp(-time / seconds)
    impulse[0] += rng.uniform(0, 1.2) * np.linalg.norm(impulse)
    return shaped(np.pad(impulse, (64, 400)), RATE, BODY_HZ, weight * (BODY_DB + rng.normal(0, 3, len(BODY_DB))))


def _string(line: Line, rng: np.random.Generator) -> np.ndarray:
    """The force on the bridge: a sawtooth with a rounded corner, notched by the bow's place, and the bow's noise."""
    count, frames = len(line.notes), len(line.centres)
    level, attack = _dynamics(line, rng.uniform(60, 300), rng)
    corner = 1500 * 6 ** rng.random() * 2 ** (line.each_note(rng.normal(0, 0.3, count)) + level.clip(-20, 6) / 18)
    notches = np.abs(np.sin(np.pi * line.each_note(rng.uniform(0.05, 0.17, count))[:, None] * NUMBERS))
    decibels = (
        level[:, None]
        - 20 * rng.uniform(0.8, 1.3) * np.log10(NUMBERS)
        - 10 * np.log10(1 + (hz(line.midi)[:, None] * NUMBERS / corner[:, None]) ** 2)
        - rng.uniform(0, 9) * (notches < 0.2) * (NUMBERS > 3)
        + 0.07 * 20 ** rng.random() * drift((frames, len(NUMBERS)), rng.uniform(2, 12), rng) * np.log10(3 * NUMBERS)
    )
    jitter = 0.003 * 24 ** rng.random() + rng.uniform(0, 0.7) * attack**2
    wave = _tone(line.midi + rng.uniform(0, 0.025) * drift(frames, 4, rng), decibels, jitter, rng)
    hiss = shaped(rng.standard_normal(len(wave), np.float32), RATE, BODY_HZ, -rng.uniform(3, 14) * np.log10(BODY_HZ))
    envelope = _at_samples(10 ** (level / 20) * (1 + rng.uniform(0, 12) * attack))
    return wave + (hiss / rms(hiss) * envelope * 10 ** (rng.uniform(-56, -24) / 20)).astype(np.float32)


def second_voice(line: Line, rng: np.random.Generator) -> Line:
    """The lower voice of double stops: thirds to octaves under most of the notes."""
    below = line.centres - line.each_note(rng.choice([3, 4, 5, 7, 8, 9, 12], len(line.notes)))
    chosen = (rng.random(len(line.notes)) < rng.uniform(0.3, 1)) & (below[line.notes[:, 0]] >= 55)
    chosen[0] = True
    held = replace(line, notes=line.notes[chosen])
    return replace(held, centres=held.each_note(below[held.notes[:, 0]].clip(min=55)))


def violin(line: Line, rng: np.random.Generator, double_stops: bool = False) -> np.ndarray:
    """16 kHz audio of one violin. In one take of two, notes alternate between strings, which ring on."""
    voices = [line]
    if len(line.notes) > 3 and rng.random() < 0.5:
        crossed = np.r_[False, True, rng.random(len(line.notes) - 2) < 0.5]
        strings = [replace(line, notes=line.notes[chosen]) for chosen in (crossed, ~crossed)]
        voices = [replace(each, centres=each.each_note(line.centres[each.notes[:, 0]])) for each in strings]
    seed = rng.integers(2**31)
    wave = sum(
        _string(voice, np.random.default_rng(seed)) * (np.arange(len(line.centres) * HOP) >= voice.notes[0, 0] * HOP)
        for voice in voices
    )
    if double_stops:
        wave = wave + _string(second_voice(line, rng), rng) * np.float32(rng.uniform(0.4, 1.2))
    return convolved(np.asarray(wave), body(rng))


def section(line: Line, rng: np.random.Generator) -> np.ndarray:
    """Several violins in unison, each a little out of tune and time, with a vibrato of its own."""
    wave = np.zeros(len(line.centres) * HOP, np.float32)
    for _ in range(rng.integers(7, 12)):
        bends = 0.3 * line.bends + line.each_note(rng.normal(0, 0.09, len(line.notes)))
        played = convolved(_string(replace(line, bends=bends).with_vibrato(rng.uniform(0.1, 0.3), rng), rng), body(rng))
        wave += np.roll(played / rms(played), rng.integers(RATE // 25))
    return wave


def wind(line: Line, rng: np.random.Generator) -> np.ndarray:
    """Brass or a reed: a smooth spectrum that rises to a formant and falls, and grows brighter with the level."""
    level, attack = _dynamics(line, rng.uniform(300, 900), rng)
    formant = rng.choice([400, 700, 1200, 1500]) * 2 ** (rng.normal(0, 0.2) + level.clip(-30, 8) / rng.uniform(15, 40))
    ratio = hz(line.midi)[:, None] * NUMBERS / formant[:, None]
    spectrum = rng.uniform(3, 9) * np.log2(ratio).clip(max=0) - rng.uniform(7, 14) * np.log2(1 + ratio**2)
    spectrum += line.each_note(rng.normal(0, rng.uniform(0.3, 2), (len(line.notes), len(NUMBERS))))
    spectrum -= (
        rng.choice([0, 0, 0, 20]) * (NUMBERS % 2 == 0) / np.sqrt(NUMBERS / 2)
    )  # A clarinet's weak even partials.
    decibels = level[:, None] + spectrum - spectrum.max(1, keepdims=True)
    midi = line.midi - rng.uniform(0, 0.8) * attack + 0.03 * drift(len(level), 6, rng)
    wave = _tone(midi, decibels, 0.002 * 10 ** rng.random() + 0.2 * attack**2, rng)
    breath = rng.standard_normal(len(wave), np.float32) * _at_samples(10 ** (level / 20)).astype(np.float32)
    return wave + at_level(breath, wave, rng.uniform(-60, -35))


def applause(frames: int, rng: np.random.Generator) -> np.ndarray:
    """A few pairs of hands, or hundreds."""
    wave, time = np.zeros(frames * HOP, np.float32), np.arange(RATE // 30) / RATE
    for _ in range(4):
        claps = rng.standard_normal(len(wave), np.float32) * (rng.random(len(wave)) < 2 * 80 ** rng.random() / RATE)
        cavity = np.sin(2 * np.pi * rng.uniform(600, 2500) * time) + rng.standard_normal(len(time))
        wave += convolved(claps, cavity * np.exp(-time / rng.uniform(0.002, 0.008)))
    return wave
