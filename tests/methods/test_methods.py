"""Every method through the same run, and their scores on real recordings."""

import shutil

import numpy as np
import pytest
import soundfile
from helpers import QUICK_NETWORK, results, run, table

import violinid
from violinid.data.demo import write_take
from violinid.data.synth import Piece, Player
from violinid.evaluation.cross_validation import CrossValidation
from violinid.methods.thesis_features import SETS, expanded

METHODS = {
    "fusion": ["pretrained=none", "model.copies=1"],
    "gestures": [],
    "statistical": ["model.features=7FF+OTD_AVG"],
    "vibrato_knn": [],
    "vibrato_svm": [],
    "scattering_svm": [],
    "musicnn": ["pretrained=none", *QUICK_NETWORK],
}


@pytest.mark.parametrize("model", METHODS)
def test_renaming_the_test_side_changes_no_prediction_and_the_file_is_whole(model, players, tmp_path, monkeypatch):
    settings = [players / "takes.csv", f"model={model}", *METHODS[model], "refit=false", "split.folds=1"]
    run("finetune", *settings, f"hydra.run.dir={tmp_path}/true")
    original = CrossValidation.run_fold

    def with_renamed_test_side(self, method, number):
        test = self.split.folds[number].test
        self.labels[test] = (self.labels[test] + 1) % 3
        return original(self, method, number)

    monkeypatch.setattr(CrossValidation, "run_fold", with_renamed_test_side)
    run("finetune", *settings, f"hydra.run.dir={tmp_path}/renamed")
    true, renamed = (table(tmp_path / name / "predictions.csv") for name in ("true", "renamed"))
    for first, second in zip(true, renamed, strict=True):
        assert first.pop("performer") != second.pop("performer")
        assert first == second

    loaded = violinid.load(tmp_path / "true/model.ckpt")
    for row in true:
        answer = loaded.identify(row["path"], piece="p" + row["path"][-6])
        assert answer.probabilities == pytest.approx(
            {name: float(row[f"p({name})"]) for name in loaded.classes}, abs=0.02
        )
    grown = loaded.enroll("new", sorted((players / "stranger").iterdir())[:4])
    grown.save(tmp_path / "grown.ckpt")
    assert violinid.load(tmp_path / "grown.ckpt").identify(players / "stranger/0.flac").performer == "new"


def test_the_named_sets():
    assert expanded("3FF") == ["AE", "AR", "SE", "SR", "SCT", "MFCC"]
    assert set(expanded("7FF")) == set(expanded("VC+TC6"))
    assert set(expanded("FF7")) == set(expanded("OTD_AVG+TC6"))
    assert set(SETS["TC4"]) == {"SC", "SCT", "MFCC", "SB"}
    assert set(SETS["FF4"]) == {"OTD_AVG", "MFCC", "SCT", "SC"}


def test_one_run_tables_every_feature_and_set(players, tmp_path):
    run("finetune", players / "takes.csv", "experiment=thesis_vibrato", "data=manifest", f"hydra.run.dir={tmp_path}")
    found = results(tmp_path)
    assert len(found["table"]) == 3 * (12 + len(SETS))  # All but OTD_Score, which needs a score.
    assert found["table"]["AR (kde)"]["macro_f1"] > 0.8
    assert (found["evaluate"]["by"], found["split"]["folds"]) == ("group", 4)


@pytest.fixture
def onsets(tmp_path):
    """Onsets alone. Each player has a tempo of their own, and rows 2 and 3 are a chord."""
    rng = np.random.default_rng(0)
    lines = ["notes,performer,piece,score"]
    for piece in range(8):
        written = np.r_[0, rng.choice([0.25, 0.5], 40)]
        written[2] = 0
        np.savetxt(tmp_path / f"score{piece}.csv", written.cumsum(), "%.4f")
        for name, tempo in (("quick", 0.8), ("slow", 1.3)):
            np.savetxt(
                tmp_path / f"{name}{piece}.csv",
                rng.random() + (written * tempo * rng.normal(1, 0.02, 41)).cumsum(),
                "%.4f",
            )
            lines.append(f"{name}{piece}.csv,{name},{piece},score{piece}.csv")
    (tmp_path / "onsets.csv").write_text("\n".join(lines))
    return tmp_path / "onsets.csv"


@pytest.mark.parametrize(
    "settings",
    [["model=gestures"], *(["model=statistical", f"model.features={name}"] for name in ("OTD_AVG", "OTD_Score", "ND"))],
)
def test_onsets_alone_are_enough(settings, onsets, tmp_path):
    outcome = run("finetune", onsets, *settings, "split.folds=all", f"hydra.run.dir={tmp_path}/run")
    assert results(tmp_path / "run")["recording"]["accuracy"] == 1
    assert "test side included" in outcome.out
    assert ": slow" in run("identify", tmp_path / "run", tmp_path / "slow1.csv", "--piece", "1").out


def test_unequal_annotations_of_one_piece_are_named(onsets, tmp_path):
    (tmp_path / "slow1.csv").write_text("0.5\n1.0\n")
    message = run("finetune", onsets, "model=statistical", "model.features=OTD_AVG", status=1).err
    assert "slow1.csv: 2 notes" in message
    assert "quick1.csv: 41 notes" in message


def tree(root, layout):
    rng = np.random.default_rng(0)
    for who, player in enumerate(Player.cast(2, rng)):
        for number in range(4):
            path = root / layout.format(who=who, number=number)
            write_take(path, player, Piece.compose(6, rng), 10 * who + number)
            samples, rate = soundfile.read(path)
            with soundfile.SoundFile(path, "w", rate, 1) as tagged:
                tagged.album = f"album {who}{(number + who) // 2 % 2}"
                tagged.write(samples)


def test_solo_and_concerto_trees(tmp_path, monkeypatch):
    monkeypatch.setenv("VIOLINID_DATA", str(tmp_path))
    tree(tmp_path / "solo", "player {who}/violin {number}/scale.flac")
    tree(tmp_path / "concerto", "player {who}/concerto {number}/I.flac")
    run("finetune", "data=solo", "model=gestures", f"hydra.run.dir={tmp_path}/a")
    assert results(tmp_path / "a")["split"]["by"] == "instrument"
    run("finetune", "experiment=thesis_violins", f"hydra.run.dir={tmp_path}/a")
    assert results(tmp_path / "a")["classes"] == [f"violin {number}" for number in range(4)]
    for seed in range(2):
        run(
            "finetune",
            "data=concerto",
            "model=gestures",
            "split.folds=1",
            f"seed={seed}",
            f"hydra.run.dir={tmp_path}/b",
        )
        sides = {
            (soundfile.SoundFile(row["path"]).album, row["side"] == "test") for row in table(tmp_path / "b/split.csv")
        }
        assert (results(tmp_path / "b")["split"]["by"], len(sides)) == ("album", 4)


@pytest.mark.parametrize(("name", "fault"), [("ann", "on two sides"), ("bo", "under two names")])
def test_repeated_audio_stops_the_run(name, fault, players, tmp_path):
    folder = shutil.copytree(players, tmp_path / "players")
    samples, rate = soundfile.read(folder / "ann/0.flac")
    soundfile.write(folder / "copy.mp3", 0.5 * samples[12_345:], rate)
    with (folder / "takes.csv").open("a") as manifest:
        manifest.write(f"copy.mp3,{name},p1\n")
    message = run("finetune", folder / "takes.csv", "model=gestures", "split.folds=all", status=1).err
    assert all(part in message for part in ("ann/0.flac", "copy.mp3", fault))


@pytest.mark.parametrize(
    ("data", "model", "least"),
    [("cnsm_scales", "statistical", 0.60), ("cnsm_scales", "gestures", 0.88), ("paganini_onsets", "gestures", 0.35)],
)
def test_scores_on_real_violinists(data, model, least, real_data, tmp_path):
    run(
        "finetune",
        real_data / data / "manifest.csv",
        f"model={model}",
        "split.folds=all",
        "refit=false",
        f"hydra.run.dir={tmp_path}",
    )
    found = results(tmp_path)
    assert found["split"]["by"] == {"cnsm_scales": "instrument", "paganini_onsets": "piece"}[data]
    assert found["recording"]["macro_f1"] >= least
