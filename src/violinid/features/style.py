"""A player's habits in musical terms, for reports and for comparing a take with known performers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from violinid.core.protocols import Features
from violinid.features.note_table import note_table

QUANTILES = np.linspace(0.025, 0.975, 39)
FEWEST_NOTES = 3
FEWEST_WITH_VIBRATO = 0.1  # Of the long notes. Fewer are the odd wobble, and no habit.
LEGATO_GAP = 0.15
LIKE_NOTES = 1.4  # Beyond this ratio of lengths, the written values differ.

Style = dict[str, list[float]]  # Each measure's quantiles.


@dataclass(frozen=True)
class Measure:
    """One habit, and how to speak of it."""

    title: str
    unit: str
    less: str  # Each completes "This take has…".
    more: str
    audible: float  # Smaller differences are not worth a remark.
    meaning: str
    rough: str = ""  # Its key in model files of formats 1 and 2, which measured it another way.


MEASURES = {
    "vibrato_rate_hz": Measure(
        "Vibrato rate", "Hz", "a slower vibrato", "a faster vibrato", 0.2,
        "cycles a second, in the notes that have vibrato", "vibrato_rate",
    ),
    "vibrato_extent_cents": Measure(
        "Vibrato width", "± cents", "a narrower vibrato", "a wider vibrato", 3,
        "how far the pitch swings to each side; a semitone is 100 cents", "vibrato_width",
    ),
    "intonation": Measure(
        "Intonation", "cents from equal temperament", "pitches closer to equal temperament",
        "pitches further from equal temperament", 3, "the distance of each note, sharp or flat, given the take's own A",
    ),
    "attack_ms": Measure(
        "Attack", "ms to full level", "quicker attacks", "softer attacks", 20,
        "how long a note takes to speak after a rest or a clear change of bow", "attack",
    ),
    "swell": Measure(
        "Swell", "dB within a long note", "long notes that fade more", "long notes that grow more", 1.5,
        "how much louder a note's second half is than its first",
    ),
    "note_length": Measure(
        "Note length", "ms", "shorter notes", "longer notes", 20, "how long notes sound, which the music mostly decides"
    ),
    "unevenness": Measure(
        "Timing", "% between like notes", "more even timing", "freer timing", 3,
        "how much neighbouring notes of about one length differ",
    ),
}  # fmt: skip


def _values(table: np.ndarray) -> dict[str, np.ndarray]:
    ratio = np.exp(np.abs(np.diff(np.log(table["duration_s"].clip(min=0.01)))))
    follows = table["onset_s"][1:] - table["offset_s"][:-1] < LEGATO_GAP
    return {name: table[name] for name in ("has_vibrato", "vibrato_rate_hz", "vibrato_extent_cents", "attack_ms")} | {
        "intonation": np.abs(table["intonation_cents"]),
        "swell": table["swell_db"],
        "note_length": 1000 * table["duration_s"],
        "unevenness": 100 * (ratio[follows & (ratio < LIKE_NOTES)] - 1),
    }


def style_of(takes: Iterable[Features]) -> Style:
    """From the takes' ``Measurements``. Measures that too few notes show are left out."""
    each = [_values(note_table(features)) for features in takes if "measurements" in features]
    if not each:
        return {}
    pooled = {name: np.concatenate([own[name][np.isfinite(own[name])] for own in each]) for name in each[0]}
    vibrato = pooled.pop("has_vibrato")
    if vibrato.sum() < FEWEST_WITH_VIBRATO * len(vibrato):
        del pooled["vibrato_rate_hz"], pooled["vibrato_extent_cents"]
    return {name: np.quantile(own, QUANTILES).tolist() for name, own in pooled.items() if len(own) >= FEWEST_NOTES}


def median(quantiles: list[float]) -> float:
    """The middle one of a measure's quantiles."""
    return quantiles[len(quantiles) // 2]


def shown(style: Style, key: str) -> list[float] | None:
    """A measure's quantiles, or else an older model's rough ones, in which a median of 0 is a failure to measure."""
    rough = style.get(MEASURES[key].rough)
    return style.get(key) or (rough if rough and median(rough) > 0 else None)
