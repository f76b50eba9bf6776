import numpy as np
import pytest

from violinid.methods.base import compact, unit
from violinid.methods.stacking import view_factors


def views(takes):
    rng = np.random.default_rng(0)
    truth = np.arange(takes) % 20
    noise = {name: rng.normal(0, 1, (takes, 20)) for name in "abcd"}
    return noise | {"strong": 4 * np.eye(20)[truth] + rng.normal(0, 1, (takes, 20))}, truth


def test_weak_views_do_not_drag_down_a_strong_one():
    scores, truth = views(200)
    factors = view_factors(scores, truth)
    equal, weighted = sum(scores.values()), sum(factors[name] * own for name, own in scores.items())
    alone = np.mean(scores["strong"].argmax(1) == truth)
    assert np.mean(equal.argmax(1) == truth) < alone - 0.3
    assert np.mean(weighted.argmax(1) == truth) > alone - 0.04


def test_a_few_takes_move_the_weights_less_than_many():
    assert view_factors(*views(3))["strong"] < view_factors(*views(200))["strong"] / 2


def test_long_embeddings_keep_their_cosines_in_512_values():
    rng = np.random.default_rng(0)
    vectors = unit(rng.normal(0, 1, (6, 9000)) + np.linspace(0, 2, 6)[:, None])
    short = compact(vectors)
    assert short.shape == (6, 512)
    assert short @ short.T == pytest.approx(vectors @ vectors.T, abs=0.13)
