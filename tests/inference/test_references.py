"""References and grounds, on synthetic pitch curves in which the music moves the vibrato more than the player does."""

import json
import shutil

import numpy as np
import pytest
from helpers import QUICK_NETWORK, json_lines, results, run

import violinid
from violinid.analysis.pitch import hz
from violinid.inference import calibration
from violinid.inference.answers import NO_MATCH

RATES = {"ann": 5, "bo": 6, "cy": 7, "di": 5, "ed": 6, "flo": 7, "gus": 6}  # Hz.
KNOWN, OTHERS = list(RATES)[:3], list(RATES)[3:]
PIECE_RATES = (5, 7, 6, 5, 7)  # Everyone plays three notes in five with these.


def write(folder, player, piece, take=0, notes=40):
    music, rng = np.random.default_rng(piece), np.random.default_rng([list(RATES).index(player), piece, take])
    frames = rng.integers(55, 70, 40)[:notes]
    rates = np.where(np.arange(40) % 5 < 3, PIECE_RATES[piece], RATES[player]) + rng.normal(0, 0.08, 40)
    rates = np.repeat(rates[:notes], frames)
    pitches = 56 + (music.integers(2, 9, 40).cumsum() % 29 + rng.normal(0, 0.05, 40))[:notes]
    midi = np.repeat(pitches, frames) + 0.25 * np.sin(2 * np.pi * rates.cumsum() / 100)
    path = folder / player / f"{piece}-{take}.f0.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack([np.arange(len(midi)) / 100, hz(midi)]), "%.3f", ",")
    return path


def manifest(folder, name, takes):
    rows = [f"{write(folder, *take)},{take[0]},{take[1]}" for take in takes]
    (folder / name).write_text("\n".join(["pitch,performer,quarter", *rows]))
    return folder / name


def train(data, out, *settings):
    run(
        "finetune",
        data,
        "model=gestures",
        "model.views.notes_by_pitch=0",
        "model.views.timing=0",
        *settings,
        f"hydra.run.dir={out}",
    )
    return out


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("references")
    manifest(folder / "known", "takes.csv", [(player, piece) for player in KNOWN for piece in range(4)])
    for player in OTHERS:
        for piece in range(5):
            write(folder / "others", player, piece)
    return folder


@pytest.fixture(scope="module")
def plain(home):
    return train(home / "known/takes.csv", home / "plain", "split.by=quarter")


@pytest.fixture(scope="module")
def referenced(home):
    return train(home / "known/takes.csv", home / "referenced", "split.by=quarter", f"data.references={home}/others")


@pytest.fixture(scope="module")
def one_piece(home):
    takes = [(player, 0, take) for player in KNOWN for take in range(5)]
    return train(manifest(home / "one", "takes.csv", takes), home / "one_piece", "split.by=recording", "split.folds=2")


def test_references_take_the_music_out(plain, referenced):
    without, given = results(plain), results(referenced)
    assert given["recording"]["accuracy"] >= 0.8 > 0.6 > without["recording"]["accuracy"]
    assert without["references"] == {"count": 0, "test_side": False, "served": 0}
    assert given["references"] == {"count": 20, "test_side": False, "served": 1}
    assert (without["new_music_tested"], without["split"]["folds"]) == (True, 4)


def test_copies_of_the_test_side_count_as_the_test_side(home, tmp_path):
    copies = shutil.copytree(home / "known", tmp_path / "copies")
    found = results(train(home / "known/takes.csv", tmp_path / "run", "split.by=quarter", f"data.references={copies}"))
    assert found["references"] == {"count": 12, "test_side": True, "served": 1}
    assert any("test side served" in remark for remark in found["remarks"])


def test_a_model_keeps_its_references_and_takes_more(home, referenced, plain, tmp_path):
    takes = [write(tmp_path, player, 4) for player in KNOWN]
    for arguments in ([referenced], [plain, "--references", home / "others"]):
        answers = json_lines(run("identify", *arguments[:1], *takes, "--json", *arguments[1:]))
        assert [(each["performer"], each["familiar"]) for each in answers] == [(name, True) for name in KNOWN]
        assert answers[0]["seconds_used"] == pytest.approx(25, abs=2)


def test_a_take_is_never_its_own_reference(plain, tmp_path):
    model, take = violinid.load(plain), write(tmp_path, "ann", 4)
    answer = model.identify(take, references=tmp_path)
    assert answer.probabilities == pytest.approx(model.identify(take).probabilities)
    assert NO_MATCH in answer.remarks


def test_two_takes_never_share_a_reference(home, plain, tmp_path):
    """Less the same references, two players would have those references' habits in common."""
    model, first, second = violinid.load(plain), write(tmp_path, "bo", 4), write(tmp_path, "cy", 4)
    lone = model.verify(first, second, references=home / "others/di/4-0.f0.csv")
    assert lone.similarity == pytest.approx(model.verify(first, second).similarity, abs=1e-5)
    assert lone.same is not True
    judge = model.with_references([home / f"others/{name}/4-0.f0.csv" for name in ("di", "flo")])
    different, shared = judge.verify(first, second), judge.embed(first) @ judge.embed(second)
    assert different.similarity < 0.05 < 0.15 < shared
    assert different.same is not True
    assert judge.verify(second, second).similarity == pytest.approx(1, abs=1e-3)


def test_a_model_of_one_piece_has_no_grounds_in_another(one_piece, tmp_path):
    model = violinid.load(one_piece)
    assert results(one_piece)["new_music_tested"] is False
    same_music, new_music = (model.identify(write(tmp_path, "ann", piece, 9)) for piece in (0, 1))
    assert (same_music.performer, same_music.familiar, same_music.known) == ("ann", True, True)
    assert same_music.ranking[0][1] > 0.7
    assert (new_music.familiar, new_music.known, new_music.remarks) == (False, None, [calibration.NEW_MUSIC])
    assert new_music.ranking[0][1] < 0.36
    pair = write(tmp_path, "ann", 1), write(tmp_path, "cy", 1)
    verdict = json.loads(run("verify", one_piece, *pair, "--json").out)
    assert (verdict["same"], verdict["probability"]) == (None, None)
    assert "No test of new music" in run("check", one_piece.parent / "one/takes.csv").out


def test_a_short_take_is_less_sure(one_piece, tmp_path):
    model = violinid.load(one_piece)
    whole, short = (model.identify(write(tmp_path, "ann", 0, 9, notes)) for notes in (40, 9))
    assert short.ranking[0][1] < whole.ranking[0][1] - 0.15
    assert short.seconds_used < whole.seconds_used / 3


def test_music_that_only_one_player_plays_is_no_grounds(tmp_path):
    takes = [(player, piece, take) for piece, player in enumerate(KNOWN) for take in range(3)]
    folder = train(manifest(tmp_path, "takes.csv", takes), tmp_path / "run", "split.by=recording", "split.folds=1")
    assert results(folder)["recording"]["accuracy"] == 1
    answer = violinid.load(folder).identify(write(tmp_path, "bo", 0))
    assert (answer.familiar, answer.remarks) == (False, [calibration.ONE_PLAYER])
    assert answer.ranking[0][1] < 0.36


def test_a_network_has_no_grounds_in_new_music_either(players, tmp_path):
    rows = [f"{players}/{name}/{piece}.flac,{name}" for name in KNOWN for piece in range(4)]
    (tmp_path / "takes.csv").write_text("\n".join(["path,performer", *rows]))
    settings = ["model=musicnn", "pretrained=none", *QUICK_NETWORK, "split.folds=1", "refit=false", "seed=1"]
    run("finetune", tmp_path / "takes.csv", *settings, f"hydra.run.dir={tmp_path}/run")
    model = violinid.load(tmp_path / "run")
    answer = model.identify(players / "unseen/ann.flac")
    assert (answer.familiar, answer.ranking[0][1]) == (False, pytest.approx(1 / 3, abs=0.02))
    with pytest.raises(violinid.ViolinidError, match="cannot use references"):
        model.identify(players / "unseen/ann.flac", references=players / "stranger")


def test_a_pitch_curve_is_no_sound_that_a_model_of_audio_was_tested_on(fusion_run, tmp_path):
    assert violinid.load(fusion_run).identify(write(tmp_path, "ann", 0)).familiar is False


@pytest.mark.parametrize(
    ("content", "message"),
    [("pitch\nnowhere.f0.csv", "does not exist"), ("who\nann", "no 'path'"), ("pitch\nflo/4-0.f0.csv", "No reference")],
)
def test_unusable_references_are_refused(content, message, home, tmp_path):
    write(tmp_path, "flo", 4)
    (tmp_path / "list.csv").write_text(content)
    given = f"data.references={tmp_path}/list.csv"
    assert message in run("finetune", home / "known/takes.csv", "model=gestures", given, status=1).err
