"""What keeps a model file small must not change its answers."""

import numpy as np
import pytest
from helpers import run

import violinid
from violinid.methods import discriminant, fusion
from violinid.methods.discriminant import Angular
from violinid.methods.quantised import quantised, restored


def test_rows_of_any_size_come_back_within_a_percent():
    rows = np.random.default_rng(0).normal(0, 1, (4, 3, 500)) * np.array([0, 1e-8, 1, 1e8])[:, None, None]
    error = np.linalg.norm(restored(quantised(rows)) - rows, axis=2)
    assert (error <= 0.01 * np.linalg.norm(rows, axis=2)).all()


def test_the_strongest_directions_are_those_of_a_full_svd(monkeypatch):
    monkeypatch.setattr(discriminant, "NUISANCE_DIRECTIONS", 40)
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 1, (300, 200)) / np.arange(1, 201)
    directions, scatter = discriminant._strongest(rows)
    _, strengths, exact = np.linalg.svd(rows)
    np.testing.assert_allclose(scatter[:10], strengths[:10] ** 2, rtol=0.01)
    assert np.abs(exact[:5] @ directions[:, :5]).diagonal().min() > 0.99


def test_pooled_examples_enrol_a_player_as_all_of_them_would():
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 0.15, (31, 2000))

    def takes(labels):
        return (centres[labels] + rng.normal(0, 1, (len(labels), 2000))).astype(np.float32), labels

    known, newcomer, new_takes = takes(np.arange(600) % 30), takes(np.full(20, 30))[0], takes(np.arange(310) % 31)
    whole = Angular.fit(takes(np.arange(1800) % 30), known, 30, True)
    stored = Angular.from_state(whole.state())
    assert len(stored.gallery) <= discriminant.STORED_EXAMPLES
    np.testing.assert_allclose(stored.scores(new_takes[0]), whole.scores(new_takes[0]), atol=0.01)
    exact, pooled = (each.with_class(newcomer, newcomer).scores(new_takes[0]) for each in (whole, stored))
    right = np.arange(310), new_takes[1]
    assert np.mean(pooled.argmax(1) == new_takes[1]) >= np.mean(exact.argmax(1) == new_takes[1]) - 0.02
    assert pooled[right].mean() == pytest.approx(exact[right].mean(), rel=0.15)  # So the calibration still holds.


def test_a_large_set_keeps_references_for_every_piece(players, tmp_path, monkeypatch):
    monkeypatch.setattr(fusion, "MOST_KEPT", 4)
    run("finetune", players / "takes.csv", "model=gestures", "split.folds=1", "--out", tmp_path)
    library = violinid.load(tmp_path).identifier.trained_on
    assert len(library.references) == 4
    assert library.repertoire.same_music().sum() == 4  # Each is the same music only as itself.
