"""The commands and the Python API, as a user meets them."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import ROOT, command, json_lines, killed_at, results, run, table, write_noise

import violinid
from violinid import ViolinidError
from violinid.analysis.annotations import read_annotation

COMMANDS = (
    "train",
    "finetune",
    "identify",
    "embed",
    "enroll",
    "verify",
    "compare",
    "notes",
    "check",
    "report",
    "download",
    "export",
    "cluster",
)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example(name):
    assert f"example:\n  violinid {name} " in run(name, "--help").out


def test_import_and_help_load_nothing_heavy():
    script = "import sys, violinid.cli.main; violinid.cli.main.build_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "violinid" in loaded
    assert not {"torch", "numpy", "hydra"} & set(loaded)


def test_a_run_folder_is_complete(fusion_run):
    assert {
        "model.ckpt",
        "results.json",
        "predictions.csv",
        "report.html",
        "split.csv",
        "config.yaml",
        "tensorboard",
    } <= {path.name for path in fusion_run.iterdir()}
    found = results(fusion_run)
    assert found["recording"]["macro_f1"] > 0.9
    assert (found["split"]["by"], found["split"]["shared"], found["new_session_tested"]) == ("piece", [], False)
    assert list(found["controls"]) == ["chance", "duration_and_level", "noise_floor", "notes_played"]
    assert violinid.load(fusion_run).about["new_session_tested"] is False


def test_identify_carries_on_past_a_bad_file(fusion_run, players, tmp_path):
    (tmp_path / "bad.wav").write_text("no audio")
    soundfile.write(tmp_path / "silence.wav", np.zeros(32_000), 16_000)
    soundfile.write(tmp_path / "blip.wav", np.ones(3) / 2, 16_000)
    write_noise(tmp_path / "noise.wav", 3)
    outcome = run("identify", fusion_run / "model.ckpt", tmp_path, players / "unseen", "--json", status=1)
    bad, *others = json_lines(outcome)
    assert list(bad) == ["path", "error"]
    assert [answer["performer"] for answer in others] == [None, None, None, "ann", "bo", "cy"]
    assert [answer["known"] for answer in others] == [False] * 3 + [True] * 3
    assert sum(others[-1]["probabilities"].values()) == pytest.approx(1)
    assert "Timing features went unused" in others[-1]["remarks"][0]
    assert "1 of 7 files failed" in outcome.err


def test_speech_is_nobody(fusion_run, real_data):
    assert violinid.load(fusion_run).identify(real_data / "not_solo_violin/speech.ogg").known is False


def test_an_array_is_heard_like_its_file(fusion_run, players):
    model, path = violinid.load(fusion_run), players / "unseen/bo.flac"
    samples, rate = soundfile.read(path, dtype="int16")
    expected = model.identify(path).probabilities
    for array in (samples, samples / 32768, np.stack([samples] * 2), np.stack([samples] * 2, 1)):
        assert model.identify(array, rate).probabilities == pytest.approx(expected, abs=1e-3)
    with pytest.raises(ViolinidError, match="sample rate"):
        model.identify(samples)


def test_the_timeline_says_who_plays_when_in_a_long_file(fusion_run, players, tmp_path):
    (ann, rate), (bo, _) = (soundfile.read(players / f"unseen/{name}.flac") for name in ("ann", "bo"))
    noise = np.random.default_rng(0).normal(0, 0.05, 40 * rate)
    soundfile.write(tmp_path / "concert.wav", np.r_[np.resize(ann, 100 * rate), noise, np.resize(bo, 60 * rate)], rate)
    (answer,) = json_lines(run("identify", fusion_run, tmp_path / "concert.wav", "--json", "--timeline"))
    assert {each["performer"] for each in answer["timeline"] if each["end"] < 102} == {"ann"}
    assert {each["performer"] for each in answer["timeline"] if each["start"] > 138} == {"bo"}
    assert not [each for each in answer["timeline"] if each["start"] < 135 and each["end"] > 105]
    (tmp_path / "regions.txt").write_text("150.000000\t170.000000\tsolo\n")
    assert (
        violinid.load(fusion_run).identify(tmp_path / "concert.wav", regions=tmp_path / "regions.txt").performer == "bo"
    )


def test_enroll_verify_embed_and_compare(fusion_run, players, tmp_path):
    takes = sorted((players / "stranger").iterdir())
    run("enroll", fusion_run, "Dvořák", *takes[:3], "--out", tmp_path / "new.ckpt")
    answers = json_lines(run("identify", tmp_path / "new.ckpt", takes[4], players / "unseen", "--json"))
    assert [answer["performer"] for answer in answers] == ["Dvořák", "ann", "bo", "cy"]
    assert "already" in run("enroll", fusion_run, "ANN", takes[0], "--out", tmp_path / "other.ckpt", status=1).err
    assert "never overwritten" in run("enroll", fusion_run, "x", takes[0], "--out", tmp_path / "new.ckpt", status=1).err

    assert run("verify", fusion_run, players / "ann/0.flac", players / "unseen/ann.flac").out.startswith("One player")
    assert (
        json.loads(run("verify", fusion_run, players / "ann/0.flac", players / "unseen/bo.flac", "--json").out)["same"]
        is False
    )

    run("embed", fusion_run, players / "unseen", "--out", tmp_path / "e.npz")
    saved = np.load(tmp_path / "e.npz")
    np.testing.assert_allclose(saved["embeddings"][1], violinid.load(fusion_run).embed(saved["paths"][1]), atol=1e-5)

    lines = run("compare", fusion_run, players / "unseen/cy.flac", "--out", tmp_path / "page.html").out.splitlines()
    assert lines[0].split()[3] == "cy"
    own, usual = map(float, next(line for line in lines if line.startswith("Vibrato rate")).split()[3:5])
    assert own == pytest.approx(usual, abs=0.2)
    assert (tmp_path / "page.html").read_text().count("<svg") == 2


def test_notes_are_written_never_overwritten_and_fed_back(fusion_run, players, tmp_path):
    take = players / "unseen/ann.flac"
    run("notes", take, "--out", tmp_path)
    assert len(read_annotation(tmp_path / "ann.notes.txt")) == pytest.approx(11, abs=1)
    corrected = "".join((tmp_path / "ann.notes.txt").read_text().splitlines(keepends=True)[:4])
    (tmp_path / "ann.notes.txt").write_text(corrected)
    run("notes", take, "--out", tmp_path)
    assert (tmp_path / "ann.notes.txt").read_text() == corrected
    answer = violinid.load(fusion_run).identify(take, notes=tmp_path / "ann.notes.txt", timeline=True)
    assert answer.timeline[-1].end == pytest.approx(read_annotation(tmp_path / "ann.notes.txt")[-1, 1], abs=0.06)


def test_a_published_tagger_hears_a_violin(published, real_data):
    for name in ("mtat/musicnn", published / "mtat/musicnn/best_model.pth"):
        (answer,) = json_lines(run("identify", name, real_data / "parity/violin_16k.wav", "--json"))
        assert set(list(answer["probabilities"])[:3]) == {"violin", "strings", "classical"}


def test_fusion_keeps_its_pretrained_network_in_the_file(published, players, tmp_path, monkeypatch):
    run("finetune", players / "takes.csv", "model.copies=0", "split.folds=1", f"hydra.run.dir={tmp_path}")
    assert results(tmp_path)["pretrained"]["pretrained"] == "jamendo"
    assert "embedding" in results(tmp_path)["table"]
    monkeypatch.delenv("VIOLINID_WEIGHTS")
    assert violinid.load(tmp_path).identify(players / "unseen/cy.flac").performer == "cy"


@pytest.fixture
def folder(players, tmp_path):
    """A path that Hydra's grammar would refuse."""
    for name in ("ann", "bo"):
        shutil.copytree(players / name, tmp_path / "Dvořák, op. 53 (a=1) [it's]" / name)
    return tmp_path / "Dvořák, op. 53 (a=1) [it's]"


def test_finetune_takes_any_path_and_prints_only_its_own_words(folder, tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "finetune.py", folder, "model=gestures"], capture_output=True, text=True, cwd=tmp_path
    )
    assert done.stderr == "8 takes of 2 performers, split by recording.\n"
    assert "By recording: accuracy 1.000" in done.stdout
    assert (tmp_path / done.stdout.splitlines()[-1].removeprefix("Report: ")).is_file()


def test_faults_get_one_message_before_any_training(folder, tmp_path):
    def refusal(*arguments):
        outcome = run("finetune", *arguments, f"hydra.run.dir={tmp_path}/run", status=1)
        assert not (tmp_path / "run").exists()
        return outcome.err

    assert "nowhere does not exist" in refusal(tmp_path / "nowhere")
    assert "no such column" in refusal(folder, "split.by=album")
    assert "Could not find 'model/nonsense'" in refusal(folder, "model=nonsense")
    assert "training.epoch" in refusal(folder, "training.epoch=3")
    assert "training.epochs" in refusal(folder, "training.epochs=many")
    assert "source task" in refusal("data=mtat")
    write_noise(folder / "solo/only.wav")
    assert refusal(folder).endswith("leave them out:\n  solo\n")
    (folder / "solo/only.wav").write_text("broken")
    assert "only.wav is not readable audio" in refusal(folder)


def test_check_finds_what_is_wrong(folder):
    assert "Ready to train" in run("check", folder).out
    shutil.copy(folder / "ann/0.flac", folder / "bo/copy.flac")
    (folder / "bo/broken.mp3").write_text("broken")
    soundfile.write(folder / "bo/silent.wav", np.zeros(16_000), 16_000)
    samples, rate = soundfile.read(folder / "bo/1.flac")
    soundfile.write(folder / "bo/1.flac", (20 * samples).clip(-1, 1), rate)
    sections = run("check", folder, status=1).out.split("\n\n")
    for title, name in (
        ("Duplicate", "copy.flac"),
        ("Unreadable", "broken.mp3"),
        ("Silent", "silent.wav"),
        ("Clipped", "bo/1.flac"),
    ):
        assert name in next(section for section in sections if section.startswith(title))


def test_check_names_a_confound(players, tmp_path):
    rows = [f"{players}/{name}/{piece}.flac,{name},violin of {name}" for name in ("ann", "bo") for piece in range(3)]
    (tmp_path / "m.csv").write_text("\n".join(["path,performer,instrument", *rows]))
    text = run("check", tmp_path / "m.csv").out
    assert "instrument: knowing it names the performer of 100%" in text
    assert "split.by=instrument: not possible" in text


def test_a_kill_while_writing_the_cache_or_the_model_loses_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("VIOLINID_CACHE", str(tmp_path / "cache"))
    arguments = ["finetune", folder, "model=gestures", "split.folds=1", f"hydra.run.dir={tmp_path}/run"]
    killed_at("pathlib.Path.rename", 6, *arguments)
    assert list((tmp_path / "cache/features/drafts").iterdir())
    run(*arguments)
    model, predictions = (tmp_path / "run/model.ckpt").read_bytes(), table(tmp_path / "run/predictions.csv")
    killed_at("os.fsync", 2, *arguments, "seed=1")  # The first is the config's.
    assert [path.stat().st_size > 10**5 for path in (tmp_path / "run").rglob(".*.partial")] == [True]
    assert (tmp_path / "run/model.ckpt").read_bytes() == model
    run(*arguments)
    assert table(tmp_path / "run/predictions.csv") == predictions


def test_two_runs_share_a_cache_and_not_a_folder(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("VIOLINID_CACHE", str(tmp_path / "cache"))
    both = [
        subprocess.Popen(command("finetune", folder, "model=gestures"), cwd=tmp_path, stdout=subprocess.DEVNULL)
        for _ in range(2)
    ]
    assert [process.wait(200) for process in both] == [0, 0]
    first, second = (tmp_path / "runs").iterdir()
    assert table(first / "predictions.csv") == table(second / "predictions.csv")
