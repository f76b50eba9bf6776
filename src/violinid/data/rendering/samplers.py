"""Sampled instruments through FluidSynth, and speech through eSpeak NG."""

import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, RATE
from violinid.audio import decode
from violinid.audio.composer import Note

SOUNDFONTS = ("sf3/MuseScore_General_Full.sf3", "sf2/FluidR3_GM.sf2", "sf2/TimGM6mb.sf2")
SAMPLER_RATE = 32_000  # FluidSynth aliases at 16 kHz.
TICKS_A_SECOND = 1000
GAP_SECONDS = 2
BEND_A_SEMITONE = 4096
LANGUAGES = ("en-us", "en-gb", "de", "fr", "it", "es", "ru", "pl")
VOICES = ("m1", "m3", "m7", "f1", "f2", "f3", "f4", "f5", "klatt", "klatt2", "Annie", "linda", "steph")


@dataclass(frozen=True)
class Part:
    """Notes for a General MIDI program, counted from 0, with semitones of bend every 10 ms."""

    program: int
    notes: list[Note]
    bends: np.ndarray


def _score(pieces: Sequence[Sequence[Part]], seconds: int) -> bytes:
    """A MIDI file that plays the pieces one after another. Each part sets its channel's program."""
    events: list[tuple[int, int, bytes]] = []
    for number, parts in enumerate(pieces):
        start = number * (seconds + GAP_SECONDS)
        for channel, part in enumerate(parts):
            timed: list[tuple[float, int, tuple[int, ...]]] = [(0.0, 1, (0xC0 + channel, part.program))]
            for frame, bend in enumerate((8192 + BEND_A_SEMITONE * part.bends).clip(0, 16383).astype(int).tolist()):
                timed.append((frame / FRAME_RATE, 2, (0xE0 + channel, bend % 128, bend // 128)))
            for note in part.notes:
                if note.onset < seconds - 0.1:
                    timed.append((note.onset, 3, (0x90 + channel, note.pitch, min(int(20 + 107 * note.force), 127))))
                    timed.append((min(note.onset + note.seconds, seconds), 0, (0x80 + channel, note.pitch, 0)))
            events += [(round((start + at) * TICKS_A_SECOND), order, bytes(data)) for at, order, data in timed]
    track, now = bytearray(), 0
    for tick, _, data in sorted(events):
        wait, now = tick - now, tick
        track += bytes([0x80 | wait >> 14, 0x80 | wait >> 7 & 0x7F, wait & 0x7F]) + data
    track += b"\x90\x00\xff\x2f\x00"  # The end of the track, two seconds on.
    header = b"MThd\0\0\0\6\0\0\0\1" + (TICKS_A_SECOND // 2).to_bytes(2)  # A beat lasts half a second by default.
    return header + b"MTrk" + len(track).to_bytes(4) + track


def sampled(pieces: Sequence[Sequence[Part]], seconds: int, soundfont: Path) -> list[np.ndarray]:
    """``seconds`` of dry 16 kHz audio for each piece."""
    with tempfile.TemporaryDirectory() as folder:
        score, sound = Path(folder, "score.mid"), Path(folder, "sound.raw")
        score.write_bytes(_score(pieces, seconds))
        options = ["-niq", "-R0", "-C0", "-g0.4", f"-r{SAMPLER_RATE}", "-Ofloat", "-Traw", "-F", str(sound)]
        subprocess.run(["fluidsynth", *options, soundfont, score], check=True, capture_output=True)
        starts = np.arange(len(pieces)) * (seconds + GAP_SECONDS) * SAMPLER_RATE
        stereo = (np.fromfile(sound, np.float32, 2 * seconds * SAMPLER_RATE, offset=8 * start) for start in starts)
        mono = (decode.resample(each[::2] + each[1::2], SAMPLER_RATE, RATE) for each in stereo)
        return [np.pad(each, (0, seconds * RATE - len(each))) for each in mono]


def speech(seconds: int, rng: np.random.Generator) -> np.ndarray:
    """16 kHz audio of one voice that reads made-up words."""

    def word() -> str:
        syllables = zip(
            rng.choice(list("bdfghklmnprstvw"), rng.integers(1, 4)), rng.choice(list("aeiou"), 3), strict=False
        )
        return "".join(map("".join, syllables)) + str(rng.choice(["", "", "", "n", "s", "r", ",", ".", "?"]))

    with tempfile.TemporaryDirectory() as folder:
        sound = Path(folder, "speech.wav")
        voice = ["-v", f"{rng.choice(LANGUAGES)}+{rng.choice(VOICES)}", "-p", str(rng.integers(25, 99))]
        text = " ".join(word() for _ in range(3 * seconds))
        subprocess.run(["espeak-ng", *voice, "-s", str(rng.integers(110, 200)), "-w", sound, text], check=True)
        return np.resize(decode.read(sound, RATE), seconds * RATE)
