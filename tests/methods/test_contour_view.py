import numpy as np
import pytest
import torch
from curve_files import write_curve
from helpers import results, run, table

import violinid
from violinid.analysis.section import Preparation, sections
from violinid.core.hardware import Compute
from violinid.core.take import Take
from violinid.features.contour import Contour
from violinid.methods.views import contour
from violinid.networks.published import SHIPPED_FILE


def section_of_table(path, table):
    np.savetxt(path, table, "%.4f", ",")
    return next(sections(Take(path), Preparation()))


def test_the_input_hides_the_tuning_and_dropped_frames(tmp_path):
    table = np.loadtxt(write_curve(tmp_path / "a.f0.csv", "bo", 0), delimiter=",")
    plain = Contour()(section_of_table(tmp_path / "a.f0.csv", table))["contour"]
    table[:, 1] *= 446 / 440
    table[20:30, 1] = 0
    other = Contour()(section_of_table(tmp_path / "b.f0.csv", table))["contour"]
    assert np.abs(plain - other)[30:].max() < 0.005
    assert np.abs(plain - other)[20:30].max() < 0.35


def test_steps_are_those_of_one_pass_and_carry_their_times_in_the_file(tmp_path):
    table = np.loadtxt(write_curve(tmp_path / "a.f0.csv", "ann", 0, notes=30), delimiter=",")
    table[400:700, 1] = 0
    section, network = section_of_table(tmp_path / "a.f0.csv", table), violinid.load(SHIPPED_FILE).identifier.network
    steps = contour.ContourSteps(network, Compute(precision="float32"))
    values, times = steps(section).values()
    curve = torch.from_numpy(np.pad(Contour()(section)["contour"], (40, 120))[: 40 * (len(values) + 2)])
    with torch.no_grad():
        whole = network.backbone.stages[:2](curve[None])[0, :, 0, 1:-1].T.sqrt()
    np.testing.assert_allclose(values, whole, atol=0.01, rtol=0.002)
    assert times[[0, 9, 10]] == pytest.approx([0.2, 3.8, 7.1], abs=0.02)


def test_the_shipped_weights_are_small_and_know_no_soloist_of_the_caprices():
    model = violinid.load(SHIPPED_FILE)
    assert SHIPPED_FILE.stat().st_size < 2e6
    assert model.about["settings"]["data"]["without"] == ["Paganini"]
    assert len(model.classes) == 22
    assert "ItzhakPerlman" not in model.classes


def test_a_run_refuses_to_test_on_an_etude_that_the_shipped_weights_learned(tmp_path):
    for seed in range(4):
        write_curve(tmp_path / f"{seed}.csv", "ann" if seed % 2 else "bo", seed, notes=8)
    (tmp_path / "0.csv").rename(tmp_path / (etude := "028zC_Oo3WNhE00000128.RESYN.csv"))
    (tmp_path / "takes.csv").write_text(f"pitch,performer\n{etude},bo\n1.csv,ann\n2.csv,bo\n3.csv,ann\n")
    assert etude in run("finetune", tmp_path / "takes.csv", "pretrained=none", "--out", tmp_path / "run", status=1).err


def test_whitening_damps_what_shifts_a_players_takes_and_keeps_what_parts_the_players():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    music, player = np.array([1, 1, 0]), np.array([0.3, -0.3, 0])
    takes = [3 * rng.normal() * music + label * player + rng.normal(0, 0.1, (20, 3)) for label in labels]
    whitening = contour._whitening(takes, labels)
    assert np.linalg.norm(player @ whitening) > 5 * np.linalg.norm(0.3 * music @ whitening)


def test_a_whitened_view_answers_alike_from_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr(contour, "WHITENING_SECONDS", 30)
    for seed in range(10):
        player = "ann" if seed % 2 else "bo"
        write_curve(tmp_path / "takes" / player / f"{seed}.f0.csv", player, seed)
    run("finetune", tmp_path / "takes", "pretrained=none", "split.folds=1", "refit=false", "--out", tmp_path / "run")
    model = violinid.load(tmp_path / "run")
    (view,) = (each.view for each in model.identifier.experts if each.view.name == "contour")
    assert view.whitening.shape == (704, 704)
    assert results(tmp_path / "run")["table"]["contour"]["macro_f1"] == 1
    for row in table(tmp_path / "run" / "predictions.csv"):
        assert model.identify(row["path"]).probabilities["bo"] == pytest.approx(float(row["p(bo)"]), abs=0.02)
