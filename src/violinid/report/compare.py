"""Which performers a take resembles, and how, in musical terms."""

from dataclasses import dataclass
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.features.gestures import Gestures
from violinid.features.style import MEASURES, Style, median, style_of
from violinid.inference.extraction import extract_all
from violinid.inference.model import NO_VIOLIN, Identification, Model
from violinid.report import figures
from violinid.report.page import render

NEAREST = 3
THIS_TAKE = "this take"
NOTICEABLE = 0.5  # A difference between medians, as a share of the performer's own interquartile range.


def _sentence(own: Style, name: str, other: Style) -> str:
    alike, unlike = [], []
    for key in (key for key in MEASURES if key in own and key in other):
        measure, difference = MEASURES[key], median(own[key]) - median(other[key])
        if abs(difference) <= max(NOTICEABLE * (other[key][-10] - other[key][9]), measure.audible):
            alike.append(measure.title.lower())
        else:
            unlike.append(f"{measure.more if difference > 0 else measure.less} in {measure.title.lower()}")
    return f"Beside {name}: " + "; ".join([f"alike in {', '.join(alike)}"] * bool(alike) + unlike) + "."


@dataclass(frozen=True)
class Comparison:
    take: Path
    answer: Identification
    style: Style
    others: dict[str, Style]  # Likeliest first.

    @property
    def remarks(self) -> list[str]:
        return ["This is probably none of the known performers."] * (self.answer.known is False)

    def table(self) -> list[list[str]]:
        nearest = list(self.others)[:NEAREST]
        styles = [self.style, *(self.others[name] for name in nearest)]
        rows = [
            ["median", THIS_TAKE, *nearest],
            ["Probability", "", *(f"{self.answer.probabilities[name]:.2f}" for name in nearest)],
        ]
        for key, measure in MEASURES.items():
            rows.append(
                [
                    f"{measure.title} ({measure.unit})",
                    *(f"{median(style[key]):.1f}" if key in style else "–" for style in styles),
                ]
            )
        return rows

    def sentences(self) -> list[str]:
        return [_sentence(self.style, name, self.others[name]) for name in list(self.others)[:NEAREST]]

    def html(self) -> str:
        names, probabilities = zip(*self.answer.ranking[:10], strict=True)
        return render(
            "compare.html",
            take=self.take.name,
            remarks=self.remarks,
            ranking=figures.bars(names, probabilities, [None] * len(names), [figures.BLUE] * len(names), "probability"),
            table=self.table(),
            sentences=self.sentences(),
            styles=figures.style_distributions({THIS_TAKE: self.style} | self.others, THIS_TAKE),
        )


def compare(model: Model, take: Path) -> Comparison:
    if not any(model.styles.values()):
        raise ViolinidError("This model holds no playing styles. Use one from `violinid finetune` on audio.")
    answer = model.identify(take)
    if answer.performer is None:
        raise ViolinidError(f"{take}: {NO_VIOLIN}")
    (extracted,) = extract_all([model.audio_input(take)], model.preparation, [Gestures()])
    return Comparison(
        take, answer, style_of([extracted.features]), {name: model.styles[name] for name in answer.probabilities}
    )
