"""What the same split gives to a classifier that does not hear the playing. A method must beat these."""

import warnings
from collections.abc import Callable

import numpy as np

from violinid.data.cache import Features
from violinid.evaluation.cross_validation import Study
from violinid.evaluation.metrics import confusion, summary
from violinid.notes.timing import played_onsets


def _notes_played(features: Features) -> np.ndarray:
    counts = features["pitch_counts"].sum(0)
    return np.sqrt(counts / max(counts.sum(), 1))


CONTROLS: dict[str, Callable[[Features], np.ndarray]] = {
    "duration_and_level": lambda features: np.array([np.log(features["seconds"].sum()), features["raw_level"].mean()]),
    "noise_floor": lambda features: features["noise_floor"].mean(0),
    "notes_played": _notes_played,
}


def _score(study: Study, values: np.ndarray) -> dict[str, float]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    matrix = np.zeros((len(study.classes),) * 2, int)
    for fold in study.split.folds:
        train, units = np.r_[fold.train, fold.valid], study.units(fold.test)
        classifier = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=200))
        with warnings.catch_warnings(action="ignore"):  # Of slow convergence, and of few takes a class.
            classifier.fit(values[train], study.labels[train])
        guess = classifier.predict([values[unit].mean(0) for unit in units])
        matrix += confusion(study.labels[[unit[0] for unit in units]], guess, len(study.classes))
    return summary(matrix)


def control_scores(study: Study) -> dict[str, dict[str, float] | None]:
    """None for a control that needs audio where there is none."""
    chance = 1 / len(study.classes)
    scores: dict[str, dict[str, float] | None] = {
        "chance": {"accuracy": chance, "macro_f1": chance},
        **dict.fromkeys(CONTROLS),
    }
    if all(each.take.path for each in study.heard):
        return scores | {
            name: _score(study, np.array([measure(each.features) for each in study.heard]))
            for name, measure in CONTROLS.items()
        }
    lengths = [
        features["seconds"].sum() if take.path else np.ptp(played_onsets(take, features))
        for take, features in study.heard
    ]
    return scores | {"duration_and_level": _score(study, np.log1p(lengths)[:, None])}
