"""The page of `identify --report`: why a take was given to a performer, and where."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from violinid.analysis.pitch import FRAME_RATE
from violinid.audio.dsp import joined
from violinid.core.errors import ViolinidError
from violinid.core.times import clock
from violinid.features.note_table import note_table
from violinid.inference.answers import NO_NEW_SESSION, Identification
from violinid.inference.evidence import Evidence, weigh
from violinid.inference.extraction import AudioInput
from violinid.inference.model import Model
from violinid.report import figures
from violinid.report.page import render
from violinid.report.viewer import Lane, bars_lane, curves_lane, notes_lane, seconds_of, viewer
from violinid.report.views import MEANINGS

TITLE = "Why: "
NO_GROUNDS = "What follows shows only who is least unlike this take. However strong it looks, it names nobody."
MOST_PERFORMERS, MOST_PASSAGES = 6, 5
FEWEST_FOR_AN_OVERVIEW = 4


@dataclass(frozen=True)
class _Passage:
    start: float
    when: str
    choice: str
    support: float
    change: float  # Of the lead, in percent, when the passage is left out.


def _verdict(answer: Identification) -> str:
    if answer.performer is None:
        return "Nobody is named."
    ranked = ", ahead of ".join(f"{name} ({probability:.2f})" for name, probability in answer.ranking[:2])
    if answer.known is False:
        return f"This is probably none of the known performers. The nearest is {ranked}."
    if answer.familiar is False:
        return f"The model cannot tell who this is. The nearest is {ranked}."
    return f"The likeliest is {ranked}."


def _cautions(model: Model) -> list[str]:
    if model.about.get("synthetic"):
        return ["This model was trained on synthetic audio."]
    return [NO_NEW_SESSION] * (model.about.get("new_session_tested") is False)


def _when(span: np.ndarray) -> str:
    return f"{clock(span[0])}–{clock(span[1])}"


def _passages(evidence: Evidence, names: list[str]) -> list[_Passage]:
    """Those whose loss would cost the lead most come first."""
    changes = 100 * (evidence.leads_without / max(evidence.lead, 1e-9) - 1)
    passages = [
        _Passage(round(float(span[0]), 2), _when(span), names[support.argmax()], float(support.max()), float(change))
        for span, support, change in zip(evidence.spans, evidence.support, changes, strict=True)
    ]
    return sorted(passages, key=lambda each: np.nan_to_num(each.change))


def _lanes(evidence: Evidence, names: list[str]) -> list[Lane]:
    features = evidence.extracted.features
    table = note_table(features)
    pitch = figures.CurveLane("Pitch", features["pitch_curve"][None], 1 / FRAME_RATE, 200, {"least": 6, "pitch": True})
    lanes = [
        curves_lane(pitch, [figures.INK]),
        notes_lane("Notes", 0, table, np.column_stack([table["onset_s"], table["offset_s"]]), figures.INK),
    ]
    shown = zip(names, evidence.support.T, figures.colours(MOST_PERFORMERS), strict=False)
    for name, support, colour in shown if len(evidence.spans) else ():
        tips = [f"{_when(span)}: {share:.2f} for {name}" for span, share in zip(evidence.spans, support, strict=True)]
        lanes.append(bars_lane(f"Support for {name}", evidence.spans, support, colour, tips))
    return lanes


def why_page(model: Model, sound: AudioInput, answer: Identification) -> str:
    """The page for the ``answer`` that the model gave for the sound. Raises ViolinidError for onsets alone."""
    if not sound.take.has_pitch:
        raise ViolinidError(f"{sound.take} holds only onsets, and --report shows a pitch curve. Give the audio.")
    names = list(answer.probabilities)
    evidence = weigh(model, sound, names)
    seconds, kept = seconds_of(evidence.extracted), joined(evidence.extracted.features["kept"])
    left_out = np.r_[0, kept.ravel(), seconds].reshape(-1, 2)
    passages = _passages(evidence, names)
    agreeing = [each for each in passages if each.choice == names[0]]
    doubted = answer.performer is not None and False in (answer.known, answer.familiar)
    votes = [vote for vote in evidence.votes if vote.lead is not None and len(names) > 1]
    return render(
        "why.html",
        title=TITLE + Path(sound.take.recording).name,
        verdict=_verdict(answer),
        remarks=[NO_GROUNDS] * doubted + answer.remarks + _cautions(model),
        names=names,
        used=f"{clock(np.diff(kept).sum())} of {clock(seconds)}",
        passages=passages,
        agreeing=len(agreeing),
        weightiest=[each for each in passages if not each.change > 0][:MOST_PASSAGES],
        against=[each for each in reversed(passages) if each.choice != names[0]][:MOST_PASSAGES],
        overview=figures.support_over_time(evidence.spans, evidence.support, names, MOST_PERFORMERS)
        if len(passages) >= FEWEST_FOR_AN_OVERVIEW
        else None,
        votes=evidence.votes,
        meanings=MEANINGS,
        leads=figures.pulls([vote.part for vote in votes], [vote.lead or 0 for vote in votes], names[:2])
        if len(votes) > 1
        else None,
        viewer=viewer(_lanes(evidence, names), [evidence.extracted], left_out[left_out[:, 1] > left_out[:, 0]]),
    )
