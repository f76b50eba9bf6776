"""The thesis's baselines: KNN or an SVM names the player of each vibrato note, and the notes vote."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from violinid.core.errors import ViolinidError, require_choice
from violinid.core.hardware import Compute
from violinid.features.extractor import Extractor
from violinid.features.scattering import Scattering
from violinid.features.vibrato import Vibrato
from violinid.methods.abilities import Enrols
from violinid.methods.base import Context, Examples, Identifier, Method, TakeFeatures, unit
from violinid.methods.windows import Statistics, Windows, summed, window_of, window_spans


@dataclass
class BaselineSettings:
    """The settings under ``model``; conf/model/vibrato_knn.yaml explains them."""

    features: str
    classifier: str
    k: int
    vibrato: dict[str, Any]

    def __post_init__(self) -> None:
        require_choice("model.features", self.features, ("vibrato", "scattering"))
        require_choice("model.classifier", self.classifier, ("knn", "svm"))

    @property
    def extractors(self) -> list[Extractor]:
        """That of the chosen features."""
        return [Scattering(Vibrato(**self.vibrato)) if self.features == "scattering" else Vibrato(**self.vibrato)]


@dataclass
class NoteVoter(Enrols):
    """It stores its training notes and fits on them when opened, since a pickled classifier could run code."""

    classes: list[str]
    settings: BaselineSettings
    notes: np.ndarray
    labels: np.ndarray

    def _standard(self, notes: np.ndarray) -> np.ndarray:
        return (notes - self.notes.mean(0)) / (self.notes.std(0) + 1e-9)

    @cached_property
    def _classifier(self) -> Any:
        from sklearn.neighbors import KNeighborsClassifier
        from sklearn.svm import SVC

        knn = KNeighborsClassifier(min(self.settings.k, len(self.notes)))
        return (knn if self.settings.classifier == "knn" else SVC(class_weight="balanced")).fit(
            self._standard(self.notes), self.labels
        )

    @property
    def extractors(self) -> list[Extractor]:
        return self.settings.extractors

    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]:
        windows = []
        for _, features in extracted:
            notes, spans = self._standard(features[self.settings.features]), window_spans(features)
            votes = np.eye(len(self.classes))[self._classifier.predict(notes) if len(notes) else []]
            window = window_of(features[f"{self.settings.features}_times"], spans)
            windows.append(
                Windows(
                    spans,
                    Statistics(
                        len(spans), votes=summed(votes, window, len(spans)), notes=summed(notes, window, len(spans))
                    ),
                )
            )
        return windows

    def scores(self, stats: Statistics) -> np.ndarray:
        votes = stats["votes"]
        return votes / votes.sum(1, keepdims=True).clip(min=1)

    def embeddings(self, stats: Statistics) -> np.ndarray:
        return unit(stats["notes"])

    def has_evidence(self, stats: Statistics) -> np.ndarray:
        return stats["votes"].sum(1) > 0

    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        notes = np.concatenate([each.features[self.settings.features] for each in extracted])
        labels = np.r_[self.labels, np.full(len(notes), len(self.classes))]
        return replace(self, classes=[*self.classes, name], notes=np.vstack([self.notes, notes]), labels=labels)

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        return cls(state["classes"], BaselineSettings(**state["settings"]), state["notes"], state["labels"])


class Baseline(Method):
    """Gathers the training notes, for a ``NoteVoter``."""

    def __init__(self, settings: BaselineSettings) -> None:
        self.settings = settings

    @classmethod
    def build(cls, context: Context) -> Self:
        return cls(context.own_settings(BaselineSettings))

    @property
    def extractors(self) -> list[Extractor]:
        return self.settings.extractors

    def fit(self, name: str, classes: list[str], train: Examples, valid: Examples | None) -> Identifier:
        notes = [each.features[self.settings.features] for each in train.extracted]
        labels = np.repeat(train.labels, [len(each) for each in notes])
        if len(set(labels)) < 2:
            raise ViolinidError(
                "This baseline needs notes with vibrato from two performers or more. Try model=gestures."
            )
        return NoteVoter(classes, self.settings, np.concatenate(notes), labels)
