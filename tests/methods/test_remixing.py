from unittest import mock

import pytest
from helpers import SMALL, results, run, write_noise

import violinid
from violinid.analysis import section


@pytest.mark.parametrize("model", [["pretrained=none", "model.copies=0"], [*SMALL, "training.epochs=1"]])
def test_only_training_takes_are_remixed_with_the_users_files(model, players, tmp_path):
    piano = write_noise(tmp_path / "pianos/a.wav", seed=len(model))
    with mock.patch.object(section, "remixed", wraps=section.remixed) as remixed:
        settings = [f"remix.accompaniments={piano.parent}", "split.folds=1", "refit=false", "data.separate=false"]
        run("finetune", players / "takes.csv", *model, *settings, "--out", tmp_path / "run")
    assert {call.args[2].accompaniments for call in remixed.call_args_list} == {(piano,)}
    assert 0 < remixed.call_count <= 12 - results(tmp_path / "run")["recording"]["count"]
    assert not violinid.load(tmp_path / "run").preparation.separates


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["remix.rooms=nowhere"], "no folder of audio"),
        (["remix.rooms=halls", "remix.copies=0"], "1 or more"),
        (["remix.copies=-1"], "0 or more"),
        (["model=statistical", "remix.copies=1"], "would do nothing"),
    ],
)
def test_remix_settings_that_cannot_act_are_refused(settings, words, players):
    assert words in run("finetune", players / "takes.csv", "pretrained=none", *settings, status=1).err
