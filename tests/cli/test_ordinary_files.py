"""Ordinary recordings, names and machines, through the commands."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import ROOT, SMALL, json_lines, results, run, write_noise
from media import RATE, encoded, lag_seconds, ordinary_files

import violinid
from violinid.analysis.annotations import read_annotation
from violinid.analysis.section import Preparation
from violinid.audio import decode
from violinid.core.take import Take
from violinid.features.cache import FeatureCache
from violinid.features.gestures import Gestures


@pytest.fixture(params=["built", "real"])
def nine(request, players, tmp_path):
    """A folder with the same 8 s in nine forms, and a clean file of them."""
    folder = tmp_path / "set/ann/odd"
    if request.param == "real":
        data = request.getfixturevalue("real_data")
        shutil.copytree(data / "ordinary_files", folder, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        samples = decode.read(data / "bach10_violin/01.flac", RATE, 0, 8)
    else:
        takes = [decode.read(players / f"ann/{number}.flac", RATE) for number in (2, 3)]
        samples = np.concatenate(takes)[: 8 * RATE]
        folder.mkdir(parents=True)
        for name, content in ordinary_files(samples).items():
            (folder / name).write_bytes(content)
    soundfile.write(tmp_path / "clean.wav", samples, RATE)
    return folder, tmp_path / "clean.wav"


def note_list(path):
    return [line.split()[2] for line in path.read_text().splitlines()], read_annotation(path)[:, 0]


def test_nine_forms_give_the_clean_files_length_notes_and_answer(nine, fusion_run, players, tmp_path, capfd):
    folder, clean = nine
    files, whole = sorted(folder.iterdir()), decode.read(clean, 8000)
    assert len(files) == 9
    for path in files:
        assert [decode.probe(path).seconds, len(decode.read(path, 8000)) / 8000] == pytest.approx([8, 8], abs=0.05)
        for start in (3.5, 5):
            assert abs(lag_seconds(decode.read(path, 8000, start, start + 1), whole, start, 8000)) < 0.03, path

    run("notes", clean, "--out", tmp_path)
    names, onsets = note_list(tmp_path / "clean.notes.txt")
    (expected,) = json_lines(run("identify", fusion_run, clean, "--json", "--timeline"))
    for way, paths in {"by name": files, "in a folder": [folder]}.items():
        run("notes", *paths, "--out", tmp_path / way)
        answers = json_lines(run("identify", fusion_run, *paths, "--json", "--timeline"))
        for path, answer in zip(files, answers, strict=True):
            own_names, own_onsets = note_list(tmp_path / way / f"{path.stem}.notes.txt")
            assert own_names == names, path
            assert own_onsets == pytest.approx(onsets, abs=0.06), path
            assert (answer["path"], answer["performer"]) == (str(path), expected["performer"])
            assert answer["timeline"][-1]["end"] == pytest.approx(expected["timeline"][-1]["end"], abs=0.1), path

    data, lengths = tmp_path / "set", []
    for name in ("ann/0", "ann/1", "bo/0", "bo/1", "bo/2"):
        (data / name).mkdir(parents=True)
        lengths.append(soundfile.info(shutil.copy(players / f"{name}.flac", data / name)).duration)
    rows = [f"{path},{path.parts[-3]},{path.parts[-2]}" for path in sorted(data.glob("*/*/*"))]
    (tmp_path / "list.csv").write_text("\n".join(["path,performer,session", *rows]))
    for given in (data, tmp_path / "list.csv"):
        report = run("check", given, status=1).out  # The nine are copies of each other, and it says so.
        assert "Unreadable" not in report and "Silent" not in report
        assert ["ann", "11", f"{(72 + sum(lengths[:2])) / 60:.1f}"] in [
            line.split()[:3] for line in report.splitlines()
        ]
        run("finetune", given, "model=gestures", "split.folds=1", f"hydra.run.dir={tmp_path}/run")
        assert results(tmp_path / "run")["audio"]["seconds"] == pytest.approx(72 + sum(lengths), abs=0.1)
    for features in FeatureCache(Preparation()).get([Take(path) for path in files], [Gestures()]).values():
        assert features["notes"][:, 0] == pytest.approx(onsets, abs=0.06)
    assert capfd.readouterr() == ("", "")


def test_a_folder_says_what_it_passed_over_and_reports_a_broken_video(players, tmp_path):
    shutil.copy(players / "ann/0.flac", tmp_path / "no suffix")
    (tmp_path / "mute.mp4").write_bytes(encoded(np.zeros(9), "mp4", None, video=True))
    for name in ("a.JPG", "b.jpg", "broken.mov", "no suffix.notes.txt"):
        (tmp_path / name).write_text("no sound")
    outcome = run("notes", tmp_path, "--out", tmp_path / ".out", status=1)
    assert f"Passed over 3 files with no sound in {tmp_path}: 2 .jpg, 1 .mp4." in outcome.err
    assert "broken.mov is not readable audio" in outcome.err
    assert outcome.out.startswith(f"{tmp_path}/no suffix: ")


def test_a_long_file_that_gives_nothing_does_not_shift_the_answers(fusion_run, players, tmp_path, monkeypatch):
    long, blocks = write_noise(tmp_path / "long.wav", 200, rate=1000), decode.blocks
    monkeypatch.setattr(decode, "blocks", lambda path, *others: iter(()) if path == long else blocks(path, *others))
    error, answer = violinid.load(fusion_run).identify_many([long, players / "unseen/bo.flac"])
    assert "long.wav holds no audio" in str(error)
    assert answer.performer == "bo"


def test_an_array_whose_channels_cancel_keeps_its_violin(fusion_run, players):
    samples, rate = soundfile.read(players / "unseen/bo.flac")
    assert violinid.load(fusion_run).identify(np.stack([samples, -samples]), rate).performer == "bo"


def test_names_that_are_not_utf8_work_in_every_command(players, tmp_path):
    data, out = tmp_path / "donn\udce9es", tmp_path / "essai \udce9"
    for name, source in [("Ren\udce9", "ann"), ("Ren\udce8", "bo")]:
        (data / name).mkdir(parents=True)
        for number in range(3):
            shutil.copy(players / f"{source}/{number}.flac", data / name / f"\udce9tude {number}.flac")
    take = data / "Ren\udce9/\udce9tude 0.flac"
    run("check", data)
    run("finetune", data, "model=gestures", f"hydra.run.dir={out}")
    run("finetune", f"resume={out}")
    assert results(out)["classes"] == ["Ren\\xe8", "Ren\\xe9"]
    (answer,) = json_lines(run("identify", out, take, "--json"))
    assert (answer["path"], answer["performer"]) == (str(take), "Ren\\xe9")
    run("finetune", data, *SMALL, "pretrained=none", "trainer.max_epochs=1", "split.folds=1", "--out", out / "net")
    run("report", out, "--out", out)
    run("notes", take, "--out", out)
    run("compare", out, take, "--out", out / "page.html")
    run("embed", out, data, "--out", out / "e.csv")
    assert len({line.split(",")[0] for line in (out / "e.csv").read_text().splitlines()}) == 7


def test_compiled_code_needs_no_writable_install_or_home(tmp_path):
    shutil.copytree(ROOT / "src/violinid", tmp_path / "violinid", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list((tmp_path / "violinid").rglob("__init__.py")):
        package.with_name("__pycache__").touch()  # Unlike permissions, a file in the way stops root too.
    kept = {key: value for key, value in os.environ.items() if not key.startswith(("VIOLINID", "NUMBA", "XDG"))}
    script = "import numba, violinid.analysis.viterbi as module; print(module.__file__)"
    environment = kept | {"HOME": os.devnull, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.startswith(str(tmp_path)), done.stderr
