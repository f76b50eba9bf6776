"""Refusing to test pretrained weights on recordings that they were trained on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from violinid.audio.fingerprint import alike_pairs
from violinid.core.errors import ViolinidError, listing
from violinid.core.lineage import Lineage, file_digest, name_digest
from violinid.core.protocols import Features
from violinid.core.take import Row, Take
from violinid.data.splits import Split

MOST_DIFFERENT = 0.14


def refuse_learned(lineage: Lineage, rows: Sequence[Row], split: Split, features: Mapping[Take, Features]) -> None:
    """Raise ViolinidError if a take on any test side is in the lineage, as a file or as audio."""
    if not lineage.files:
        return
    tested = [rows[index].take for fold in split.folds for index in fold.test]
    recordings = {take.recording for take in tested}
    learned = {name for name in recordings if {file_digest(Path(name)), name_digest(name)} & lineage.files}
    printed = [take for take in tested if lineage.fingerprints and "fingerprint" in features[take]]
    prints = [features[take]["fingerprint"] for take in printed]
    prints += [np.frombuffer(each, np.uint32) for each in lineage.fingerprints]
    for (first, second), match in alike_pairs(prints).items():
        if first < len(printed) <= second and match.difference < MOST_DIFFERENT:
            learned.add(printed[first].recording)
    if learned:
        raise ViolinidError(
            "The pretrained weights were trained on recordings that this run would test on, which would falsify the "
            f"scores. Leave these out, or start from other weights or pretrained=none:{listing(sorted(learned))}"
        )
