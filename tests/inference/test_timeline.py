"""Who plays when, and choosing among some of the performers."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
from helpers import json_lines, run

import violinid
from violinid.analysis.annotations import read_annotation
from violinid.inference.timeline import Passage, passages

TURN = 4.5


@pytest.fixture(scope="module")
def lesson(players, tmp_path_factory):
    """Turns of ann, bo and ann with no pause between them, then three seconds of hiss, then cy."""
    (ann, rate), (bo, _), (cy, _) = (soundfile.read(players / f"unseen/{name}.flac") for name in ("ann", "bo", "cy"))
    turns = [each[rate // 4 :][: int(TURN * rate)] / each.std() / 20 for each in (ann, bo, ann, cy, cy)]
    hiss = np.random.default_rng(0).normal(0, 0.03, 3 * rate)
    path = tmp_path_factory.mktemp("lesson") / "lesson.flac"
    soundfile.write(path, np.concatenate([*turns[:2], turns[2], turns[1], hiss, *turns[3:]]), rate)
    return path


def test_turns_are_found_without_pauses_and_a_pause_is_nobodys(lesson, fusion_run, tmp_path):
    (answer,) = json_lines(run("identify", fusion_run, lesson, "--json", "--labels", tmp_path))
    timeline = answer["timeline"]
    assert [each["performer"] for each in timeline] == ["ann", "bo", "ann", "bo", "cy"]
    expected = np.array([[0, 1], [1, 2], [2, 3], [3, 4], [4, 6]]) * TURN + np.array([[0]] * 4 + [[3]])
    np.testing.assert_allclose([(each["start"], each["end"]) for each in timeline], expected, atol=0.8)
    assert all(1 / 3 < each["probability"] <= 1 for each in timeline)
    np.testing.assert_allclose(read_annotation(tmp_path / "lesson.turns.txt"), expected, atol=0.8)
    assert (tmp_path / "lesson.turns.txt").read_text().splitlines()[1].split("\t")[2].startswith("bo ")

    (tmp_path / "lesson.turns.txt").write_text("my corrections")
    run("identify", fusion_run, lesson, "--labels", tmp_path)
    assert (tmp_path / "lesson.turns.txt").read_text() == "my corrections"
    assert violinid.load(fusion_run).identify(lesson).probabilities == pytest.approx(answer["probabilities"])


def test_a_strangers_turn_is_unknown(lesson, fusion_run, monkeypatch):
    model = violinid.load(fusion_run)
    answer = type(model)._answer

    def bo_is_a_stranger(self, *stats):
        said = answer(self, *stats)
        return replace(said, known=said.performer != "bo")

    monkeypatch.setattr(type(model), "_answer", bo_is_a_stranger)
    assert [each.performer for each in model.identify(lesson, timeline=True).timeline] == [
        "ann",
        None,
        "ann",
        None,
        "cy",
    ]


def test_among_limits_the_candidates_and_names_a_better_match(lesson, fusion_run, players):
    (answer,) = json_lines(run("identify", fusion_run, players / "unseen/cy.flac", "--json", "--among", "ANN", "bo"))
    assert sorted(answer["probabilities"]) == ["ann", "bo"]
    assert sum(answer["probabilities"].values()) == pytest.approx(1)
    assert "cy, who is not among the candidates, is a better match." in answer["remarks"]
    timeline = violinid.load(fusion_run).among(["ann", "bo"]).identify(lesson, timeline=True).timeline
    assert {each.performer for each in timeline} - {None} == {"ann", "bo"}
    assert "does not know 'dee'" in run("identify", fusion_run, lesson, "--among", "ann", "dee", status=1).err
    assert "two performers" in run("identify", fusion_run, lesson, "--among", "ann", status=1).err


def test_a_long_pause_ends_a_passage_and_one_name_joins_two_turns():
    turns = [np.array([[0, 1], [1.5, 3]]), np.array([[3, 4], [6, 7]])]
    assert passages(turns, [("a", 0.5), ("a", 0.9)]) == [
        Passage(0, 4, "a", pytest.approx(0.6)),
        Passage(6, 7, "a", 0.9),
    ]
