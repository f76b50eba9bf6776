"""When a run may say that it tested a new session."""

import numpy as np
import pytest
import soundfile
from helpers import results, run
from scipy.signal import lfilter

import violinid
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.evaluation.claims import rivals


def controls(**scores):
    return {name: {"accuracy": score, "macro_f1": score} for name, score in {"chance": 0.25, **scores}.items()}


def test_a_control_rivals_a_score_only_if_it_is_near_and_no_luck():
    assert rivals(controls(notes_played=0.55, noise_floor=0.25), 100, 0.6) == ["notes_played"]
    assert rivals(controls(notes_played=0.55, noise_floor=0.55), 100, 0.95) == ["noise_floor"]
    assert rivals(controls(notes_played=0.5), 4, 0.5) == []


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """Synthetic takes of one player, filed as two people. Each has a room with a rumble of its own."""
    folder, rng = tmp_path_factory.mktemp("rooms"), np.random.default_rng(0)
    for number in range(12):
        samples = perform(Player(), Piece.compose(6, rng), rng).samples
        for room, rumble in (("quiet", 0), ("own", 3e-4 * (number % 2))):
            noise = lfilter([rumble], [1, -0.99], rng.standard_normal(len(samples)))
            soundfile.write(folder / f"{room}{number}.flac", samples + noise, RATE)
    return folder


@pytest.mark.parametrize(
    ("room", "albums", "doubt"), [("quiet", 12, None), ("own", 12, "noise floor"), ("quiet", 2, "same album")]
)
def test_one_room_or_one_album_is_no_new_session(room, albums, doubt, takes, tmp_path):
    rows = [f"{takes}/{room}{n}.flac,p{n % 2},s{n // 6},a{n % albums}" for n in range(12)]
    (tmp_path / "takes.csv").write_text("\n".join(["path,performer,session,album", *rows]))
    run("finetune", tmp_path / "takes.csv", "model=gestures", f"hydra.run.dir={tmp_path}/run")
    found, checked = results(tmp_path / "run"), run("check", tmp_path / "takes.csv").out
    assert (found["split"]["by"], found["split"]["folds"]) == ("session", 2)
    assert found["new_session_tested"] is violinid.load(tmp_path / "run").about["new_session_tested"] is (not doubt)
    assert ("No test of a new session" in checked) is bool(doubt)
    assert not doubt or (doubt in checked and doubt in " ".join(found["remarks"]))
