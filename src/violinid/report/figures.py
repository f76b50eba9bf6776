"""The figures of the reports, as inline SVG."""

from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup

from violinid.features.style import MEASURES, Style, median
from violinid.report.page import as_score, drawing, svg

BLUE, ORANGE, GREY = "#2563a8", "#d9701e", "#9aa3ad"
MARKERS, DASHES = "os^Dv", ("-", "--", ":")


def bars(
    names: Sequence[str],
    values: Sequence[float],
    spans: Sequence[Sequence[float] | None],
    colours: Sequence[str],
    axis: str,
) -> Markup:
    with drawing(7.5, 0.7 + 0.27 * len(names)) as figure:
        axes = figure.subplots()
        axes.barh(range(len(names)), values, color=colours, height=0.65)
        for place, (value, span) in enumerate(zip(values, spans, strict=True)):
            if span:
                axes.plot(span, [place, place], color="black", marker="|", linewidth=1)
            axes.text(max([value, *(span or ())]) + 0.012, place, as_score(value), va="center")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlim=(0, 1.08), ylim=(len(names) - 0.5, -0.5), xlabel=axis)
        return svg(figure)


def learning_curves(histories: Mapping[str, list[dict[str, float]]]) -> Markup:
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
        shown = np.unique(labels)
        marks = [
            axes.scatter(*points[labels == label, :2].T, color=f"C{label % 10}", marker=MARKERS[label // 10 % 5])
            for label in shown
        ]
        figure.legend(
            marks,
            [classes[label] for label in shown],
            loc="outside right upper",
            frameon=False,
            ncols=len(shown) // 22 + 1,
        )
        axes.set(xticks=[], yticks=[])
        return svg(figure)


def feature_densities(features: Mapping[str, tuple[np.ndarray, np.ndarray]], classes: Sequence[str]) -> Markup:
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
    measures = [name for name in MEASURES if any(name in style for style in styles.values())]
    if not measures:
        return None
    rows = -(-len(measures) // 3)
    with drawing(7.5, rows * (0.9 + 0.17 * len(styles))) as figure:
        grid = figure.subplots(rows, 3, sharey=True, squeeze=False).ravel()
        for axes, measure in zip(grid, measures, strict=False):
            for place, (name, style) in enumerate(styles.items()):
                if quantiles := style.get(measure):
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
