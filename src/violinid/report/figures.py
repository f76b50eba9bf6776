"""The figures of the reports, as inline SVG."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.ticker import MaxNLocator

from violinid.features.note_table import pitch_name
from violinid.features.style import MEASURES, Style, median, shown
from violinid.report.page import as_score, drawing, svg

BLUE, ORANGE, GREY, INK = "#2563a8", "#d9701e", "#9aa3ad", "#1d2733"
MARKERS, DASHES = "os^Dv", ("-", "--", ":")


class CurveLane(NamedTuple):
    """Curves over time, with a value every ``step`` seconds."""

    title: str
    values: np.ndarray  # (curves, steps), NaN in gaps.
    step: float
    height: int  # Pixels.
    scale: dict[str, float]  # ``least`` is the smallest range to show, ``base`` a level to mark; ``pitch`` names notes.


def colours(count: int) -> list[str]:
    """One for each of so many takes or performers. All are dark enough for text."""
    palette = (BLUE, ORANGE, "#1b8a6b", "#a8438f", "#6b5bd2", "#8a6d1b", "#c23b3b", "#3d4852")
    return [palette[number % len(palette)] for number in range(count)]


def aligned_curves(lanes: Sequence[CurveLane], names: Sequence[str], span: tuple[float, float]) -> Markup:
    """The lanes above one another, between two times of the first take."""
    heights = [lane.height for lane in lanes]
    with drawing(7.5, 0.9 + sum(heights) / 110 + 0.25 * len(lanes)) as figure:
        column = figure.subplots(len(lanes), sharex=True, height_ratios=heights, squeeze=False)[:, 0]
        for axes, lane in zip(column, lanes, strict=True):
            times = np.arange(lane.values.shape[1]) * lane.step
            within = (times >= span[0]) & (times <= span[1])
            lines = [
                axes.plot(times[within], values[within], color=colour, linewidth=0.9)[0]
                for values, colour in zip(lane.values, colours(len(names)), strict=True)
            ]
            axes.set(title=lane.title, xlim=span)
            if lane.scale.get("pitch"):
                axes.yaxis.set(major_locator=MaxNLocator(integer=True), major_formatter=lambda y, _: pitch_name(y))
            else:
                axes.axhline(lane.scale["base"], color=GREY, linewidth=0.6, zorder=0)
        column[-1].set_xlabel(f"seconds of {names[0]}")
        figure.legend(lines, names, loc="outside upper right", frameon=False, ncols=min(len(names), 4))
        return svg(figure)


def bars(
    names: Sequence[str],
    values: Sequence[float],
    spans: Sequence[Sequence[float] | None],
    fills: Sequence[str],
    axis: str,
) -> Markup:
    """One bar a name, with its interval where it has one."""
    with drawing(7.5, 0.7 + 0.27 * len(names)) as figure:
        axes = figure.subplots()
        axes.barh(range(len(names)), values, color=fills, height=0.65)
        for place, (value, span) in enumerate(zip(values, spans, strict=True)):
            if span:
                axes.plot(span, [place, place], color="black", marker="|", linewidth=1)
            axes.text(max([value, *(span or ())]) + 0.012, place, as_score(value), va="center")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlim=(0, 1.08), ylim=(len(names) - 0.5, -0.5), xlabel=axis)
        return svg(figure)


def learning_curves(histories: Mapping[str, list[dict[str, float]]]) -> Markup:
    """Each fit's loss and score by epoch."""
    with drawing(7.5, 2.8) as figure:
        for axes, (key, title) in zip(
            figure.subplots(1, 2),
            (("train/loss", "Training loss"), ("valid/loss", "Validation loss")),
            strict=True,
        ):
            for name, history in histories.items():
                axes.plot(
                    range(1, len(history) + 1),
                    [epoch.get(key, np.nan) for epoch in history],
                    marker=".",
                    label=name,
                )
            axes.set(title=title, xlabel="epoch")
            axes.xaxis.get_major_locator().set_params(integer=True)
        if len(histories) <= 8:
            figure.axes[0].legend(frameon=False)
        return svg(figure)


def embedding_map(embeddings: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> Markup:
    """Classical scaling where there are few takes; t-SNE, which keeps many clusters apart, where there are more."""
    centred = embeddings - embeddings.mean(0)
    strengths, axes_of = np.linalg.eigh(centred @ centred.T)
    points = (axes_of * np.sqrt(strengths.clip(min=0)))[:, ::-1][:, :30]
    if len(points) > 20 and points.any():
        from sklearn.manifold import TSNE

        points = TSNE(perplexity=min(30, len(points) / 6), random_state=0, max_iter=500).fit_transform(points)
    with drawing(7.5, 4.2) as figure:
        axes = figure.subplots()
        present = np.unique(labels)
        marks = [
            axes.scatter(*points[labels == label, :2].T, color=f"C{label % 10}", marker=MARKERS[label // 10 % 5])
            for label in present
        ]
        figure.legend(
            marks,
            [classes[label] for label in present],
            loc="outside right upper",
            frameon=False,
            ncols=len(present) // 22 + 1,
        )
        axes.set(xticks=[], yticks=[])
        return svg(figure)


def feature_densities(features: Mapping[str, tuple[np.ndarray, np.ndarray]], classes: Sequence[str]) -> Markup:
    """One panel a feature, from its grid and (classes, grid) densities."""
    rows = -(-len(features) // 3)
    with drawing(7.5, max(1.7 * rows, 2.8)) as figure:
        for number, (name, (grid, curves)) in enumerate(features.items(), 1):
            axes = figure.add_subplot(rows, min(len(features), 3), number, title=name, yticks=[])
            lines = [
                axes.plot(grid, curve, DASHES[place // 10 % 3], linewidth=1)[0] for place, curve in enumerate(curves)
            ]
        figure.legend(lines, classes, loc="outside right upper", frameon=False)
        return svg(figure)


def style_distributions(styles: Mapping[str, Style], highlighted: str | None = None) -> Markup | None:
    """For each measure and performer: the median, the middle half of the notes, and all but the outer twentieths."""
    measures = [name for name in MEASURES if any(shown(style, name) for style in styles.values())]
    if not measures:
        return None
    rows = -(-len(measures) // 3)
    with drawing(7.5, rows * (0.9 + 0.17 * len(styles))) as figure:
        grid = figure.subplots(rows, 3, sharey=True, squeeze=False).ravel()
        for axes, measure in zip(grid, measures, strict=False):
            for place, (name, style) in enumerate(styles.items()):
                if quantiles := shown(style, measure):
                    colour = ORANGE if name == highlighted else BLUE
                    axes.hlines(
                        [place] * 2,
                        [quantiles[1], quantiles[9]],
                        [quantiles[-2], quantiles[-10]],
                        colour,
                        linewidths=[1, 5],
                    )
                    axes.plot(median(quantiles), place, "o", color="white", markeredgecolor=colour, markersize=5)
            axes.set(title=MEASURES[measure].title, xlabel=MEASURES[measure].unit, ylim=(len(styles) - 0.5, -0.5))
        grid[0].set_yticks(range(len(styles)), list(styles))
        for axes in grid[len(measures) :]:
            axes.remove()
        return svg(figure)


def support_over_time(spans: np.ndarray, support: np.ndarray, names: Sequence[str], most: int) -> Markup:
    """The (passages, performers) support stacked over the (passages, 2) seconds. Beyond ``most`` performers, grey."""
    in_minutes = spans[-1, 1] > 180
    times = np.repeat(spans.ravel(), 2) / (60 if in_minutes else 1)
    shares = np.column_stack([support[:, :most], support[:, most:].sum(1)]) / support.sum(1, keepdims=True)
    heights = (shares[:, None] * np.array([0, 1, 1, 0])[:, None]).reshape(len(times), -1)
    labels = [*names[:most], *["the others"] * (len(names) > most)]
    with drawing(7.5, 1.9) as figure:
        axes = figure.subplots()
        areas = axes.stackplot(times, heights.T, colors=[*colours(min(len(names), most)), GREY], linewidth=0)
        axes.set(xlim=(0, times[-1]), ylim=(0, 1), xlabel="minutes" if in_minutes else "seconds", ylabel="support")
        figure.legend(areas[: len(labels)], labels, loc="outside right upper", frameon=False)
        return svg(figure)


def pulls(parts: Sequence[str], leads: Sequence[float], rivals: Sequence[str]) -> Markup:
    """Bars to the right for the parts that favour the first of two rivals, and to the left for the second."""
    with drawing(7.5, 0.7 + 0.27 * len(parts)) as figure:
        axes = figure.subplots()
        axes.barh(range(len(parts)), leads, color=[BLUE if lead > 0 else ORANGE for lead in leads], height=0.65)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set_yticks(range(len(parts)), parts)
        reach = 1.1 * max(np.abs(leads).max(), 1e-6)
        axes.set(xlim=(-reach, reach), ylim=(len(parts) - 0.5, -0.5))
        axes.set_xlabel(f"← for {rivals[1]} · difference in score · for {rivals[0]} →")
        return svg(figure)
