"""The files of a run folder. results.json comes last, so a folder that has it is complete."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from violinid.core.files import write_csv, write_text
from violinid.evaluation.cross_validation import CrossValidation, FoldResult
from violinid.evaluation.results import Decision
from violinid.inference.model import Model
from violinid.report.board import write_board
from violinid.report.run import run_report

Histories = dict[str, list[dict[str, float]]]


def write_split(folder: Path, members: Iterable[tuple[int, str, Any]]) -> None:
    """``members`` are (fold, side, row)."""
    rows = (
        [
            fold,
            side,
            row.take.recording,
            row.take.start,
            "" if row.take.end == float("inf") else row.take.end,
            row.label,
        ]
        for fold, side, row in members
    )
    write_csv(folder / "split.csv", ["fold", "side", "path", "start", "end", "label"], rows)


def finish(folder: Path, results: dict[str, Any], report: str) -> None:
    write_text(folder / "report.html", report)
    write_board(folder / "tensorboard" / "result", results)
    write_text(folder / "results.json", json.dumps(results, indent=2, ensure_ascii=False))


def write_finetune_outputs(
    folder: Path,
    model: Model,
    results: dict[str, Any],
    cv: CrossValidation,
    folds: Sequence[FoldResult],
    decided: Sequence[Decision],
    histories: Histories,
) -> None:
    model.save(folder / "model.ckpt")
    sides = (
        (number, side, members) for number, fold in enumerate(cv.split.folds, 1) for side, members in vars(fold).items()
    )
    write_split(folder, ((number, side, cv.rows[index]) for number, side, members in sides for index in members))
    write_csv(
        folder / "predictions.csv",
        ["path", "fold", results["data"]["label"], "predicted", *(f"p({name})" for name in cv.classes)],
        (
            [
                each.takes,
                each.fold,
                each.truth,
                each.predicted,
                *(round(value, 6) for value in each.probabilities.values()),
            ]
            for each in decided
        ),
    )
    largest = max(folds, key=lambda fold: len(fold.units)).held_out  # Each fold has an embedding space of its own.
    finish(folder, results, run_report(results, histories, decided, largest, model))
