"""Dry recordings of single sources, from which scenes are mixed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, RATE
from violinid.audio import composer, decode
from violinid.audio.acoustics import convolved, rms
from violinid.core.parallel import progress
from violinid.data import synth
from violinid.data.rendering import synthesis
from violinid.data.rendering.lines import Line
from violinid.data.rendering.samplers import SOUNDFONTS, Part, sampled, speech

SECONDS = 10
FRAMES = SECONDS * FRAME_RATE
# General MIDI programs, counted from 0, with the lowest and highest pitch of each.
VIOLINS, PIANOS, SECTIONS = (40, 40, 110), (0, 0, 0, 0, 1, 1, 2, 3, 6), (48, 48, 49, 49, 44, 45)
BRASS = {56: (54, 84), 57: (42, 72), 59: (56, 82), 60: (46, 77)}
WOODWIND = {68: (58, 89), 69: (52, 81), 70: (36, 72), 71: (50, 89), 72: (74, 100), 73: (60, 96)}
STRUCK = {8: (60, 100), 9: (72, 100), 11: (53, 89), 12: (48, 90), 24: (42, 80), 46: (40, 90), 47: (38, 55)}
OTHERS = {
    19: (45, 90),
    21: (50, 88),
    42: (36, 54),
    52: (48, 80),
    53: (48, 80),
    64: (56, 86),
    65: (49, 80),
    74: (65, 96),
}
RANGES = BRASS | WOODWIND | STRUCK | OTHERS


@dataclass(frozen=True)
class Stems:
    """(stems, samples) float16 audio at 16 kHz and unit RMS. Piano and orchestra n harmonise violin n."""

    violin: np.ndarray
    playing: np.ndarray  # (violins, frames) whether the bow is on the string.
    piano: np.ndarray
    orchestra: np.ndarray
    other: np.ndarray  # One instrument that is no violin.
    unison: np.ndarray  # A section of violins.
    speech: np.ndarray
    applause: np.ndarray


def _line(curves: Sequence[np.ndarray], rng: np.random.Generator) -> Line:
    return Line.from_curve(
        curves[int(rng.integers(len(curves)))], FRAMES, float(rng.choice([0.8, 1, 1, 1, 1.5, 2.5, 4, 6])), rng
    )


def _violin_line(curves: Sequence[np.ndarray], rng: np.random.Generator) -> Line:
    line = _line(curves, rng).moved(55, 103, float(rng.choice([rng.uniform(60, 80), rng.uniform(58, 94)])))
    return line.with_vibrato(float(rng.choice([0, rng.uniform(0.05, 0.5), rng.uniform(0.1, 0.35)])), rng)


def _other_line(curves: Sequence[np.ndarray], low: int, high: int, rng: np.random.Generator) -> Line:
    line = _line(curves, rng).moved(low, high, rng.uniform(low + 5, high - 5))
    return replace(line, bends=line.bends * rng.random()).with_vibrato(
        float(rng.choice([0, 0, rng.uniform(0, 0.2)])), rng
    )


def _demo_violin(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A take from the demo's plainer synthesiser, and where it plays. The demo must count as a violin too."""
    player = synth.Player.cast(8, rng)[0]
    player = replace(player, vibrato_cents=player.vibrato_cents * rng.choice([0, 1, 1]))
    beat = 0.2 * 8 ** rng.random()
    piece = synth.Piece.compose(int(SECONDS / beat) + 3, rng, int(rng.integers(55, 78)), beat)
    take = synth.perform(player, piece, rng, int(rng.integers(1000, 2**31)))
    samples = np.pad(decode.resample(take.samples, synth.RATE, RATE), (0, SECONDS * RATE))[: SECONDS * RATE]
    return samples, np.searchsorted(take.notes[[0, -1], [0, 1]], np.arange(FRAMES) / FRAME_RATE) == 1


def _orchestra(harmony: composer.Harmony, tuning: np.ndarray, rng: np.random.Generator) -> list[Part]:
    def playing(program: int, textures: Sequence[str], low: int, high: int) -> Part:
        return Part(program, composer.part(harmony, rng.choice(textures), low, high, rng), tuning + rng.normal(0, 0.04))

    desks = [
        (("bass",), 30, 48),
        (composer.TEXTURES[:3], 48, 70),
        (composer.TEXTURES[:4], 57, 77),
        (("melody",), 62, 88),
    ]
    strings = rng.choice([0, 0.75, 0.75, 0.75, 1])  # Without them it is a wind band.
    parts = [playing(int(rng.choice(SECTIONS)), *desk) for desk in desks if rng.random() < strings]
    for program in rng.choice([*BRASS, *WOODWIND, *WOODWIND, *STRUCK, 61], rng.integers(0 if parts else 3, 5)):
        low, high = RANGES.get(program, (48, 76))
        parts.append(playing(program, composer.TEXTURES[:4], low, high - 5))
    return parts


def _stacked(stems: Sequence[np.ndarray]) -> np.ndarray:
    return np.stack([(stem / rms(stem)).astype(np.float16) for stem in stems])


def render_stems(curves: Sequence[np.ndarray], soundfonts: Path, count: int, rng: np.random.Generator) -> Stems:
    """``count`` violins of 10 s and other sources to match, from pitch curves (MIDI every 10 ms, NaN if unvoiced)."""
    audio: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    scores: list[dict[tuple[str, int], list[Part]]] = [{} for _ in SOUNDFONTS]
    playing = []
    for number in progress(range(count), "Synthesising"):
        score = scores[rng.choice(len(SOUNDFONTS), p=[0.45, 0.35, 0.2])]
        tuning = np.array([rng.normal(0.05, 0.12)])
        line = _violin_line(curves, rng)
        line = replace(line, bends=line.bends + tuning)
        playing.append(line.sounding)
        if (kind := rng.random()) < 0.3:
            score["violin", number] = [Part(int(rng.choice(VIOLINS)), line.as_notes(rng), line.bends)]
        elif kind < 0.37:
            audio["violin"][number], playing[-1] = _demo_violin(rng)
        else:
            audio["violin"][number] = synthesis.violin(line, rng, double_stops=rng.random() < 0.25)
        if number < 0.6 * count:
            harmony = composer.harmonise(SECONDS, rng, line.as_notes(rng))
            doubling = line.moved(40, 96, np.median(line.centres) - rng.choice([0, 12])).as_notes(rng)
            notes = composer.piano_part(harmony, rng) + doubling * (rng.random() < 0.1)
            score["piano", number] = [Part(int(rng.choice(PIANOS)), notes, tuning)]
            score["orchestra", number] = _orchestra(harmony, tuning, rng)
        if rng.random() < 0.3:
            audio["other"][number] = synthesis.wind(_other_line(curves, 50, 86, rng), rng)
        else:
            program = int(rng.choice([*RANGES, *BRASS, *WOODWIND, 56, 56, 60, 0, 0, 1]))
            other = _other_line(curves, *RANGES.get(program, (50, 96)), rng)
            bends = tuning if program in STRUCK or program in PIANOS else other.bends
            score["other", number] = [Part(program, other.as_notes(rng), bends)]
        if number < max(count // 8, 2):
            unison = _violin_line(curves, rng).moved(55, 96, rng.uniform(60, 84))
            audio["unison"][2 * number] = synthesis.section(unison, rng)
            score["unison", 2 * number + 1] = [Part(rng.choice(SECTIONS[:5]), unison.as_notes(rng), tuning)]
            audio["speech"][number] = speech(SECONDS, rng)
        if number < max(count // 40, 1):
            audio["applause"][number] = synthesis.applause(FRAMES, rng)
    for soundfont, score in zip(progress(SOUNDFONTS, "Sampling"), scores, strict=True):
        rendered = sampled(list(score.values()), SECONDS, soundfonts / soundfont) if score else []
        for (name, number), stem in zip(score, rendered, strict=True):
            if name == "violin" and rng.random() < 0.5:  # Three fonts hold few violins, so give them more bodies.
                stem = convolved(stem, synthesis.body(rng, 0.3))
            audio[name][number] = stem
    return Stems(
        playing=np.stack(playing),
        **{name: _stacked([stems[number] for number in sorted(stems)]) for name, stems in audio.items()},
    )
