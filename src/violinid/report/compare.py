"""Which performers a take resembles, and how, in musical terms."""

from dataclasses import dataclass
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.features.measurements import Measurements
from violinid.features.style import MEASURES, Style, style_of
from violinid.inference.answers import NO_VIOLIN, Identification
from violinid.inference.extraction import extract_all
from violinid.inference.model import Model
from violinid.report import figures
from violinid.report.habits import difference, median_rows
from violinid.report.page import render

NEAREST = 3
THIS_TAKE = "this take"
ROUGH = (
    "* This model's file holds vibrato and attack as version 0.1 measured them, with the rate about 0.3 Hz too high. "
    "Train it again to compare them."
)


@dataclass(frozen=True)
class Comparison:
    """One take beside the performers that a model knows."""

    take: Path
    answer: Identification
    style: Style
    others: dict[str, Style]  # Likeliest first.

    @property
    def remarks(self) -> list[str]:
        """What the reader should know before trusting the table."""
        rough = any(measure.rough in style for measure in MEASURES.values() for style in self.others.values())
        stranger = ["This is probably none of the known performers."] * (self.answer.known is False)
        return stranger + self.answer.remarks + [ROUGH] * rough

    def table(self) -> list[list[str]]:
        """A header, the probabilities and the medians, for the take and the nearest performers."""
        nearest = list(self.others)[:NEAREST]
        return [
            ["median", THIS_TAKE, *nearest],
            ["Probability", "", *(f"{self.answer.probabilities[name]:.2f}" for name in nearest)],
            *median_rows([self.style, *(self.others[name] for name in nearest)]),
        ]

    def sentences(self) -> list[str]:
        """How the take differs from each of the nearest performers."""
        return [difference(THIS_TAKE, self.style, name, self.others[name]) for name in list(self.others)[:NEAREST]]

    def html(self) -> str:
        """The page."""
        names, probabilities = zip(*self.answer.ranking[:10], strict=True)
        return render(
            "compare.html",
            take=self.take.name,
            remarks=self.remarks,
            ranking=figures.bars(names, probabilities, [None] * len(names), [figures.BLUE] * len(names), "probability"),
            table=self.table(),
            sentences=self.sentences(),
            styles=figures.style_distributions({THIS_TAKE: self.style} | self.others, THIS_TAKE),
            measures=MEASURES.values(),
        )


def compare(model: Model, take: Path) -> Comparison:
    """Identify and measure the take. Raises ViolinidError if it has no violin, or the model no styles."""
    if not any(model.styles.values()):
        raise ViolinidError("This model holds no playing styles. Use one from `violinid finetune` on audio.")
    answer = model.identify(take)
    if answer.performer is None:
        raise ViolinidError(f"{take}: {NO_VIOLIN}")
    (extracted,) = extract_all([model.audio_input(take)], model.preparation, [Measurements()])
    return Comparison(
        take, answer, style_of([extracted.features]), {name: model.styles[name] for name in answer.probabilities}
    )
