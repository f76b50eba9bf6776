"""How sure a classifier may be."""

import numpy as np
import torch


def best_temperature(scores: np.ndarray, truth: np.ndarray) -> float:
    """The one with the least cross-entropy. Platt's softened targets keep a few lucky takes from meaning certainty."""
    doubt = 1 / (len(truth) + 2)
    candidates = (scores.std(1).mean() + 1e-9) * np.geomspace(0.02, 50, 200)
    logits, targets = torch.from_numpy(scores).double(), torch.from_numpy(truth)
    losses = [
        float(torch.nn.functional.cross_entropy(logits / each, targets, label_smoothing=doubt)) for each in candidates
    ]
    return float(candidates[np.argmin(losses)])
