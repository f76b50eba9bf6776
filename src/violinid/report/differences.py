"""The notes in which aligned performances differ most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from violinid.features.aligned import Aligned

MOST_LISTED = 8
SHORTEST_SECONDS = 0.15  # In shorter notes, where the edges were drawn decides too much.
OTHER_VALUE = 2.5  # Lengths further apart are repeated notes found as one, more often than rubato.
CLEAR_SLIDE_MS = 80  # A quicker one may just have been missed in the other take.
# For each aspect, a difference that a listener notices, and how a value reads.
ASPECTS = {
    "intonation": (12.0, "{:+z.0f} cents"),
    "vibrato width": (9.0, "±{:.0f} cents"),
    "vibrato rate": (0.7, "{:.1f} Hz"),
    "slide": (90.0, "{:+.0f} cents"),
    "length": (0.2, "{:.2f} s"),  # As a log ratio, beyond the takes' own tempos.
    "level": (4.0, "{:+z.1f} dB"),
}


@dataclass(frozen=True)
class Difference:
    """One note of the first take, and what each take does there."""

    place: int
    aspect: str
    readings: dict[int, str]  # By the number of each take that could be measured.


def _values(take: Aligned) -> dict[str, np.ndarray]:
    """0 is a vibrato or a slide that was looked for and is not there."""
    lengths = take.column("duration_s")
    slide_is_sure = np.isfinite(take.column("pitch_hz")) & ~(take.column("slide_ms") < CLEAR_SLIDE_MS)
    values = {
        "intonation": take.column("intonation_cents"),
        "vibrato width": np.where(take.column("has_vibrato") == 0, 0, take.column("vibrato_extent_cents")),
        "vibrato rate": take.column("vibrato_rate_hz"),
        "slide": np.where(slide_is_sure, np.nan_to_num(take.column("slide_cents")), np.nan),
        "length": np.where(take.whole_notes(), lengths, np.nan),
        "level": np.where(take.whole_notes(), take.column("level_db"), np.nan),
    }
    return {aspect: np.where(lengths >= SHORTEST_SECONDS, own, np.nan) for aspect, own in values.items()}


def largest_differences(takes: Sequence[Aligned]) -> list[Difference]:
    """Largest first, in multiples of what is noticeable. No aspect takes more than three places."""
    each = [_values(take) for take in takes]
    values = np.array([[own[aspect] for own in each] for aspect in ASPECTS])
    compared = np.ma.masked_invalid(values)
    length = list(ASPECTS).index("length")
    compared[length] = np.ma.log(compared[length])
    compared[length] -= np.ma.median(compared[length] - compared[length, 0], axis=1)[:, None].filled(0)
    sizes = (compared.max(1) - compared.min(1)).filled(0) / np.array([[step] for step, _ in ASPECTS.values()])
    sizes[length, sizes[length] * ASPECTS["length"][0] > np.log(OTHER_VALUE)] = 0
    found: list[Difference] = []
    for number, place in zip(*np.unravel_index(np.argsort(-sizes, axis=None, kind="stable"), sizes.shape), strict=True):
        if sizes[number, place] < 1 or len(found) == MOST_LISTED:
            break
        aspect, (_, reading) = list(ASPECTS.items())[number]
        if all(one.place != place for one in found) and sum(one.aspect == aspect for one in found) < 3:
            readings = {
                take: "none" if value == 0 and aspect in ("vibrato width", "slide") else reading.format(value)
                for take, value in enumerate(values[number, :, place].tolist())
                if np.isfinite(value)
            }
            found.append(Difference(int(place), aspect, readings))
    return found
