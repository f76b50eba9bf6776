"""Audio that occurs twice in a target set."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from violinid.audio import decode
from violinid.audio.fingerprint import RATE, alike_pairs, same_waveform
from violinid.core.errors import ViolinidError, listing
from violinid.core.files import sha256
from violinid.core.protocols import Features
from violinid.core.take import Row, Take
from violinid.data.splits import Split


def _excerpt(take: Take, at: float, seconds: float) -> np.ndarray:
    assert take.path
    return decode.read(take.path, RATE, take.start + at, take.start + at + seconds)


def duplicate_pairs(rows: Sequence[Row], features: Mapping[Take, Features]) -> list[tuple[Row, Row]]:
    """Rows with identical or overlapping audio or, where they have none, identical curves or annotation files."""
    with_audio = [row for row in rows if row.take.path]
    prints = [features[row.take]["fingerprint"] for row in with_audio]
    pairs = []
    for (first, second), match in alike_pairs(prints).items():
        one, other = with_audio[first], with_audio[second]
        if same_waveform(
            _excerpt(one.take, match.first_at, match.seconds),
            _excerpt(other.take, match.second_at, match.seconds),
        ):
            pairs.append((one, other))
    first_with: dict[object, Row] = {}
    for row in rows:
        if not row.take.path:
            earlier = first_with.setdefault((sha256(Path(row.take.recording)), row.take.start, row.take.end), row)
            pairs += [(earlier, row)] * (earlier is not row)
    return pairs


def refuse_leaks(pairs: Sequence[tuple[Row, Row]], rows: Sequence[Row], split: Split) -> None:
    """Raise ViolinidError for duplicates that are under two names, or on two sides of the split."""
    sides: dict[str, set[tuple[int, str]]] = {}
    for number, fold in enumerate(split.folds):
        for side, members in vars(fold).items():
            for index in members:
                sides.setdefault(rows[index].take.recording, set()).add((number, side))
    faults = []
    for first, second in pairs:
        one, other = first.take.recording, second.take.recording
        if first.label != second.label:
            faults.append(f"{first.take} ({first.label}) and {second.take} ({second.label}): under two names")
        elif one != other and len(sides.get(one, set()) | sides.get(other, set())) > len(split.folds):
            faults.append(f"{first.take} and {second.take}: on two sides of the split")
    if faults:
        raise ViolinidError(
            "The same audio occurs twice, which would falsify the scores. "
            f"Remove one of each pair:{listing(faults, 100)}"
        )
