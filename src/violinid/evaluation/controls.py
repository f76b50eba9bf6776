"""What the same split gives to a classifier that knows nothing of the playing. A method must beat these."""

import warnings
from collections.abc import Callable

import numpy as np

from violinid.analysis.timing import played_onsets
from violinid.core.confusion import confusion, summary
from violinid.core.protocols import Features
from violinid.evaluation.cross_validation import CrossValidation


def _notes_played(features: Features) -> np.ndarray:
    counts = features["pitch_counts"].sum(0)
    return np.sqrt(counts / max(counts.sum(), 1))


CONTROLS: dict[str, Callable[[Features], np.ndarray]] = {
    "duration_and_level": lambda features: np.array([np.log(features["seconds"].sum()), features["raw_level"].mean()]),
    "noise_floor": lambda features: features["noise_floor"].mean(0),
    "notes_played": _notes_played,
}


def _score(cv: CrossValidation, values: np.ndarray) -> dict[str, float]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    matrix = np.zeros((len(cv.classes),) * 2, int)
    for fold in cv.split.folds:
        train, units = np.r_[fold.train, fold.valid], cv.units(fold.test)
        classifier = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=200))
        with warnings.catch_warnings(action="ignore"):  # Of slow convergence, and of few takes a class.
            classifier.fit(values[train], cv.labels[train])
        guess = classifier.predict([values[unit].mean(0) for unit in units])
        matrix += confusion(cv.labels[[unit[0] for unit in units]], guess, len(cv.classes))
    return summary(matrix)


def control_scores(cv: CrossValidation) -> dict[str, dict[str, float] | None]:
    """None for a control that needs audio where there is none."""
    chance = 1 / len(cv.classes)
    scores: dict[str, dict[str, float] | None] = {
        "chance": {"accuracy": chance, "macro_f1": chance},
        **dict.fromkeys(CONTROLS),
    }
    if all(each.take.path for each in cv.extracted):
        return scores | {
            name: _score(cv, np.array([measure(each.features) for each in cv.extracted]))
            for name, measure in CONTROLS.items()
        }
    if all(each.take.has_pitch for each in cv.extracted):
        scores["notes_played"] = _score(cv, np.array([_notes_played(each.features) for each in cv.extracted]))
    lengths = [
        features["seconds"].sum() if take.has_pitch else np.ptp(played_onsets(take, features))
        for take, features in cv.extracted
    ]
    return scores | {"duration_and_level": _score(cv, np.log1p(lengths)[:, None])}
