"""report.html for one run."""

from collections.abc import Mapping, Sequence
from typing import Any

from violinid.evaluation.results import Decision
from violinid.inference.calibration import HeldOut
from violinid.inference.model import Model
from violinid.methods.abilities import HasDistributions
from violinid.report import figures
from violinid.report.page import render
from violinid.report.verdict import run_verdict

CONTROL_TITLES = {
    "duration_and_level": "duration and level alone",
    "noise_floor": "noise floor alone",
    "notes_played": "notes played alone",
    "chance": "chance",
}
MOST_MISTAKES, MOST_POINTS = 15, 600


def run_report(
    results: dict[str, Any],
    histories: Mapping[str, list[dict[str, float]]],
    decisions: Sequence[Decision] = (),
    held_out: HeldOut | None = None,
    model: Model | None = None,
) -> str:
    """The page, as HTML. Pretraining has no decisions, held-out takes or model."""
    drawn = {
        "curves": figures.learning_curves(histories) if histories else None,
        "styles": figures.style_distributions(model.styles if model else {}),
    }
    if model and isinstance(model.identifier, HasDistributions) and (features := model.identifier.distributions()):
        drawn["densities"] = figures.feature_densities(features, model.classes)
    if "controls" in results:
        controls = {
            title: results["controls"][name]["macro_f1"]
            for name, title in CONTROL_TITLES.items()
            if results["controls"][name]
        }
        drawn["scores"] = figures.bars(
            [results["model"], *controls],
            [results["recording"]["macro_f1"], *controls.values()],
            [results["recording"]["intervals"]["macro_f1"], *[None] * len(controls)],
            [figures.BLUE, *[figures.GREY] * len(controls)],
            f"macro-F1 by {results['evaluate']['by']}",
        )
    if held_out and len(held_out.truth) > 1:
        step = len(held_out.truth) // MOST_POINTS + 1
        drawn["map"] = figures.embedding_map(held_out.embeddings[::step], held_out.truth[::step], results["classes"])
    wrong = sorted(
        (each for each in decisions if each.predicted != each.truth),
        key=lambda each: each.probabilities[each.truth],
    )
    return render(
        "run.html",
        run=results,
        verdict=run_verdict(results),
        figures=drawn,
        mistakes=wrong[:MOST_MISTAKES],
        wrong=len(wrong),
        decided=len(decisions),
    )
