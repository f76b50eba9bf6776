"""A player's habits in musical terms, for reports and for comparing a take with known performers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from violinid.core.protocols import Features
from violinid.features.gestures import COLUMN

QUANTILES = np.linspace(0.025, 0.975, 39)
FEWEST_NOTES = 3
LONG_NOTE_SECONDS = 0.3

Style = dict[str, list[float]]  # Each measure's quantiles.


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    less: str
    more: str
    audible: float  # Smaller differences are not worth a remark.


MEASURES = {
    "vibrato_rate": Measure("Vibrato rate", "Hz", "slower", "faster", 0.2),
    "vibrato_width": Measure("Vibrato width", "± cents", "narrower", "wider", 3),
    "intonation": Measure("Intonation", "cents from equal temperament", "tighter", "looser", 3),
    "attack": Measure("Attack", "ms to full level", "quicker", "softer", 20),
    "swell": Measure("Swell", "dB within a long note", "more fading", "more swelling", 1.5),
    "note_length": Measure("Note length", "ms", "shorter", "longer", 20),
    "unevenness": Measure("Timing", "% between like notes", "more even", "freer", 3),
}


def _values(notes: np.ndarray) -> dict[str, np.ndarray]:
    def column(name: str, offset: int = 0) -> np.ndarray:
        return notes[:, COLUMN[name] + offset]

    seconds, ratio = np.exp(column("log_duration")), np.abs(column("duration_ratio"))
    return {
        "vibrato_rate": column("vibrato", 2),
        "vibrato_width": column("vibrato", 1),
        "intonation": np.abs(column("intonation")),
        "attack": 1000 * column("attack"),
        "swell": column("swell")[seconds > LONG_NOTE_SECONDS],
        "note_length": 1000 * seconds,
        "unevenness": 100
        * np.expm1(ratio[(ratio > 0) & (ratio < np.log(1.4))]),  # Beyond that, the written values differ.
    }


def style_of(takes: Iterable[Features]) -> Style:
    """Measures that too few notes show are left out."""
    notes = [features["gestures"] for features in takes if "gestures" in features]
    found = (
        {name: values[np.isfinite(values)] for name, values in _values(np.concatenate(notes)).items()} if notes else {}
    )
    return {
        name: np.quantile(values, QUANTILES).tolist() for name, values in found.items() if len(values) >= FEWEST_NOTES
    }


def median(quantiles: list[float]) -> float:
    return quantiles[len(quantiles) // 2]
