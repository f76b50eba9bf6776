import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import run

import violinid
from violinid import ViolinidError
from violinid.core.tensor_files import load_tensors


class RunsCode:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_unusable_model_files_are_refused(fusion_run, tmp_path):
    good = (fusion_run / "model.ckpt").read_bytes()
    (tmp_path / "cut").write_bytes(good[: len(good) // 2])
    (tmp_path / "flipped").write_bytes(good[: len(good) // 2] + b"damage!!" + good[len(good) // 2 + 8 :])
    torch.save({"weights": torch.ones(2)}, tmp_path / "foreign")
    torch.save(torch.load(fusion_run / "model.ckpt") | {"version": 99}, tmp_path / "newer")
    torch.save({"format": RunsCode(tmp_path / "ran")}, tmp_path / "code")
    expected = {
        "cut": "cut short",
        "flipped": "damaged",
        "foreign": "not a violinid model",
        "newer": "Upgrade",
        "code": "not a model file",
    }
    for name, message in expected.items():
        with pytest.raises(ViolinidError, match=message):
            violinid.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_the_published_layout_is_read_whole_and_runs_no_code(tmp_path):
    shared = torch.arange(12.0).view(3, 4)
    weights = {"turned": shared.T, "part": shared[1:, 2], "steps": torch.tensor(7), "none": torch.empty(0)}
    for name, content in {"good": weights, "code": {"weight": RunsCode(tmp_path / "ran")}}.items():
        torch.save(content, tmp_path / name, _use_new_zipfile_serialization=False)
    (tmp_path / "cut").write_bytes((tmp_path / "good").read_bytes()[:-9])
    torch.testing.assert_close(load_tensors(tmp_path / "good"), weights)
    for name in ("code", "cut"):
        with pytest.raises(ViolinidError, match="not a model file"):
            load_tensors(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_full_disk_leaves_the_old_model(fusion_run, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "model.ckpt").write_text("the good one")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ViolinidError, match="No space left"):
        violinid.load(fusion_run).save(tmp_path / "model.ckpt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the good one"]


@pytest.mark.parametrize("name", ["fusion", "attention_crnn_knn"])
def test_models_of_format_1_give_the_answers_that_they_gave(name):
    """The fixtures were saved by the first release, from synthetic audio. They must never be made anew."""
    stored = Path(__file__).parents[1] / "format_1"
    expected = json.loads((stored / "answers.json").read_text())[name]
    answer = violinid.load(stored / f"{name}.ckpt").identify(stored / "take.flac")
    assert answer.probabilities == pytest.approx(expected["probabilities"], abs=0.02)
    assert np.corrcoef(answer.embedding[:32], expected["embedding"])[0, 1] > 0.9


@pytest.mark.parametrize("name", ["gestures", "statistical"])
def test_files_of_format_1_still_open(name, tmp_path):
    """The fixtures were saved by the first release, from synthetic onsets. They must never be made anew."""
    stored = Path(__file__).parents[1] / "format_1"
    assert ": slow" in run("identify", stored / f"{name}.ckpt", stored / "slow.csv", "--piece", "1").out
    assert "| gestures | 1.000 |" in run("report", stored, "--out", tmp_path).out


def test_a_model_of_format_2_gives_the_answer_that_it_gave():
    """The fixture was made from synthetic audio when the format was new. It must never be made anew."""
    tests = Path(__file__).parents[1]
    expected = json.loads((tests / "format_2/answer.json").read_text())
    model = violinid.load(tests / "format_2/fusion.ckpt")
    answer = model.identify(tests / "format_1/take.flac")
    assert answer.probabilities == pytest.approx(expected["probabilities"], abs=0.02)
    assert (answer.likeness, answer.known) == (pytest.approx(expected["likeness"], abs=0.01), expected["known"])
    assert model.calibration.doubtful_below == pytest.approx(expected["doubtful_below"], abs=1e-4)


def test_a_model_of_format_3_opens_whole():
    """The fixture was made from synthetic audio when the format was new. It must never be made anew."""
    stored = Path(__file__).parents[1] / "format_3"
    expected, model = json.loads((stored / "answer.json").read_text()), violinid.load(stored / "fusion.ckpt")
    answer = model.identify(stored / "take.flac")
    assert (answer.performer, answer.known, answer.familiar) == (expected["performer"], True, True)
    assert answer.likeness == pytest.approx(expected["likeness"], abs=0.03)
    assert np.corrcoef(answer.embedding[:32], expected["embedding"])[0, 1] > 0.9
    assert [len(each.effects) for each in model.identifier.trained_on.references] == [3] * 12
    grown = model.enroll("di", [stored.with_name("format_1") / "take.flac"])
    assert grown.identify(stored / "take.flac").performer == expected["performer"]
