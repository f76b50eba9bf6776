import numpy as np
import pytest
from helpers import json_lines, results, run

from violinid.analysis.pitch import hz

VIBRATOS = {"ann": (5.0, 0.35), "bo": (7.0, 0.15)}  # Hz and semitones.


def write_curve(path, player, seed, notes=24):
    rng, times = np.random.default_rng(seed), np.arange(60 * notes) / 100
    rate, width = VIBRATOS[player]
    midi = np.repeat(55 + 2 * rng.permutation(notes), 60) + width * np.sin(2 * np.pi * rate * times + rng.random())
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack([times, hz(midi + rng.normal(0, 0.01, len(midi)))]), "%.3f", ",")
    return path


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
    run("finetune", curves / given, "pretrained=none", "split.folds=2", f"hydra.run.dir={tmp_path}")
    assert results(tmp_path)["recording"]["macro_f1"] == 1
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
