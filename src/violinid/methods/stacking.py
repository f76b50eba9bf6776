"""How much each view counts, from how it did on takes that it was not fitted on."""

from collections.abc import Mapping

import numpy as np

from violinid.methods.temperature import best_temperature

FREEDOM = 0.7  # The prior's deviation in log weight: a few takes move a weight little, and a hundred can mute a view.


def view_factors(scores: Mapping[str, np.ndarray], truth: np.ndarray) -> dict[str, float]:
    """For each view's (takes, classes) scores, the factor under which their sum has the least cross-entropy."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    views = np.array(list(scores.values()), float)
    views /= best_temperature(views.sum(0), truth)
    doubt = 1 / (len(truth) + 2)
    targets = np.eye(views.shape[2])[truth] * (1 - doubt) + doubt / views.shape[2]

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weighted = np.exp(logs)[:, None, None] * views
        log_probabilities, spread = log_softmax(weighted.sum(0), axis=1), logs - logs.mean()
        grad_logs = (weighted * (np.exp(log_probabilities) - targets)).sum((1, 2)) + spread / FREEDOM**2
        return -(targets * log_probabilities).sum() + 0.5 * (spread**2).sum() / FREEDOM**2, grad_logs

    logs = minimize(loss, np.zeros(len(views)), jac=True, bounds=[(-6, 6)] * len(views)).x
    return dict(zip(scores, np.exp(logs - logs.mean()).tolist(), strict=True))
