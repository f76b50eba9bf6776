"""When `known` is false, and when a match is called weak."""

from dataclasses import replace

import numpy as np
import pytest

import violinid
from violinid.inference.answers import WEAK_MATCH
from violinid.inference.calibration import Calibration, HeldOut
from violinid.methods.discriminant import Angular, Gaussian


def thresholds(known, strangers, across_sessions):
    truth = np.arange(len(known)) % 2
    fitted = Calibration.fit([HeldOut(truth, np.eye(2)[truth], np.eye(2)[truth], known, strangers)], across_sessions)
    return fitted.stranger_below, fitted.doubtful_below


def test_only_held_out_sessions_allow_the_strict_threshold():
    known, strangers = np.linspace(0.5, 0.7, 101), np.linspace(0.1, 0.3, 101)
    assert thresholds(known, strangers, False) == pytest.approx((0.11, 0.4))
    assert thresholds(known, strangers, True) == pytest.approx((0.4, 0.52))


@pytest.mark.parametrize("across_sessions", [False, True])
def test_nine_tenths_of_known_takes_pass_even_where_strangers_score_higher(across_sessions):
    known = np.linspace(0.1, 0.3, 101)
    assert thresholds(known, known + 0.2, across_sessions)[0] == pytest.approx(0.12)


def test_two_performers_still_get_thresholds():
    assert thresholds(np.full(10, 0.6), np.empty(0), False) == pytest.approx((0.2, 0.4))


@pytest.mark.parametrize("kind", [Angular, Gaussian])
def test_a_player_who_is_left_out_scores_like_one_who_was_never_learned(kind):
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(0, 1, (6, 40)), np.repeat(np.arange(6), 200)
    vectors = (centres[labels] + rng.normal(0, 1, (len(labels), 40))).astype(np.float32)
    new_takes = centres[5] + rng.normal(0, 0.3, (20, 40))
    everyone, others = (vectors, labels), (vectors[labels < 5], labels[labels < 5])
    learned, never = kind.fit(everyone, everyone, 6, True), kind.fit(others, others, 5, True)
    assert (learned.scores(new_takes).argmax(1) == 5).all()
    left_out = learned.without_class(5)
    assert (left_out.scores(new_takes).argmax(1) < 5).all()
    assert left_out.likeness(new_takes).max(1).mean() == pytest.approx(never.likeness(new_takes).max(1).mean(), abs=0.2)
    assert left_out.likeness(new_takes).max(1).mean() < learned.likeness(new_takes).max(1).mean() - 0.4


def test_a_stranger_is_turned_away_or_called_weak(fusion_run, players):
    model = violinid.load(fusion_run)
    for answer in model.identify_many(sorted((players / "stranger").iterdir())):
        assert answer.known is False or WEAK_MATCH in answer.remarks


@pytest.mark.parametrize(
    ("margins", "known", "weak"), [((-2, -1), True, False), ((-1, 1), True, True), ((1, 2), False, False)]
)
def test_the_verdict_follows_the_thresholds(margins, known, weak, fusion_run, players):
    model, take = violinid.load(fusion_run), players / "unseen/bo.flac"
    stranger, doubtful = model.identify(take).likeness + 0.01 * np.array(margins)
    answer = replace(model, calibration=Calibration(1.0, float(stranger), None, float(doubtful))).identify(take)
    assert (answer.known, WEAK_MATCH in answer.remarks) == (known, weak)
