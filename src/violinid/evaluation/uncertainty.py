"""How far a score, or the difference between two runs' scores, might move with other test takes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from violinid.core.confusion import summary

Z = 1.96
RESAMPLES = 1000
FEWEST_CLUSTERS = 5


class Answer(NamedTuple):
    """One decision of a run on a test take."""

    fold: str
    predicted: str  # Empty for no answer.


Answers = Mapping[tuple[str, str], Sequence[Answer]]  # By recording and true label.


class Paired(NamedTuple):
    """One method's score less another's on the same takes, with its 95% interval."""

    difference: float
    low: float
    high: float


def widened(interval: Sequence[float], score: float, count: int) -> list[float]:
    """The interval, and at least Wilson's for a share of ``count`` decisions.

    Resampling finds no doubt in a perfect score, however few the takes.
    """
    centre = (count * score + Z**2 / 2) / (count + Z**2)
    reach = Z * np.sqrt(count * score * (1 - score) + Z**2 / 4) / (count + Z**2)
    return np.clip([min(interval[0], centre - reach), max(interval[1], centre + reach)], 0, 1).round(12).tolist()


def _scores(run: Answers, name: str, weights: Mapping[tuple[str, str], np.ndarray]) -> np.ndarray:
    """The score for each column of the takes' weights."""
    pairs = [(key, key[1], answer.predicted) for key, own in run.items() for answer in own]
    labels, codes = np.unique([pair[1:] for pair in pairs], return_inverse=True)
    cells, size = codes.reshape(-1, 2) @ np.array([len(labels), 1]), len(labels)
    columns = np.transpose([weights[key] for key, _, _ in pairs])
    matrices = (np.bincount(cells, column, size**2).reshape(size, size) for column in columns)
    return np.array([summary(matrix)[name] if matrix.any() else np.nan for matrix in matrices])


def score_of(run: Answers, name: str) -> float:
    """The ``accuracy`` or ``macro_f1`` of a run's answers."""
    return float(_scores(run, name, dict.fromkeys(run, np.ones(1)))[0])


def paired_difference(own: Sequence[Answers], other: Sequence[Answers], name: str) -> Paired | None:
    """Between the mean scores of two methods' runs, of those that tested the same takes; None if none did.

    Both are scored on each resample. A performer's takes in one fold are drawn together, as they are not independent.
    """
    pairs = [(one, two) for one in own for two in other if one.keys() == two.keys()]
    if not pairs:
        return None
    clusters: dict[tuple[str, str], object] = {key: (run[key][0].fold, key[1]) for run, _ in pairs for key in run}
    if len(set(clusters.values())) < FEWEST_CLUSTERS:
        clusters = {key: key for key in clusters}
    numbers = {cluster: number for number, cluster in enumerate(dict.fromkeys(clusters.values()))}
    draws = np.random.default_rng(0).multinomial(len(numbers), np.full(len(numbers), 1 / len(numbers)), RESAMPLES)
    weights = {key: np.r_[1, draws[:, numbers[cluster]]] for key, cluster in clusters.items()}  # As tested comes first.
    scores = {id(run): _scores(run, name, weights) for run in [*own, *other] if run.keys() <= weights.keys()}
    difference, *resampled = np.mean([scores[id(one)] - scores[id(two)] for one, two in pairs], axis=0)
    low, high = np.nanpercentile(resampled, [2.5, 97.5])

    # Few takes make resampling too sure. Agresti and Min's interval for paired shares is the least that is shown.
    def right(run: Answers) -> np.ndarray:
        return np.array([sum(answer.predicted == key[1] for answer in run[key]) for key in sorted(run)])

    count = np.mean([sum(map(len, one.values())) for one, _ in pairs])
    gained, disputed = np.mean(
        [[each.sum(), np.abs(each).sum()] for each in (right(a) - right(b) for a, b in pairs)], 0
    )
    centre, reach = difference * count / (count + 2), Z * np.sqrt(disputed + 1 - gained**2 / (count + 2)) / (count + 2)
    return Paired(float(difference), float(max(min(low, centre - reach), -1)), float(min(max(high, centre + reach), 1)))
