"""Dividing rows so that no group, and no recording, is on two sides."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from violinid.core.errors import ViolinidError, listing
from violinid.core.take import Row
from violinid.data.manifest import column_name

PREFERENCE = ("session", "album", "piece", "instrument", "recording")
SITTINGS = ("session", "album")  # Columns that say when a take was recorded.
HELD_OUT = 0.2
GROUPS_FOR_VALIDATION = 5
TRIES = 100
# For split.folds=auto: every group is tested if they are this few, or if the takes are.
FEW_GROUPS, FEW_TAKES = 5, 300


@dataclass(frozen=True)
class Fold:
    """Row numbers."""

    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Split:
    """The folds, and the groups that they keep whole."""

    by: str
    groups: np.ndarray  # One number a row.
    folds: list[Fold]
    by_recording: tuple[str, ...] = ()  # Labels with a single session or album, whose recordings are the groups.
    remarks: tuple[str, ...] = ()


def codes(values: Sequence[object]) -> np.ndarray:
    """A number for each value, in order of first appearance, so that renaming changes nothing."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(value, len(seen)) for value in values], int)


def group_rows(rows: Sequence[Row], columns: Sequence[str]) -> np.ndarray:
    """Rows are one group if they are linked by a recording or by a value of any of ``columns``.

    A performer's rows with no value may come from one sitting, so they stay together.
    """
    keys = [(column, row.value(column) or (row.label,)) for column in ("recording", *columns) for row in rows]
    linked = len(rows) + codes(keys)
    size = linked.max() + 1
    graph = coo_array((np.ones(len(keys)), (np.arange(len(keys)) % len(rows), linked)), shape=(size, size))
    return codes(connected_components(graph, directed=False)[1][: len(rows)].tolist())


def _presence(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(groups, labels) 1 where the label occurs in the group."""
    table = np.zeros((groups.max() + 1, labels.max() + 1), int)
    table[groups, labels] = 1
    return table


def _hold_out(groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A mask of about a fifth of each label's groups: of as many labels as can be, and never all of one."""
    table = _presence(groups, labels)
    total = table.sum(0)
    best, best_cover = np.zeros(len(table), bool), 0
    for _ in range(TRIES):
        chosen, held = np.zeros(len(table), bool), np.zeros_like(total)
        order = rng.permutation(np.flatnonzero(table.any(1)))
        for covering in (True, False):
            for group in order[~chosen[order]]:
                has = table[group] > 0
                more = held[has] + 1
                helps = (more == 1).any() if covering else (more - 0.5 - HELD_OUT * total[has]).sum() < 0
                if helps and (more < total[has]).all():
                    chosen[group], held[has] = True, more
        if (cover := int(np.count_nonzero(held))) > best_cover:
            best, best_cover = chosen, cover
        if cover == np.count_nonzero(total > 1):
            break
    return best[groups]


def _deal(groups: np.ndarray, labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, with each label's groups spread evenly."""
    table = _presence(groups, labels)
    for _ in range(TRIES):
        fold_of, load = np.zeros(len(table), int), np.zeros((count, table.shape[1]))
        for group in rng.permutation(len(table)):
            fold_of[group] = np.lexsort((load.sum(1), load @ table[group]))[0]
            load[fold_of[group]] += table[group]
        if (np.count_nonzero(load, axis=0) > 1).all():
            break
    return fold_of[groups]


def _test_masks(
    groups: np.ndarray, labels: np.ndarray, folds: int | None, rng: np.random.Generator
) -> list[np.ndarray]:
    if folds == 1:
        return [_hold_out(groups, labels, rng)]
    fold_of = groups if folds is None else _deal(groups, labels, folds, rng)
    return [fold_of == fold for fold in np.unique(fold_of)]


def _one_sided(masks: list[np.ndarray], labels: np.ndarray) -> set[int]:
    """The labels that are never tested, or are tested without being trained on."""
    untested = set(labels) - set(labels[np.any(masks, axis=0)])
    return untested.union(*(set(labels[mask]) - set(labels[~mask]) for mask in masks))


def known_columns(rows: Sequence[Row]) -> list[str]:
    """The columns that have a value in some row."""
    return [*dict.fromkeys(name for row in rows for name, value in row.columns.items() if value), "recording"]


def can_keep_apart(rows: Sequence[Row], columns: Sequence[str], folds: int | None = 1) -> bool:
    """Whether a split by ``columns`` can put every label on both sides."""
    groups, labels = group_rows(rows, columns), codes([row.label for row in rows])
    masks = _test_masks(groups, labels, folds, np.random.default_rng(0))
    return groups.max() + 1 >= (folds or 2) and not _one_sided(masks, labels)


def with_one_value(rows: Sequence[Row], column: str) -> list[str]:
    """The labels all of whose rows have the same value of ``column``, or none."""
    values = defaultdict(set)
    for row in rows:
        values[row.label].add(row.value(column))
    return [label for label, own in values.items() if len(own) == 1]


def with_own_sittings(rows: Sequence[Row]) -> list[Row]:
    """The rows, with each performer's sessions and albums as their own where shared names would bar a split.

    Two performers' "1955" or "live" need not be one sitting. Even if they are, its sound cannot tell the two apart.
    """
    for column in SITTINGS:
        single = set(with_one_value(rows, column))
        own = [
            replace(
                row, columns=row.columns | {column: f"{row.columns.get('performer') or row.label}/{row.value(column)}"}
            )
            if row.value(column)
            else row
            for row in rows
        ]
        shared, apart = ([row for row in each if row.label not in single] for each in (rows, own))
        if shared and not can_keep_apart(shared, [column]) and can_keep_apart(apart, [column]):
            rows = own
    return list(rows)


def _partly_by_sitting(rows: Sequence[Row], label: str, folds: int | None) -> tuple[str, np.ndarray, list[str]] | None:
    """Groups by session or album for the labels that have several, and by recording for the others, which it names."""
    for column in (column for column in SITTINGS if column != label):
        single = with_one_value(rows, column)
        loosened = [replace(row, columns={column: row.take.recording}) if row.label in single else row for row in rows]
        if 0 < len(single) < len({row.label for row in rows}) and can_keep_apart(loosened, [column], folds):
            return column, group_rows(loosened, [column]), single
    return None


def _sitting_remarks(rows: Sequence[Row], label: str, by: str, by_recording: Sequence[str]) -> tuple[str, ...]:
    """Name the labels that stand in the way of a default split by session or album."""
    column = by if by_recording else next((each for each in SITTINGS if each in known_columns(rows)), by)
    single = with_one_value(rows, column) if column != label else []
    if not single or (by in SITTINGS and not by_recording):
        return ()
    effect = (
        "they alone are split by recording, which flatters their scores" if by_recording else f"the split is by {by}"
    )
    return (f"These have only one {column}, so {effect}. Add another {column} of each:{listing(single)}",)


def default_columns(rows: Sequence[Row], label: str, folds: int | None = 1) -> list[str]:
    """The first column that leaves every label on both sides, with albums and pieces if they fit in too."""
    known = [column for column in ("performer", *PREFERENCE) if column in known_columns(rows) and column != label]
    columns = [next((column for column in known if can_keep_apart(rows, [column], folds)), "recording")]
    for column in ("album", "piece"):
        if column in known and column not in columns and can_keep_apart(rows, [*columns, column], folds):
            columns.append(column)
    return columns


def _with_validation(
    test: np.ndarray, groupings: list[np.ndarray], labels: np.ndarray, rng: np.random.Generator, fewest: int
) -> Fold:
    rest = np.flatnonzero(~test)
    valid = np.zeros(len(rest), bool)
    for groups in groupings[len(set(groupings[0][rest])) < fewest :]:
        if not valid.any():
            valid = _hold_out(groups[rest], labels[rest], rng)
    return Fold(rest[~valid], rest[valid], np.flatnonzero(test))


def _parse_folds(folds: str | int) -> int | None:
    if folds == "auto":
        return 1  # The groups are chosen as for one hold-out.
    if folds != "all" and not (str(folds).isdigit() and int(folds) > 0):
        raise ViolinidError(f"split.folds={folds} is not known. Give auto, 1, a larger number, or all.")
    return None if folds == "all" else int(folds)


def _automatic_folds(groups: np.ndarray, labels: np.ndarray, seed: int) -> int | None:
    """One hold-out of a small set says little, so all of it is tested where its labels allow."""
    count = None if groups.max() < FEW_GROUPS else FEW_GROUPS if len(groups) <= FEW_TAKES else 1
    return 1 if _one_sided(_test_masks(groups, labels, count, np.random.default_rng(seed)), labels) else count


def split_rows(
    rows: Sequence[Row],
    by: str | None,
    folds: str | int,
    seed: int,
    label: str = "performer",
    groups_for_validation: int | None = None,
) -> Split:
    """With ``by="clip"`` the rows are clips, and each is a group of its own whatever its recording.

    Validation takes whole groups from a training side that has ``groups_for_validation``, and else recordings.
    """
    count, labels = _parse_folds(folds), codes([row.label for row in rows])
    names = list(dict.fromkeys(row.label for row in rows))
    if len(names) < 2:
        raise ViolinidError(f"The data has only one {label}, '{names[0]}'. Add another to tell them apart.")
    by = by and column_name(by)
    unit = "clip" if by == "clip" else "recording"
    units = np.arange(len(rows)) if by == "clip" else group_rows(rows, [])
    if lonely := [names[index] for index in np.flatnonzero(_presence(units, labels).sum(0) < 2)]:
        raise ViolinidError(
            f"Each {label} needs two {unit}s or more, one to learn from and one to test on. "
            f"Add a {unit} of these, or leave them out:{listing(lonely)}"
        )
    if by and by != "clip" and by not in known_columns(rows):
        raise ViolinidError(
            f"split.by={by}, but the data has no such column. Choose from: {', '.join(known_columns(rows))}, clip."
        )
    columns = [by] if by else default_columns(rows, label, count)
    groups = units if by == "clip" else group_rows(rows, columns)
    by_recording: list[str] = []
    if not by and columns == ["recording"] and (partly := _partly_by_sitting(rows, label, count)):
        columns[0], groups, by_recording = partly
    if folds == "auto" and by != "clip":
        count = _automatic_folds(groups, labels, seed)
    if count and count > groups.max() + 1:
        raise ViolinidError(
            f"split.folds={count}, but there are only {groups.max() + 1} groups by {columns[0]}. Use split.folds=all."
        )
    rng = np.random.default_rng(seed)
    masks = _test_masks(groups, labels, count, rng)
    if stranded := _one_sided(masks, labels):
        raise ViolinidError(
            f"A split by {columns[0]} cannot put these on both sides. Add recordings from another {columns[0]}, "
            f"leave them out, or choose another split.by:{listing(names[index] for index in sorted(stranded))}"
        )
    if by == "clip" and count == 1:  # The paper's 6:2:2: validation is a fifth of all clips, too.
        return Split("clip", groups, [_six_two_two(labels, rng)])
    fewest = groups_for_validation or GROUPS_FOR_VALIDATION
    made = [_with_validation(mask, [groups, units], labels, rng, fewest) for mask in masks]
    remarks = () if by else _sitting_remarks(rows, label, columns[0], by_recording)
    return Split(columns[0], groups, made, tuple(by_recording), remarks)


def _six_two_two(labels: np.ndarray, rng: np.random.Generator) -> Fold:
    side = np.zeros(len(labels), int)
    for label in np.unique(labels):
        own = rng.permutation(np.flatnonzero(labels == label))
        fifth = round(HELD_OUT * len(own))
        side[own[len(own) - fifth :]] = 1
        side[own[: max(fifth, 1)]] = 2
    return Fold(*(np.flatnonzero(side == number) for number in range(3)))


def shared_columns(rows: Sequence[Row], split: Split, label: str) -> list[str]:
    """The columns with a value on both the test side and the training side of some fold."""

    def is_shared(column: str, fold: Fold) -> bool:
        tested = {rows[index].value(column) for index in fold.test} - {""}
        return any(rows[index].value(column) in tested for index in (*fold.train, *fold.valid))

    return [
        column
        for column in known_columns(rows)
        if column != label and any(is_shared(column, fold) for fold in split.folds)
    ]
