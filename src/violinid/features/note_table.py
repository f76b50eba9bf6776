"""The note table: one row a note, in units that a musician reads."""

from collections.abc import Iterable

import numpy as np

from violinid.analysis.pitch import FRAME_RATE, hz
from violinid.audio.dsp import inside, joined
from violinid.core.protocols import Features
from violinid.features.gestures import tuning
from violinid.features.measurements import MEASURED

# Each column with its decimals. The name is text.
COLUMNS = {
    "onset_s": 3, "offset_s": 3, "name": 0, "midi": 0, "intonation_cents": 1, "vibrato_rate_hz": 2,
    "vibrato_extent_cents": 1, "vibrato_delay_s": 2, "has_vibrato": 0, "slide_cents": 0, "slide_ms": 0, "attack_ms": 0,
    "level_db": 1, "swell_db": 1, "peak_percent": 0, "duration_s": 3, "pitch_hz": 2, "tuning_hz": 1,
}  # fmt: skip
ROW = np.dtype([(name, "U4" if name == "name" else float) for name in COLUMNS])
STEPS = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
FEWEST_FOR_TUNING = 4


def pitch_name(midi: float) -> str:
    """Such as ``F#5``; empty for NaN."""
    return "" if np.isnan(midi) else f"{STEPS[int(midi) % 12]}{int(midi) // 12 - 1}"


def note_table(features: Features) -> np.ndarray:
    """A structured array of ``COLUMNS`` from one whole take's ``Measurements``. NaN is what could not be measured."""
    measured = dict(zip(MEASURED, features["measurements"].T, strict=True))
    table = np.zeros(len(features["measurements"]), ROW)
    for name in COLUMNS.keys() & measured.keys():
        table[name] = measured[name]
    table["duration_s"] = table["offset_s"] - table["onset_s"]
    held = np.isfinite(pitch := measured["held_pitch"])
    sharp = tuning(pitch[held], np.sqrt(table["duration_s"][held])) if held.sum() >= FEWEST_FOR_TUNING else np.nan
    table["midi"] = np.rint(measured["pitch"] - np.nan_to_num(sharp))
    table["name"] = [pitch_name(midi) for midi in table["midi"]]
    table["intonation_cents"] = 100 * (pitch - sharp - table["midi"])
    table["pitch_hz"], table["tuning_hz"] = hz(pitch), 440 * 2 ** (sharp / 12)
    table["level_db"] -= usual_level(features)
    return table


def usual_level(features: Features) -> float:
    """The level of the take's median note, which is the table's 0 dB."""
    levels = features["measurements"][:, MEASURED.index("level_db")]
    return float(np.median(levels)) if len(levels) else np.nan


def cells(row: np.void, columns: Iterable[str] = COLUMNS) -> list[str | float]:
    """One note's values for a spreadsheet: rounded, and empty where not measured."""

    def cell(name: str) -> str | float:
        if name == "name":
            return str(row[name])
        return "" if np.isnan(row[name]) else round(float(row[name]), COLUMNS[name] or None) + 0

    return [cell(name) for name in columns]


def labels(table: np.ndarray) -> list[str]:
    """Such as ``F#5 vibrato``."""
    return [f"{row['name']}{' vibrato' * int(row['has_vibrato'] == 1)}" for row in table]


def curve_text(features: Features) -> str:
    """Lines of seconds and Hz for the voiced frames of the playing, from ``Curves``, in Sonic Visualiser's layout."""
    times = np.arange(len(curve := features["pitch_curve"])) / FRAME_RATE
    shown = np.isfinite(curve) & inside(times, joined(features["kept"]))
    return "".join(f"{time:.2f},{value:.3f}\n" for time, value in zip(times[shown], hz(curve[shown]), strict=True))
