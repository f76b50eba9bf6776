"""Pitch curves from other programs, as MIDI pitches on our frame grid. NaN is unvoiced."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, HOP, PitchTrack, to_midi, track_pitch
from violinid.audio.decode import BLOCK_SECONDS
from violinid.audio.frames import MOST_HOURS
from violinid.core.errors import ViolinidError
from violinid.core.files import read_text
from violinid.core.take import MIDI_SUFFIXES
from violinid.core.times import parse_seconds

MOST_MEGABYTES = 200
HEADER_SEARCH_LINES = 50
TIME_HEADS = {"time", "times", "t", "seconds", "sec", "secs", "timestamp"}
PITCH_HEADS = {"frequency", "frequencies", "freq", "f0", "hz", "pitch", "value"}
CONFIDENCE_HEADS = ("voiced_flag", "voiced", "voicing", "confidence", "periodicity", "voiced_prob", "voiced_probs")
WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(("", "na", "n/a", "#n/a", "null", "--undefined--"), math.nan)
LEAST_CONFIDENCE = 0.5
LONGEST_STEP = 0.05  # Seconds between rows. Anything coarser cannot show a vibrato.
DROPOUT_FRAMES = 5  # No bow stops for so short a time: the tracker lost the note.
LEAP = 0.5  # Semitones from one value to the next. Beyond that it is another note, and nothing lies between.
CHORD_SECONDS = 0.05
BEND_STEPS, BEND_SEMITONES = 8192, 2.0
REMEDY = "A pitch curve has a time in seconds and a frequency in Hz on each line, and perhaps a confidence."


def _resampled(times: np.ndarray, midi: np.ndarray, at: np.ndarray, reach: float) -> np.ndarray:
    """The curve at other times. Rows further than ``reach`` apart have a pause between them."""
    after = np.searchsorted(times, at - 1e-6).clip(max=len(times) - 1)
    before = (after - 1).clip(min=0)
    nearest = np.where(at - times[before] < times[after] - at, before, after)
    joined = (times[after] - times[before] <= reach) & (times[before] <= at) & (at <= times[after])
    gliding = joined & (np.abs(midi[after] - midi[before]) < LEAP)
    values = np.where(gliding, np.interp(at, times, midi), midi[nearest])
    return np.where(joined | (np.abs(at - times[nearest]) < 0.5 / FRAME_RATE), values, np.nan)


def bridged(midi: np.ndarray, frames: float) -> np.ndarray:
    """(frames,) pitches with every gap of up to ``frames`` filled from its two ends."""
    voiced = np.flatnonzero(~np.isnan(midi))
    if not len(voiced):
        return midi
    return _resampled(voiced, midi[voiced], np.arange(len(midi)), frames + 1)


@dataclass(frozen=True)
class _Layout:
    first_line: int
    delimiter: str | None  # None is any white space.
    time: int
    pitch: int
    confidence: int | None


def _number(cell: str) -> float:
    """Raises ValueError for anything but a number or a word that stands for one."""
    try:
        return float(cell)
    except ValueError:
        value = WORDS.get(cell.strip().lower(), parse_seconds(cell.replace("\u2212", "-")))
        if value is None:
            raise
        return value


def _unquoted(quoted: re.Match[str]) -> str:
    """What is quoted is a label, or a number with a comma in it."""
    value = parse_seconds(quoted[1])
    return quoted[1].replace(",", " ") if value is None else repr(value)


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(_number(cell))
    except ValueError:
        return False


def _layout(path: Path, lines: list[str]) -> _Layout:
    """By the header if there is one. Otherwise the time is the first number of a line, and the pitch is the next."""
    filled = [line for line in lines[: 4 * HEADER_SEARCH_LINES] if re.search(r"\d", line)]
    if not filled:
        raise ViolinidError(f"{path} holds no pitch curve. Export it again, with nothing selected.")
    typical = filled[len(filled) // 2]
    delimiter = next((mark for mark in "\t;|," if mark in typical), None)
    if delimiter == "," and re.match(r"\s*\d+,\d+ +\d", typical):
        delimiter = None
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        names = [
            re.sub(r"[ _(\[]+(s|secs?|seconds|hz)[)\]]?$", "", cell.strip("# ").lower())
            for cell in line.split(delimiter)
        ]
        time, pitch = (
            next((at for at, name in enumerate(names) if name in heads), None) for heads in (TIME_HEADS, PITCH_HEADS)
        )
        if time is not None and pitch is not None:
            confidence = next((names.index(name) for name in CONFIDENCE_HEADS if name in names), None)
            return _Layout(number + 1, delimiter, time, pitch, confidence)
        if pitch is not None and "frame" in names:
            raise ViolinidError(f"{path}, line {number + 1}: times are in sample frames. Export seconds.")
    cells = typical.split(delimiter)
    time = next((at for at, cell in enumerate(cells) if _is_number(cell)), 0)
    third = [line.split(delimiter)[time + 2 : time + 3] for line in filled[len(filled) // 2 :]]
    confident = all(cell and _is_number(cell[0]) and 0 <= _number(cell[0]) <= 1 for cell in third)
    first = next(
        (number for number, line in enumerate(lines) if any(map(_is_number, line.split(delimiter)[time : time + 2]))), 0
    )
    return _Layout(first, delimiter, time, time + 1, time + 2 if confident else None)


def _rows(path: Path) -> np.ndarray:
    """(rows, 4): the line's number, seconds, Hz and confidence."""
    text = read_text(path, "a pitch curve", MOST_MEGABYTES)
    lines = re.sub(r'"([^"\n]*)"', _unquoted, text).split("\n")
    layout = _layout(path, lines)
    header = lines[layout.first_line - 1] if layout.first_line else None
    rows = []
    for number, line in enumerate(lines[layout.first_line :], layout.first_line + 1):
        if line == header or not line.strip(" \t,;|\u00a0\x1a"):
            continue
        cells = line.split(layout.delimiter)
        try:
            confidence = 1.0 if layout.confidence is None else _number(cells[layout.confidence])
            rows.append((number, _number(cells[layout.time]), _number(cells[layout.pitch]), confidence))
        except (ValueError, IndexError) as error:
            raise ViolinidError(f"{path}, line {number}: '{line[:40]}' cannot be read. {REMEDY}") from error
    if len(rows) < 2:
        raise ViolinidError(f"{path} holds no pitch curve. Export it again, with nothing selected.")
    return np.array(rows)


def _read_table(path: Path) -> np.ndarray:
    numbers, times, hertz, confidence = _rows(path).T
    faults = {
        "the time is missing or negative": ~(times >= 0),
        "the time is not in seconds": times > MOST_HOURS * 3600,
        "the time is earlier than on the line before": np.diff(times, prepend=0) < 0,
        "the frequency is not in Hz": hertz > 20_000,
        "the confidence is not between 0 and 1": (confidence < -1) | (confidence > 1),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise ViolinidError(f"{path}, line {numbers[rows.argmax()]:.0f}: {fault}. {REMEDY}")
    step = float(np.median(np.diff(times)))
    if not 0 < step <= LONGEST_STEP:
        raise ViolinidError(
            f"{path}: its lines are {step:g} s apart, and a pitch curve needs one at least every {LONGEST_STEP} s. "
            "Export the pitch track, not the notes, with times in seconds."
        )
    voiced = (hertz > 0) & ~(confidence < LEAST_CONFIDENCE)
    if voiced.any() and hertz[voiced].max() < 128:
        raise ViolinidError(f"{path}: no frequency reaches 128, so they look like MIDI pitches. {REMEDY}")
    frames = np.arange(round(times[-1] * FRAME_RATE) + 1) / FRAME_RATE
    return bridged(_resampled(times, to_midi(np.where(voiced, hertz, np.nan)), frames, 1.9 * step), DROPOUT_FRAMES)


def _bend_semitones(track: Any) -> float:
    """The range that the track sets by registered parameter 0, or else General MIDI's."""
    semitones, chosen = BEND_SEMITONES, {}
    for control in track.controls:
        chosen[control.number] = control.value
        if chosen.get(101) == chosen.get(100) == 0 and control.number in (6, 38):
            semitones = control.value if control.number == 6 else int(semitones) + control.value / 100
    return semitones


def _read_midi(path: Path) -> np.ndarray:
    """One line of melody: a new note takes over from those still held, and a chord is its highest note."""
    import symusic

    try:
        score: Any = symusic.Score.from_midi(path.read_bytes(), "second")
    except OSError as error:
        raise ViolinidError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (RuntimeError, ValueError, IndexError) as error:
        raise ViolinidError(f"{path} is not a whole MIDI file. Export it again.") from error
    tracks = [track for track in score.tracks if not track.is_drum]
    bends = [track.pitch_bends.numpy() for track in tracks]
    if not any(each["value"].any() for each in bends):
        raise ViolinidError(
            f"{path} has no pitch bends, so it holds the notes but not how they were played. "
            "Give the audio, or a transcription with bends."
        )
    curves = [
        (np.r_[-1, each["time"]], np.r_[0, each["value"] * (_bend_semitones(track) / BEND_STEPS)])
        for track, each in zip(tracks, bends, strict=True)
    ]
    notes = sorted(
        (note.time, note.pitch, note.end, number) for number, track in enumerate(tracks) for note in track.notes
    )
    seconds = max((end for _, _, end, _ in notes), default=0)
    if not 0 < seconds <= MOST_HOURS * 3600:
        raise ViolinidError(f"{path} holds no notes, or lasts over {MOST_HOURS} hours. Export it again.")
    midi = np.full(round(seconds * FRAME_RATE) + 1, np.nan)
    onsets, written = np.full(len(midi), -np.inf), np.zeros(len(midi))
    for onset, pitch, end, number in notes:
        frames = np.arange(round(onset * FRAME_RATE), round(end * FRAME_RATE))
        frames = frames[(onset - onsets[frames] > CHORD_SECONDS) | (pitch > written[frames])]
        midi[frames] = pitch + _bend_at(*curves[number], (frames / FRAME_RATE).clip(min=onset))
        onsets[frames], written[frames] = onset, pitch
    return midi


def _bend_at(times: np.ndarray, semitones: np.ndarray, at: np.ndarray) -> np.ndarray:
    """A bend holds until the next, except in a dense stream, which samples a curve."""
    last = np.searchsorted(times, at + 1e-4) - 1
    following = (last + 1).clip(max=len(times) - 1)
    step = times[following] - times[last]
    share = np.where(step <= LONGEST_STEP, (at - times[last]) / step.clip(min=1e-4), 0).clip(0, 1)
    return semitones[last] + share * (semitones[following] - semitones[last])


def read_curve(path: Path) -> np.ndarray:
    """(frames,) MIDI pitches every 10 ms from time 0, from a table or a MIDI file; NaN where unvoiced.

    Raises ViolinidError, with the line, for a file that is no pitch curve.
    """
    return _read_midi(path) if path.suffix.lower() in MIDI_SUFFIXES else _read_table(path)


def curve_blocks(path: Path, start: float, end: float) -> list[np.ndarray]:
    """The frames from ``start`` to ``end`` seconds, in blocks as long as those of decoded audio."""
    curve = read_curve(path)
    seconds = len(curve) / FRAME_RATE
    if start >= seconds:
        raise ViolinidError(f"{path} lasts {seconds:.1f} s, but its take starts at {start:g} s. Correct the times.")
    curve, size = curve[round(start * FRAME_RATE) : round(min(end, seconds) * FRAME_RATE)], BLOCK_SECONDS * FRAME_RATE
    return [curve[at : at + size] for at in range(0, len(curve), size)]


def track_with_curve(curve: np.ndarray, samples: np.ndarray | None) -> PitchTrack:
    """A track with the curve's pitch and voicing, beside the levels of 16 kHz ``samples``, or else constant ones."""
    own = track_pitch(np.zeros(HOP, np.float32) if samples is None else samples)
    if samples is None:
        own = PitchTrack(**{name: np.zeros((len(curve), *each.shape[1:])) for name, each in vars(own).items()})
    frames = len(own.midi)
    curve = np.pad(curve[:frames], (0, max(frames - len(curve), 0)), constant_values=np.nan)
    voiced = np.flatnonzero(~np.isnan(curve))
    held = (
        curve[voiced[(np.searchsorted(voiced, np.arange(frames), "right") - 1).clip(min=0)]]
        if len(voiced)
        else own.midi
    )
    return replace(own, midi=held, voiced=~np.isnan(curve))
