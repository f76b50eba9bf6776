"""Many runs in the shape of the paper's Table II."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from violinid.core.errors import ViolinidError
from violinid.core.files import read_text, write_csv, write_text
from violinid.evaluation.uncertainty import Answers, Paired, paired_difference, widened
from violinid.report import figures
from violinid.report.page import render
from violinid.report.predictions import read_answers

RESULTS_FORMAT = 2
COLUMN_ORDER = ["none", "mtat", "msd", "jamendo"]
CSV_HEADER = [
    "protocol", "model", "pretrained", "mean", "deviation", "seeds",
    "low", "high", "tested", "difference_from_best", "difference_low", "difference_high",
]  # fmt: skip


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


class Scored(NamedTuple):
    """What one run showed."""

    score: float
    name: str  # The score's key in the results.
    interval: list[float] | None
    decisions: int | None
    answers: Answers | None


@dataclass(frozen=True)
class Cell:
    """The runs of one method, one for each seed."""

    runs: list[Scored]

    @property
    def mean(self) -> float:
        """Of their scores."""
        return float(np.mean([run.score for run in self.runs]))

    @property
    def deviation(self) -> float | None:
        """Of their scores; None for one run."""
        return float(np.std([run.score for run in self.runs], ddof=1)) if len(self.runs) > 1 else None

    @property
    def interval(self) -> list[float] | None:
        """The mean of their 95% intervals. Seeds draw on the same takes, so more of them do not narrow it."""
        intervals = [run.interval for run in self.runs if run.interval]
        return np.mean(intervals, axis=0).tolist() if len(intervals) == len(self.runs) else None

    @property
    def tested(self) -> int | None:
        """The most decisions that one of them made."""
        return max(run.decisions or 0 for run in self.runs) or None

    def less(self, other: "Cell") -> Paired | None:
        """The difference in score on the same takes."""
        own, others = ([run.answers for run in cell.runs if run.answers] for cell in (self, other))
        return paired_difference(own, others, self.runs[0].name)

    def __str__(self) -> str:
        if self.deviation is None:
            return f"{self.mean:.3f}"
        spread = f"± {self.deviation:.3f} ({len(self.runs)})"
        return f"{self.mean:.3f} {spread if self.deviation >= 5e-4 else f'({len(self.runs)} seeds alike)'}"


def _label(method: str, column: str) -> str:
    return method if column == "none" else f"{method}, {column}"


@dataclass(frozen=True)
class Table:
    """The runs of one protocol."""

    title: str
    score: str
    cells: dict[tuple[str, str], Cell]  # By method, and what it was pretrained on.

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
        for method in dict.fromkeys(method for method, _ in self.cells):
            yield [method, *(str(self.cells.get((method, column), "")) for column in self.columns)]

    @property
    def ranked(self) -> list[tuple[str, str]]:
        """The cells' keys, best first."""
        return sorted(self.cells, key=lambda key: -self.cells[key].mean)

    @cached_property
    def differences(self) -> dict[tuple[str, str], Paired | None]:
        """Each cell but the best, less the best."""
        return {key: self.cells[key].less(self.cells[self.ranked[0]]) for key in self.ranked[1:]}

    def doubt_rows(self) -> list[list[str]]:
        """A header, and each cell's interval and its difference from the best. Empty where no run has an interval."""
        rows = [["run", "score", "95% interval", "tested", "less the best (95% interval)", "verdict"]]
        for key in self.ranked:
            cell, paired = self.cells[key], self.differences.get(key)
            verdict = "not paired" if key in self.differences else "highest" * (len(self.cells) > 1)
            if paired:
                verdict = "lower" if paired.high < 0 else "higher" if paired.low > 0 else "cannot be told apart"
            interval = "{:.2f}–{:.2f}".format(*cell.interval) if cell.interval else ""
            difference = "{:+z.3f} ({:+z.2f} to {:+z.2f})".format(*paired) if paired else ""
            rows.append([_label(*key), f"{cell.mean:.3f}", interval, str(cell.tested or ""), difference, verdict])
        return rows if any(cell.interval for cell in self.cells.values()) else []


@dataclass(frozen=True)
class _Run:
    protocol: tuple[str, str, str]  # Its title, its score's name and the data's digest.
    model: str
    settings: dict[str, Any]
    source: tuple[str, str | None]
    seed: int
    scored: Scored | None
    folder: Path


def _scored(scores: dict[str, Any], name: str, folder: Path) -> Scored | None:
    if (score := scores[name]) is None:
        return None
    if not (interval := scores.get("intervals", {}).get(name)):
        return Scored(score, name, None, scores.get("count"), None)
    count = scores["count"]  # Version 0.1 stored 1.00–1.00 for a perfect score.
    return Scored(score, name, widened(interval, score, count), count, read_answers(folder, name, score, count))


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
            _scored(run[level], name, path.parent),
            path.parent,
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ViolinidError(f"{path} is not a violinid result. Remove it, or name other folders.") from error


def _table(title: str, score: str, runs: Sequence[_Run]) -> Table:
    """Runs share a cell only if they differ in nothing but the seed, and no run takes another's place."""
    by_seed: dict[tuple[str, str], dict[int, Scored]] = defaultdict(dict)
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
        if run.scored:
            method = " ".join([run.model, *varied])
            if by_seed[method, column].setdefault(run.seed, run.scored).score != run.scored.score:
                by_seed[f"{method} ({run.folder})", column][run.seed] = run.scored  # Something unrecorded differs.
    return Table(f"{title}; {score}", score, {key: Cell(list(own.values())) for key, own in by_seed.items()})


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

    def grid(rows: list[list[str]]) -> list[str]:
        return [*(f"| {' | '.join(map(escaped, row))} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]), ""]

    lines = []
    for table in tables:
        lines += [f"### {escaped(table.title)}", "", *grid([table.header, *table.text_rows()])]
        lines += grid(doubts) if (doubts := table.doubt_rows()) else []
    return "\n".join(lines)


def write_sweep_report(tables: Sequence[Table], folder: Path) -> None:
    """Write comparison.html, .csv and .md in ``folder``."""
    sections, rows = [], []
    for table in tables:
        cells = table.cells.values()
        fills = [figures.GREY if column == "none" else figures.BLUE for _, column in table.cells]
        names, means = [_label(*key) for key in table.cells], [cell.mean for cell in cells]
        sections.append((table, figures.bars(names, means, [cell.interval for cell in cells], fills, table.score)))
        for key, cell in table.cells.items():
            doubts = [*(cell.interval or (None, None)), cell.tested, *(table.differences.get(key) or [None] * 3)]
            rows.append([table.title, *key, cell.mean, cell.deviation, len(cell.runs), *doubts])
    write_text(folder / "comparison.html", render("sweep.html", sections=sections))
    write_csv(folder / "comparison.csv", CSV_HEADER, rows)
    write_text(folder / "comparison.md", markdown(tables))
