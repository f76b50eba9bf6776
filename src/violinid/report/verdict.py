"""The few plain sentences that open a report: how far to trust a model, on what, and what to record next."""

from collections.abc import Sequence
from typing import Any

TRUSTED, USEFUL = 0.8, 0.5  # Of the way from chance to certainty, at the interval's low end.
WEAK_RECALL, FEW_MINUTES = 0.5, 5.0
NAMED = 4


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED} more" if len(names) > NAMED else "")


def _to_record(new_session: bool, new_music: bool, label: str, short: Sequence[str]) -> list[str]:
    wanted = [*["on another day"] * (not new_session), *["in other pieces"] * (not new_music)]
    sentences = [f"Next, record each {label} {' and '.join(wanted)}."] if wanted else []
    return sentences + ([f"More of {_some(short)} would help most."] if short else [])


def run_verdict(results: dict[str, Any]) -> list[str]:
    """For the results of a fine-tuning run; none for pretraining, whose model names nobody's new takes."""
    if "controls" not in results:
        return []
    scores, label = results["recording"], results["data"]["label"]
    chance, (low, high) = results["controls"]["chance"]["accuracy"], scores["intervals"]["accuracy"]
    new_session, new_music = results["new_session_tested"], results["new_music_tested"]
    way = (low - chance) / (1 - chance)
    if "recording" in results["split"]["shared"]:
        trust = "This run cannot show how far to trust the model, as it was tested on parts of its own recordings."
    elif way <= 0:
        trust = "Do not rely on this model: the test does not show that it beats guessing."
    else:
        grade = "reliable" if way >= TRUSTED else "often right" if way >= USEFUL else "only a weak hint"
        music = "new music" if new_music else "the music that it was trained on"
        session = "a new session" if new_session else "sessions like those that it was trained on"
        trust = f"This model is {grade} for {music}, in {session}."
    measured = (
        f"It named the right {label} for {scores['accuracy']:.0%} of {scores['count']} held-out takes "
        f"(likely between {low:.0%} and {high:.0%}; a guess gets {chance:.0%})."
    )
    untested = [*["a new session"] * (not new_session), *["new music"] * (not new_music)]
    limits = [f"It was not tested on {' or on '.join(untested)}, so expect much less there."] if untested else []
    weak = sorted(results["performers"], key=lambda name: results["performers"][name]["recall"])
    weak = [name for name in weak if results["performers"][name]["recall"] < WEAK_RECALL]
    synthetic = ["The audio is synthetic, so this says nothing of real players."] * results["data"]["synthetic"]
    return [trust, measured, *synthetic, *limits, *_to_record(new_session, new_music, label, weak)]


def data_verdict(minutes: dict[str, float], faulty: bool, new_session: bool, new_music: bool, label: str) -> list[str]:
    """For a set before training. ``minutes`` is each performer's playing, which is 0 for onsets alone."""
    if faulty:
        return ["This set cannot be trained on yet. Mend the faults that are listed last."]
    tests = [*["a new session"] * new_session, *["new music"] * new_music]
    untested = [*["a new session"] * (not new_session), *["new music"] * (not new_music)]
    claims = [
        f"A run {verb} how the model does in {joint.join(cases)}."
        for verb, joint, cases in (("will show", " and in ", tests), ("cannot show", " or in ", untested))
        if cases
    ]
    short = [name for name in sorted(minutes, key=minutes.__getitem__) if 0 < minutes[name] < FEW_MINUTES]
    return ["Ready to train.", *claims, *_to_record(new_session, new_music, label, short)]
