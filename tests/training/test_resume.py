"""Stopping a run, and carrying on with it."""

import shutil
import signal
import subprocess

import pytest
import soundfile
import torch
from helpers import SMALL, command, results, run, table

import violinid

# Ten clips: three steps an epoch on one process, and two on two.
SETTINGS = [
    *SMALL,
    *("training.epochs=5", "training.batch_size=4", "training.cosine=true", "training.sgd_from=[2,4,9]"),
    *("augment.noise=0.5", "trainer=cpu", "callbacks.signal._target_=tiny_networks.Signal"),
]


def stopped(monkeypatch, step, number, *arguments):
    with monkeypatch.context() as patch:
        patch.setenv("SIGNAL_AT", f"{step} {int(number)}")
        return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300)


def assert_same_training(*folders):
    whole, broken = (torch.load(folder / "state/pretraining/last.ckpt") for folder in folders)
    assert whole["violinid"] == broken["violinid"]
    assert len(whole["violinid"]["history"]) == 5
    torch.testing.assert_close(whole["state_dict"], broken["state_dict"], rtol=0, atol=0)
    kept = (violinid.load(folder).identifier.network.state_dict() for folder in folders)
    torch.testing.assert_close(*kept, rtol=0, atol=0)


def test_a_stopped_run_says_so_and_resumes_to_the_same_weights(tags, tmp_path, monkeypatch):
    arguments = ["train", *tags, *SETTINGS, "trainer.workers=1", "--out"]
    run(*arguments, tmp_path / "whole")
    assert stopped(monkeypatch, 4, signal.SIGKILL, *arguments, tmp_path / "broken").returncode == -9  # Under Adam.
    again = stopped(monkeypatch, 10, signal.SIGTERM, *arguments, tmp_path / "broken")  # It carries on, into SGD.
    assert (again.returncode, again.stdout) == (143, "")
    assert "after epoch 1" in again.stderr
    assert "Stopped by SIGTERM" in again.stderr
    assert "Traceback" not in again.stderr
    shutil.move(tmp_path / "broken", tmp_path / "moved")
    assert "after epoch 3" in run("train", f"resume={tmp_path}/moved").err
    assert_same_training(tmp_path / "whole", tmp_path / "moved")


def test_two_processes_resume_exactly_and_score_as_one_does_even_in_a_sweep(tags, tmp_path, monkeypatch, capfd):
    arguments = ["train", *tags, *SETTINGS, "trainer.devices=2", "trainer.precision=float32", "--out"]
    run(*arguments, tmp_path / "sweep", "-m")
    assert "Warning" not in capfd.readouterr().err  # What the ranks printed.
    with monkeypatch.context() as patch:
        patch.setenv("SIGNAL_AT", f"3 {int(signal.SIGKILL)}")  # Under Adam.
        assert "rank was stopped" in run(*arguments, tmp_path / "broken", status=1).err
    assert "after epoch 1" in run("train", f"resume={tmp_path}/broken").err
    assert_same_training(tmp_path / "sweep/0", tmp_path / "broken")

    two, config = torch.load(tmp_path / "broken/state/test.ckpt"), tmp_path / "broken/config.yaml"
    config.write_text(config.read_text().replace("devices: 2", "devices: 1"))
    run("train", f"resume={tmp_path}/broken")  # Training is done, so this only tests the same weights again.
    one = torch.load(tmp_path / "broken/state/test.ckpt")
    assert len(one["predicted"]) == 3
    assert one.pop("loss") == pytest.approx(two.pop("loss"), rel=1e-5)
    assert one == two


@pytest.mark.parametrize("side", ["train", "valid"])
@pytest.mark.parametrize("source", [True, False])
def test_a_resume_refuses_other_audio_of_the_same_length(source, side, tags, players, tmp_path):
    data = shutil.copytree(tags[1].partition("=")[2] if source else players, tmp_path / "data")
    start = (
        ["train", "data=demo_tags", f"data.path={data}"]
        if source
        else ["finetune", data / "takes.csv", "split.folds=1"]
    )
    run(*start, *SMALL, "training.epochs=1", "--out", tmp_path / "run")
    before = results(tmp_path / "run")
    run(start[0], f"resume={tmp_path}/run")
    assert results(tmp_path / "run")["recording"] == before["recording"]
    path = next(row["path"] for row in table(tmp_path / "run/split.csv") if row["side"] == side)
    samples, rate = soundfile.read(path)
    soundfile.write(path, -samples, rate)
    assert "other data" in run(start[0], f"resume={tmp_path}/run", status=1).err
