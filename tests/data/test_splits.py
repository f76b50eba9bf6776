from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from violinid import ViolinidError
from violinid.core.take import Row, Take
from violinid.data.splits import shared_columns, split_rows


def row(path, performer, start=0, **columns):
    return Row(
        Take(Path(str(path)), start),
        performer,
        {"performer": performer, **{key: str(value) for key, value in columns.items()}},
    )


def grid(**columns):
    combinations = product("abc", *(range(count) for count in columns.values()))
    return [
        row(number, who, **dict(zip(columns, values, strict=True)))
        for number, (who, *values) in enumerate(combinations)
    ]


def values(rows, members, column):
    return {rows[index].value(column) for index in members}


@st.composite
def possible_splits(draw):
    """Everyone plays in three groups that nothing links. Further rows join one of them, or stand alone."""
    group, few = st.integers(0, 5), st.integers(0, 2)
    entries = [(number, who, 0, 0, 0) for number in range(3) for who in "abc"]
    entries += draw(st.lists(st.tuples(group, st.sampled_from("abc"), few, few, few), max_size=30))
    return [
        row(f"{number}/{path}", who, start, session=f"{number}/{session}", piece=f"{number}/{piece}")
        for start, (number, who, path, session, piece) in enumerate(draw(st.permutations(entries)))
    ]


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    possible_splits(),
    st.sampled_from([None, "session", "piece", "recording"]),
    st.sampled_from([1, 2, 3, "all"]),
    st.integers(0, 9),
)
def test_no_group_is_on_two_sides_and_no_recording_is_lost(rows, by, folds, seed):
    split = split_rows(rows, by, folds, seed)
    everyone = set(values(rows, range(len(rows)), "performer"))
    for fold in split.folds:
        assert sorted([*fold.train, *fold.valid, *fold.test]) == list(range(len(rows)))
        assert not values(rows, fold.test, split.by) & values(rows, [*fold.train, *fold.valid], split.by)
        recordings = [values(rows, side, "recording") for side in (fold.train, fold.valid, fold.test)]
        assert sum(map(len, recordings)) == len(set().union(*recordings))
        assert values(rows, fold.train, "performer") == everyone
    tested = [index for fold in split.folds for index in fold.test]
    assert values(rows, tested, "performer") == everyone
    assert folds == 1 or sorted(tested) == list(range(len(rows)))


def test_the_default_is_the_first_column_that_leaves_everyone_on_both_sides():
    rows = grid(session=2, instrument=3)
    assert split_rows(rows, None, 1, 0).by == "session"
    rows += [row(f"d{violin}", "d", session=0, instrument=violin) for violin in range(3)]
    split = split_rows(rows, None, 1, 0)
    assert (split.by, shared_columns(rows, split, "performer")) == ("instrument", ["session"])
    with pytest.raises(ViolinidError, match=r"by session cannot[\s\S]*\n  d$"):
        split_rows(rows, "session", 1, 0)


def test_pieces_are_kept_apart_too_where_they_can_be():
    rows = [row(f"{who}{piece}", who, session=f"{who}{piece}", piece=piece) for who in "abc" for piece in range(5)]
    for seed in range(5):
        assert shared_columns(rows, split_rows(rows, None, 1, seed), "performer") == []


def test_movements_nest_in_pieces():
    assert len(split_rows(grid(piece=5, movement=3), "movement", "all", 0).folds) == 15


def test_a_fifth_is_held_out_and_validation_takes_whole_groups():
    rows = grid(piece=10, take=2)
    (fold,) = split_rows(rows, None, 1, 0).folds
    assert [len(values(rows, side, "piece")) for side in (fold.train, fold.valid, fold.test)] == [6, 2, 2]


def test_the_seed_decides_the_split():
    tests = [split_rows(grid(piece=10), None, 1, seed).folds[0].test.tolist() for seed in (0, 0, 1)]
    assert tests[0] == tests[1] != tests[2]


def test_the_clip_split_is_six_two_two_for_each_performer():
    rows = [row(who, who, start) for who in "ab" for start in range(20)]
    split = split_rows(rows, "clip", 1, 0)
    assert [np.bincount(side // 20).tolist() for side in vars(split.folds[0]).values()] == [[12, 12], [4, 4], [4, 4]]
    assert shared_columns(rows, split, "performer") == ["recording"]


@pytest.mark.parametrize("folds", [1, 2, "all"])
def test_one_performer_with_a_single_session_is_named_and_costs_the_others_nothing(folds):
    rows = grid(session=2, take=3) + [row(f"d{take}", "d", session=0) for take in range(3)]
    split = split_rows(rows, None, folds, 0)
    assert (split.by, split.by_recording) == ("session", ("d",))
    assert split.remarks[0].endswith("Add another session of each:\n  d")
    for fold in split.folds:
        test, rest = ([at for at in side if rows[at].label != "d"] for side in (fold.test, [*fold.train, *fold.valid]))
        assert not values(rows, test, "session") & values(rows, rest, "session")
    assert "d" in values(rows, np.concatenate([fold.test for fold in split.folds]), "performer")
