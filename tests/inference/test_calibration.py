import numpy as np
import pytest

from violinid.evaluation import metrics
from violinid.inference.calibration import Calibration, HeldOut


def test_calibration_recovers_the_true_temperature():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (3000, 4))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    calibration = Calibration.fit([HeldOut(truth, 5 * logits, logits, None)], across_sessions=False)
    assert calibration.temperature == pytest.approx(5, rel=0.1)
    assert metrics.calibration_error(calibration.probabilities(5 * logits), truth) < 0.04
