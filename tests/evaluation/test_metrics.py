import numpy as np
import pytest

from violinid.core.confusion import confusion, summary
from violinid.evaluation import metrics


def test_metrics_agree_with_scikit_learn():
    from sklearn.metrics import f1_score

    truth, guess = np.random.default_rng(0).integers(4, size=(2, 60))
    assert summary(confusion(truth, guess, 4))["macro_f1"] == pytest.approx(f1_score(truth, guess, average="macro"))


def test_intervals_resample_groups():
    truth, wrong_groups = np.zeros(1000, int), np.repeat([0, 0, 0, 1, 1], 200)
    by_group = metrics.intervals(truth, wrong_groups, np.arange(1000) // 200, 2)["accuracy"]
    by_clip = metrics.intervals(truth, wrong_groups, np.arange(1000), 2)["accuracy"]
    assert np.ptp(by_group) > 0.5 > 0.1 > np.ptp(by_clip)
