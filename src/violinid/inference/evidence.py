"""What a decision rests on. Window statistics add up, so a take can be scored again without any one passage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from violinid.core.errors import ViolinidError
from violinid.features.measurements import Curves, Measurements
from violinid.inference.extraction import AudioInput, extract
from violinid.inference.model import Model
from violinid.methods.abilities import HasParts, ScoresClips
from violinid.methods.base import Identifier, TakeFeatures
from violinid.methods.fused import FusedIdentifier
from violinid.methods.windows import Statistics

SHOWN = ("kept", "seconds", "measurements", "pitch_curve", "peak")


class Vote(NamedTuple):
    """What one view, or one feature, makes of the whole take."""

    part: str
    choice: str
    weight: float | None  # Its share of the fusion…
    lead: float | None  # …and what it adds to the lead. Those of all views sum to the lead.


@dataclass(frozen=True)
class Evidence:
    """Passage by passage. The lead is the first performer's score less the second's."""

    extracted: TakeFeatures  # The whole take, with the arrays of ``SHOWN``.
    spans: np.ndarray  # (passages, 2) seconds. Only those with something to judge by.
    support: np.ndarray  # (passages, performers) each passage alone, shared out among them.
    lead: float
    leads_without: np.ndarray  # (passages,) NaN where nothing else is left.
    votes: list[Vote]


def _votes(identifier: Identifier, total: Statistics, names: Sequence[str], order: list[int]) -> list[Vote]:
    if isinstance(identifier, FusedIdentifier):
        weights = np.array([expert.weights(total).item() for expert in identifier.experts])
        return [
            Vote(expert.view.name, names[int(scores.argmax())], share, share * float(scores[0] - scores[:2][-1]))
            for expert, share in zip(identifier.experts, (weights / weights.sum()).tolist(), strict=True)
            if share
            for scores in [expert.scores(total)[0, order]]
        ]
    parts = identifier.part_scores(total) if isinstance(identifier, HasParts) else {}
    return [Vote(part, names[int(scores[0, order].argmax())], None, None) for part, scores in parts.items()]


def weigh(model: Model, sound: AudioInput, names: Sequence[str]) -> Evidence:
    """The evidence on the performers ``names``, likeliest first.

    The take is cut and scored as ``Model.identify`` does it. Raises ViolinidError for unusable input.
    """
    identifier, order = model.identifier, [model.classes.index(name) for name in names]
    extractors, windows, arrays = [*identifier.extractors, Measurements(), Curves()], [], []
    for _, section in extract([sound], model.preparation, extractors, bool(sound.take.piece)):
        if isinstance(section, ViolinidError):
            raise section
        windows += identifier.summarise([section])
        arrays.append({name: section.features[name] for name in SHOWN if name in section.features})
    extracted = TakeFeatures(sound.take, {name: np.concatenate([own[name] for own in arrays]) for name in arrays[0]})
    stats, spans = Statistics.stacked([each.stats for each in windows]), np.concatenate([e.spans for e in windows])
    if not stats.rows or not identifier.has_evidence(total := stats.total())[0]:
        return Evidence(extracted, np.empty((0, 2)), np.empty((0, len(names))), 0.0, np.empty(0), [])

    def lead(rows: Statistics) -> np.ndarray:
        scores = identifier.scores(rows)[:, order[:2]]
        return np.where(identifier.has_evidence(rows), scores[:, 0] - scores[:, -1], np.nan)

    judged = identifier.has_evidence(stats)
    stats = stats.select(judged)
    scores = identifier.scores(stats)[:, order] if stats.rows else np.empty((0, len(names)))
    are_tags = isinstance(identifier, ScoresClips) and identifier.multi_label
    rest = Statistics(stats.rows, **{name: total[name] - sums for name, sums in stats.items()})
    return Evidence(
        extracted,
        spans[judged],
        scores if are_tags else model.calibration.probabilities(scores),
        float(lead(total)[0]),
        lead(rest) if stats.rows > 1 else np.full(stats.rows, np.nan),
        _votes(identifier, total, names, order),
    )
