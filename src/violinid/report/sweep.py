"""Many runs in the shape of the paper's Table II."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from violinid.core.errors import ViolinidError
from violinid.core.files import read_text, write_csv, write_text
from violinid.report import figures
from violinid.report.page import render

RESULTS_FORMAT = 2
COLUMN_ORDER = ["none", "mtat", "msd", "jamendo"]


def flat_settings(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flat_settings(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def hyperparameters(results: dict[str, Any]) -> dict[str, Any]:
    """A run's settings as numbers and text, for a logger."""
    settings = flat_settings(results["settings"]) | flat_settings(
        {key: results.get(key) for key in ("data", "split", "pretrained", "seed")}
    )
    return {key: value if isinstance(value, int | float) else str(value) for key, value in settings.items()}


def final_scores(results: dict[str, Any]) -> dict[str, float]:
    """A run's scores by name, for a logger."""
    levels = {"test/recording": "recording", "test/clip": "clip", "valid/recording": "validation"}
    return {
        f"{prefix}_{name}": value
        for prefix, level in levels.items()
        for name, value in (results.get(level) or {}).items()
        if isinstance(value, float)
    }


@dataclass(frozen=True)
class Table:
    """The runs of one protocol."""

    title: str
    score: str
    cells: dict[tuple[str, str], list[float]]  # (method, pretrained) to one score a seed.

    @property
    def columns(self) -> list[str]:
        """What the methods were pretrained on."""
        found = dict.fromkeys(column for _, column in self.cells)
        return [column for column in dict.fromkeys([*COLUMN_ORDER, *found]) if column in found]

    @property
    def header(self) -> list[str]:
        """The titles of the columns."""
        return ["model", *("scratch" if column == "none" else column for column in self.columns)]

    def text_rows(self) -> Iterator[list[str]]:
        """For each method, its mean score in each column, with the deviation over seeds."""

        def text(scores: list[float]) -> str:
            spread = f" ± {np.std(scores, ddof=1):.3f} ({len(scores)})" if len(scores) > 1 else ""
            return f"{np.mean(scores):.3f}{spread}" if scores else ""

        for method in dict.fromkeys(method for method, _ in self.cells):
            yield [method, *(text(self.cells.get((method, column), [])) for column in self.columns)]


@dataclass(frozen=True)
class _Run:
    protocol: tuple[str, str, str]  # Its title, its score's name and the data's digest.
    model: str
    settings: dict[str, Any]
    source: tuple[str, str | None]
    seed: int
    score: float | None
    folder: Path


def _read(path: Path) -> _Run:
    try:
        run = json.loads(read_text(path, "a result", 500))
        if run["format"] > RESULTS_FORMAT:
            raise ViolinidError(f"{path} comes from a newer violinid. Upgrade violinid.")
        data, split = run["data"], run["split"]
        level, name = ("clip", "accuracy") if split["by"] == "clip" and "clip" in run else ("recording", "macro_f1")
        name = "roc_auc" if "tags" in run else name
        unit = run.get("evaluate", {}).get("by", level) if level == "recording" else level
        score = {"accuracy": "accuracy", "macro_f1": "macro-F1", "roc_auc": "ROC-AUC"}[name] + f" by {unit}"
        title = (
            data["title"]
            + " (synthetic)" * data["synthetic"]
            + f": {data.get('label', 'pretraining')}, split by {split['by']}"
        )
        title += f", {split['folds']} fold{'s' * (split['folds'] > 1)}" + ", recordings shared" * (
            "recording" in split["shared"]
        )
        source = run.get("pretrained", {"pretrained": "none", "sha256": None})
        # Format 1 has no data among its settings, and tells only this much of them.
        settings = {"data.keep": run["audio"]["keep"]} if "audio" in run else {}
        settings |= flat_settings(run["settings"])
        return _Run(
            (title, score, data.get("digest", data["path"])),
            run["model"],
            settings,
            (source["pretrained"], source["sha256"]),
            run["seed"],
            run[level][name],
            path.parent,
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ViolinidError(f"{path} is not a violinid result. Remove it, or name other folders.") from error


def _table(title: str, score: str, runs: Sequence[_Run]) -> Table:
    """Runs share a cell only if they differ in nothing but the seed, and no run takes another's place."""
    by_seed: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: ("training.epochs" not in run.settings, run.model)):
        kin = [other for other in runs if other.model == run.model]
        varied = [
            f"{key}={value}"
            for key, value in run.settings.items()
            if any(other.settings.get(key) != value for other in kin)
        ]
        column, digest = run.source
        if any(other.source[0] == column and other.source[1] != digest for other in kin):
            varied.append(f"weights {str(digest)[:8]}")
        if run.score is not None:
            method = " ".join([run.model, *varied])
            if by_seed[method, column].setdefault(run.seed, run.score) != run.score:
                by_seed[f"{method} ({run.folder})", column][run.seed] = run.score  # Something unrecorded differs.
    return Table(f"{title}; {score}", score, {cell: list(scores.values()) for cell, scores in by_seed.items()})


def gather(paths: Sequence[Path]) -> list[Table]:
    """A table for each protocol among the runs at or below these paths."""
    protocols: dict[tuple[str, str, str], list[_Run]] = defaultdict(list)
    for path in paths:
        files = [path] if path.is_file() else sorted(path.rglob("results.json"))
        if not files:
            raise ViolinidError(f"{path} holds no finished run. Give a run folder, a sweep folder or runs/.")
        for run in map(_read, files):
            protocols[run.protocol].append(run)
    return [_table(title, score, runs) for (title, score, _), runs in protocols.items()]


def markdown(tables: Sequence[Table]) -> str:
    """The tables as Markdown."""

    def escaped(text: str) -> str:
        return re.sub(r"([\\|<>*`\[&])", r"\\\1", text)

    lines = []
    for table in tables:
        rows = [table.header, ["---"] * len(table.header), *table.text_rows()]
        lines += [
            f"### {escaped(table.title)}",
            "",
            *(f"| {' | '.join(map(escaped, row))} |" for row in rows),
            "",
        ]
    return "\n".join(lines)


def write_sweep_report(tables: Sequence[Table], folder: Path) -> None:
    """Write comparison.html, .csv and .md in ``folder``."""
    sections, rows = [], []
    for table in tables:
        names = [method if column == "none" else f"{method}, {column}" for method, column in table.cells]
        means = [float(np.mean(scores)) for scores in table.cells.values()]
        spreads = [float(np.std(scores, ddof=1)) if len(scores) > 1 else None for scores in table.cells.values()]
        spans = [
            None if spread is None else (mean - spread, mean + spread)
            for mean, spread in zip(means, spreads, strict=True)
        ]
        colours = [figures.GREY if column == "none" else figures.BLUE for _, column in table.cells]
        sections.append((table, figures.bars(names, means, spans, colours, table.score)))
        rows += [
            [table.title, *cell, mean, spread, len(table.cells[cell])]
            for cell, mean, spread in zip(table.cells, means, spreads, strict=True)
        ]
    write_text(folder / "comparison.html", render("sweep.html", sections=sections))
    write_csv(folder / "comparison.csv", ["protocol", "model", "pretrained", "mean", "deviation", "seeds"], rows)
    write_text(folder / "comparison.md", markdown(tables))
