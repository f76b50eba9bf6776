"""Sorting unlabelled takes."""

import numpy as np
import pytest
from helpers import run, table
from sklearn.metrics import adjusted_rand_score

import violinid
from violinid.methods.clustering import Clustering, _cut, _is_clear
from violinid.report.clusters import verdict


def test_takes_are_sorted_by_player_and_not_by_piece(players, tmp_path):
    said = run("cluster", players / "takes.csv", "--references", players / "stranger", "--out", tmp_path).out
    assert said.startswith("12 takes fall into 3 groups by how they are played")
    rows = table(tmp_path / "clusters.csv")
    names, pieces = zip(*(row["path"].split("/")[-2:] for row in rows), strict=True)
    assert adjusted_rand_score(names, [row["group"] for row in rows]) == 1
    assert adjusted_rand_score(pieces, [row["music"] for row in rows]) == 1
    assert (tmp_path / "clusters.html").read_text().count("<svg") == 1
    assert violinid.cluster(players / "takes.csv", players=2).clustering.groups.max() == 1


def test_without_other_performances_no_sorting_by_player_is_claimed(players, tmp_path):
    takes = [players / name for name in ("ann/0.flac", "ann/1.flac", "bo/2.flac", "bo/3.flac")]
    said = run("cluster", *takes, "--out", tmp_path).out
    assert "are not a sorting by player" in said and "4 of the takes have no other performance" in said
    assert {row["by_player"] for row in table(tmp_path / "clusters.csv")} == {"no"}
    assert "violinid verify" in run("cluster", *takes[:2], "--out", tmp_path, status=1).err
    assert "not 4" in run("cluster", *takes, "--players", "4", "--out", tmp_path, status=1).err


def test_groups_that_are_the_pieces_are_called_so():
    groups = np.repeat([0, 1, 2], 4)
    by_piece = Clustering(groups, np.empty(0), np.empty(0), groups, np.ones(12, bool), clear=True)
    assert not by_piece.by_player
    assert "follow the pieces" in verdict(by_piece)[1]


@pytest.mark.parametrize(("apart", "clear"), [(0, False), (1, True)])
def test_noise_makes_no_clear_groups(apart, clear):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(40, 100)) + apart * np.repeat(rng.normal(size=(4, 100)), 10, axis=0)
    score = _cut(vectors - vectors.mean(0), None)[2]
    assert _is_clear(vectors, None, score) == clear
