"""The files of a run folder. results.json comes last, so a folder that has it is complete."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from violinid.core.files import utf8_alias, write_csv, write_text
from violinid.evaluation.cross_validation import CrossValidation, FoldResult
from violinid.evaluation.results import Decision
from violinid.inference.model import Model
from violinid.report.board import write_board
from violinid.report.run import run_report
from violinid.runs.folder import BOARD, MODEL, RESULTS, change_over, draft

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
    """Complete the draft of ``folder``, and put it in the place of the earlier run."""
    write_text(draft(folder) / "report.html", report)
    text = json.dumps(results, indent=2, ensure_ascii=False)
    if results["tensorboard"]:
        with utf8_alias(draft(folder) / BOARD) as board:
            write_board(board, json.loads(text.encode(errors="replace")))  # It takes only UTF-8 text, too.
    write_text(draft(folder) / RESULTS, text)
    change_over(folder)


def write_finetune_outputs(
    folder: Path,
    model: Model,
    results: dict[str, Any],
    cv: CrossValidation,
    folds: Sequence[FoldResult],
    decided: Sequence[Decision],
    histories: Histories,
) -> None:
    """Write the model, the split, the predictions, the report and the results."""
    model.save(draft(folder) / MODEL)
    sides = (
        (number, side, members) for number, fold in enumerate(cv.split.folds, 1) for side, members in vars(fold).items()
    )
    write_split(draft(folder), ((number, side, cv.rows[index]) for number, side, members in sides for index in members))
    write_csv(
        draft(folder) / "predictions.csv",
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
