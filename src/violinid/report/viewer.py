"""What templates/viewer.js draws: lanes on one time axis, and notes that play when clicked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from violinid.core.times import clock
from violinid.features.note_table import STEPS
from violinid.methods.base import TakeFeatures
from violinid.report.figures import CurveLane
from violinid.report.sound import embedded_audio

Lane = dict[str, Any]


def _listed(values: np.ndarray, decimals: int) -> list[Any]:
    rounded = np.round(np.asarray(values, float), decimals)
    return np.where(np.isnan(rounded), None, rounded).tolist()  # type: ignore[call-overload]


def curves_lane(curves: CurveLane, colours: Sequence[str]) -> Lane:
    """One curve in each colour."""
    decimals = 2 if curves.scale.get("pitch") else 1
    series = [{"colour": colour, "y": _listed(y, decimals)} for y, colour in zip(curves.values, colours, strict=True)]
    about = {"title": curves.title, "step": curves.step, "height": curves.height}
    return {"kind": "curves", "series": series, **about, **curves.scale}


def bars_lane(title: str, spans: np.ndarray, values: np.ndarray, colour: str, tips: Sequence[str]) -> Lane:
    """A bar from 0 to 1 over each of the (n, 2) spans, which plays from its start in the first take."""
    bars = zip(_listed(spans, 2), _listed(values, 3), tips, strict=True)
    return {"kind": "bars", "title": title, "colour": colour, "bars": [[*span, *rest] for span, *rest in bars]}


def describe(note: np.void) -> str:
    """A row of the note table in a few words."""
    parts = {
        "intonation_cents": "{intonation_cents:+.0f} cents",
        "vibrato_rate_hz": "vibrato {vibrato_rate_hz:.1f} Hz ±{vibrato_extent_cents:.0f} cents",
        "slide_ms": "slide {slide_cents:+.0f} cents in {slide_ms:.0f} ms",
        "attack_ms": "attack {attack_ms:.0f} ms",
        "level_db": "{level_db:+.1f} dB",
    }
    measured = [text.format_map(note) for name, text in parts.items() if np.isfinite(note[name])]  # type: ignore[arg-type]
    return ", ".join([f"{note['name']} at {clock(note['onset_s'])}", *measured])


def notes_lane(title: str, take: int, table: np.ndarray, places: np.ndarray, colour: str) -> Lane:
    """Rows of a note table at (notes, 2) seconds of the axis. Each plays the take of that number from its onset."""
    notes = [
        [*place, round(float(note["onset_s"]), 3), round(float(note["offset_s"]), 3), str(note["name"]), describe(note)]
        for place, note in zip(_listed(places, 3), table, strict=True)
    ]
    return {"kind": "notes", "title": title, "take": take, "colour": colour, "notes": notes}


def seconds_of(extracted: TakeFeatures) -> float:
    """The length of a take."""
    return float(extracted.features["seconds"].sum())


def viewer(lanes: Sequence[Lane], takes: Sequence[TakeFeatures], shaded: np.ndarray | None = None) -> dict[str, Any]:
    """The values for templates/viewer.html. The first take's time is the axis; ``shaded`` are (n, 2) spans of it."""
    seconds = sum(seconds_of(each) for each in takes if each.take.path)
    return {
        "data": {
            "seconds": seconds_of(takes[0]),
            "steps": STEPS,
            "lanes": list(lanes),
            "shaded": [] if shaded is None else _listed(shaded, 2),
        },
        "sounds": {
            number: embedded_audio(take.path, float(features["peak"].max()), seconds)
            for number, (take, features) in enumerate(takes)
            if take.path
        },
    }
