import pytest
import torch
from curve_files import VIBRATOS, write_curve
from helpers import json_lines, results, run

import violinid
from violinid.networks.published import SHIPPED_FILE


@pytest.fixture(scope="module")
def curves(tmp_path_factory):
    """Synthetic curves of two players who differ in vibrato, as a folder and as a manifest."""
    folder = tmp_path_factory.mktemp("curves")
    rows = ["pitch,performer"]
    for seed in range(12):
        player = list(VIBRATOS)[seed % 2]
        rows.append(f"{write_curve(folder / 'takes' / player / f'{seed}.f0.csv', player, seed)},{player}")
    (folder / "takes.csv").write_text("\n".join(rows))
    return folder


@pytest.mark.parametrize("given", ["takes", "takes.csv"])
def test_curves_alone_train_a_model_that_names_new_curves(curves, given, tmp_path):
    run("finetune", curves / given, "split.folds=2", f"hydra.run.dir={tmp_path}")
    assert results(tmp_path)["recording"]["macro_f1"] == 1
    assert results(tmp_path)["pretrained"]["pretrained"] == "none"  # No weights for sound are fetched.
    new = [write_curve(tmp_path / "new" / f"{player}.f0.csv", player, 99) for player in VIBRATOS]
    answers = json_lines(run("identify", tmp_path / "model.ckpt", *new, "--json"))
    assert [answer["performer"] for answer in answers] == list(VIBRATOS)


def test_check_and_notes_take_curves(curves, tmp_path):
    assert "ann" in run("check", curves / "takes.csv").out
    assert "24 notes" in run("notes", curves / "takes" / "ann" / "0.f0.csv", "--out", tmp_path).out


def test_a_model_of_audio_judges_a_curve_by_its_notes(fusion_run, curves):
    (answer,) = json_lines(run("identify", fusion_run / "model.ckpt", curves / "takes" / "ann" / "0.f0.csv", "--json"))
    assert sum(answer["probabilities"].values()) == pytest.approx(1)


def test_a_network_that_needs_sound_refuses_curves(curves, tmp_path):
    arguments = "model=musicnn", "pretrained=none", f"hydra.run.dir={tmp_path}"
    assert "needs audio" in run("finetune", curves / "takes.csv", *arguments, status=1).err


def test_the_contour_network_fine_tunes_on_curves_from_the_shipped_weights(curves, tmp_path):
    run("finetune", curves / "takes.csv", "model=contour", "split.folds=1", "refit=false", "--out", tmp_path)
    assert results(tmp_path)["pretrained"]["pretrained"] == "etudes"
    assert results(tmp_path)["recording"]["macro_f1"] == 1


@pytest.mark.parametrize(("minutes", "is_tuned"), [(0.1, True), (10, False)])
def test_the_contour_view_is_tuned_when_there_is_enough_playing(curves, minutes, is_tuned, tmp_path):
    views = [f"model.views.{name}=0" for name in ("notes", "notes_by_pitch", "timing", "rubato")]
    arguments = "pretrained=none", "split.folds=1", "refit=false", f"model.contour.tune_from_minutes={minutes}"
    run("finetune", curves / "takes.csv", *views, *arguments, "--out", tmp_path)
    model = violinid.load(tmp_path / "model.ckpt")
    (expert,) = model.identifier.experts
    first = (next(each.parameters()) for each in (expert.view.network, violinid.load(SHIPPED_FILE).identifier.network))
    assert torch.equal(*first) != is_tuned
    assert model.identify(write_curve(tmp_path / "new.f0.csv", "bo", 99)).performer == "bo"
