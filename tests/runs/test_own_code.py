"""Backbones, views and methods from outside the package."""

import json
import shlex
import subprocess

import pytest
import torch
from helpers import SMALL, command, manual_code, results, run
from tiny_networks import Slow, Small

import violinid


@pytest.fixture(scope="module")
def manual(players, tmp_path_factory):
    """A working folder as docs/architecture.md assumes it, and that page's commands."""
    folder = tmp_path_factory.mktemp("manual")
    (folder / "recordings").mkdir()
    for name in ("ann", "bo", "cy"):
        (folder / "recordings" / name).symlink_to(players / name)
    (folder / "take.flac").symlink_to(players / "unseen/bo.flac")
    return folder, [[shlex.split(line)[1:] for line in block.splitlines()] for block in manual_code(folder, "mine.py")]


@pytest.mark.parametrize("example", range(3), ids=["backbone", "view", "method"])
def test_the_manuals_examples_train_and_identify(example, manual, monkeypatch):
    folder, commands = manual
    monkeypatch.chdir(folder)
    finetune, identify = commands[example]
    run(*finetune, "split.folds=1")
    found = results(finetune[-1])
    assert found["recording"]["count"] == 3
    assert ("vibrato" in found["table"]) == (example == 1)
    # In a new process, which knows nothing of the user's code until it is told.
    refused, done = (
        subprocess.run(command(*each, "--json"), capture_output=True, text=True) for each in (identify[:3], identify)
    )
    assert (refused.returncode, "--code FILE.py" in refused.stderr) == (1, True), refused.stderr
    answer = json.loads(done.stdout)
    assert answer["probabilities"] == pytest.approx(violinid.load(finetune[-1]).identify("take.flac").probabilities)
    assert example == 0 or answer["performer"] == "bo"


def test_a_model_file_cannot_make_us_import_anything(brief, tmp_path, monkeypatch):
    stored = torch.load(
        violinid.finetune(brief, model=Small, training={"epochs": 1}, out=tmp_path / "run").folder / "model.ckpt"
    )
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("planted", "planted.Net", "planted:Net", str(tmp_path / "planted.py")):
        network = stored["state"]["network"] | {"name": name}
        for change in ({"method": name}, {"state": stored["state"] | {"network": network}}):
            torch.save(stored | change, tmp_path / "model.ckpt")
            with pytest.raises(violinid.ViolinidError, match="never runs code"):
                violinid.load(tmp_path / "model.ckpt")
    assert not (tmp_path / "ran").exists()


def test_a_backbones_own_rate_holds_with_and_without_the_cache(tags, tmp_path):
    weights = []
    for cache in ("true", "false"):
        settings = [
            *SMALL[:2],
            "model=Slow",
            f"data.cache={cache}",
            "training.epochs=1",
            "training.optimizer=sgd",
            "training.learning_rate=1",
        ]
        run("train", *tags, *settings, "trainer.precision=float32", "--out", tmp_path / cache)
        weights.append(violinid.load(tmp_path / cache).identifier.network.backbone.stages.only.weight)
    torch.manual_seed(0)
    learned = (weights[0] - Slow().stages.only.weight).norm()
    assert (weights[0] - weights[1]).norm() < 0.3 * learned


def test_a_file_that_cannot_serve_is_named(tmp_path):
    (tmp_path / "json.py").touch()
    assert "Rename it" in run("train", "--code", tmp_path / "json.py", status=1).err
    assert "no Python file" in run("train", "--code", tmp_path / "absent.py", status=1).err
