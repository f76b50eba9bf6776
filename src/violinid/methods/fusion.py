"""Several views, each with its own classifier, and the weighted mean of their scores."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from violinid.core.errors import ViolinidError
from violinid.core.parallel import threaded
from violinid.features.cache import FeatureCache
from violinid.features.extractor import Extractor
from violinid.features.overview import Kept, playing_seconds
from violinid.methods.base import (
    WINDOW_SECONDS,
    Examples,
    Identifier,
    Method,
    TakeFeatures,
    Windows,
    channel_copy,
    unit,
    window_spans,
)
from violinid.methods.discriminant import Angular, Gaussian
from violinid.methods.views.base import View
from violinid.methods.views.by_pitch import NotesByPitch, SpectraByPitch
from violinid.methods.views.embedding import Embedding
from violinid.methods.views.notes import Notes
from violinid.methods.views.rubato import Rubato
from violinid.methods.views.spectra import Spectra

VIEWS: dict[str, type[View]] = {
    view.name: view for view in (Spectra, SpectraByPitch, Notes, NotesByPitch, Rubato, Embedding)
}
MOST_WINDOWS = 8_000  # Beyond this, windows grow longer, so that memory does not grow with the data.
WINDOWS_AN_EXAMPLE = 12
MOST_STRANGERS = 16  # Each costs a regression.


def _extractors(views: Sequence[View]) -> list[Extractor]:
    return [extractor for view in views for extractor in view.extractors]


def _stats(view: View, extracted: TakeFeatures, spans: np.ndarray, width: int) -> np.ndarray:
    """A take with no audio, or no playing, counts 0 in the views that need it."""
    if len(spans) and ("kept" in extracted.features or view.timing_only):
        return view.stats(extracted, spans)
    return np.zeros((len(spans), width), np.float32)


def _training_stats(view: View, seconds: float, extracted: TakeFeatures) -> np.ndarray:
    return view.stats(extracted, window_spans(extracted.features, seconds))


def _examples(
    view: View, takes: Sequence[np.ndarray], labels: np.ndarray, windows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The vectors and labels of stretches of about ``windows`` windows."""
    parts = [
        [take.sum(0)]
        if view.whole_takes
        else [part.sum(0) for part in np.array_split(take, max(round(len(take) / windows), 1))]
        for take in takes
    ]
    stats, labels = np.concatenate(parts), np.repeat(labels, [len(each) for each in parts])
    return view.vectors(stats)[stats[:, 0] > 0], labels[stats[:, 0] > 0]


@dataclass(frozen=True)
class Expert:
    view: View
    weight: float
    width: int
    classifier: Angular | Gaussian


class FusedIdentifier(Identifier):
    kind = "views"
    reads_onsets = True

    def __init__(self, classes: list[str], experts: list[Expert], copies: int) -> None:
        self.classes, self.experts, self.copies = classes, experts, copies
        self.pieces = [piece for each in experts for piece in each.view.pieces]

    @property
    def extractors(self) -> list[Extractor]:
        return _extractors([expert.view for expert in self.experts])

    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]:
        def windows(each: TakeFeatures) -> Windows:
            spans = window_spans(each.features)
            return Windows(
                spans, np.hstack([_stats(expert.view, each, spans, expert.width) for expert in self.experts])
            )

        return list(threaded(windows, extracted))

    def _parts(self, stats: np.ndarray) -> list[tuple[Expert, np.ndarray]]:
        edges = np.cumsum([expert.width for expert in self.experts])[:-1]
        return list(zip(self.experts, np.split(stats, edges, axis=1), strict=True))

    def _mean(self, stats: np.ndarray, judge: Callable[[Angular | Gaussian, np.ndarray], np.ndarray]) -> np.ndarray:
        """Over the views that heard something."""
        weights = [expert.weight * (part[:, :1] > 0) for expert, part in self._parts(stats)]
        judged = [judge(expert.classifier, expert.view.vectors(part)) for expert, part in self._parts(stats)]
        return np.sum(np.multiply(weights, judged), axis=0) / np.sum(weights, axis=0).clip(min=1e-9)

    def scores(self, stats: np.ndarray) -> np.ndarray:
        return self._mean(stats, lambda classifier, vectors: classifier.scores(vectors))

    def likeness(self, stats: np.ndarray) -> np.ndarray:
        """A stranger may win clearly among unlike players, or resemble several alike. A known player does both."""
        nearest = self._mean(stats, lambda classifier, vectors: classifier.likeness(vectors)).max(1)
        return np.sqrt(nearest.clip(min=0) * self.scores(stats).max(1).clip(min=0))

    def likeness_as_strangers(self, stats: np.ndarray, truth: np.ndarray) -> np.ndarray:
        if len(self.classes) < 3:  # With one of two left out, there is nobody to tell the other from.
            return np.empty(0)

        def without(player: int) -> np.ndarray:
            experts = [replace(each, classifier=each.classifier.without_class(player)) for each in self.experts]
            return FusedIdentifier(self.classes, experts, self.copies).likeness(stats[truth == player])

        return np.concatenate(list(threaded(without, np.unique(truth)[:MOST_STRANGERS])))

    def embeddings(self, stats: np.ndarray) -> np.ndarray:
        parts = self._parts(stats)
        parts = [(expert, part) for expert, part in parts if not expert.view.timing_only] or parts
        return unit(
            np.hstack(
                [
                    np.sqrt(each.weight) * (part[:, :1] > 0) * each.classifier.embed(each.view.vectors(part))
                    for each, part in parts
                ]
            )
        )

    def has_evidence(self, stats: np.ndarray) -> np.ndarray:
        return np.any([part[:, 0] > 0 for _, part in self._parts(stats)], axis=0)

    def used_timing(self, stats: np.ndarray) -> bool:
        return any(expert.view.timing_only and part[:, 0].any() for expert, part in self._parts(stats))

    def alternatives(self, stats: np.ndarray) -> dict[str, np.ndarray]:
        return {
            each.view.name: each.classifier.scores(each.view.vectors(part))
            for each, part in self._parts(stats)
            if len(self.experts) > 1
        }

    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        takes = [self._parts(windows.stats) for windows in self.summarise(extracted)]
        experts = []
        for number, expert in enumerate(self.experts):
            labels = np.full(len(takes), len(self.classes))
            own = [take[number][1] for take in takes]
            windows, examples = (_examples(expert.view, own, labels, length)[0] for length in (1, WINDOWS_AN_EXAMPLE))
            experts.append(replace(expert, classifier=expert.classifier.with_class(windows, examples)))
        return type(self)([*self.classes, name], experts, self.copies)

    def state(self) -> dict[str, Any]:
        experts = {
            each.view.name: {
                "view": each.view.state(),
                "weight": each.weight,
                "width": each.width,
                "classifier": asdict(each.classifier),
            }
            for each in self.experts
        }
        return {"classes": self.classes, "experts": experts, "copies": self.copies}

    @classmethod
    def from_state(cls, state: dict[str, Any], device: torch.device) -> Self:
        experts = [
            Expert(
                VIEWS[name].from_state(each["view"], device),
                each["weight"],
                each["width"],
                VIEWS[name].discriminant(**each["classifier"]),
            )
            for name, each in state["experts"].items()
        ]
        return cls(state["classes"], experts, state["copies"])


class Fusion(Method):
    needs_audio = False

    def __init__(self, views: list[tuple[View, float]], copies: int, cache: FeatureCache, seed: int) -> None:
        """``copies`` is how many times each training take is also heard through a random room, EQ, noise and codec."""
        self.views, self.copies, self.cache, self.seed = views, copies, cache, seed

    @property
    def extractors(self) -> list[Extractor]:
        return _extractors([view for view, _ in self.views])

    def prepare(self, extracted: Sequence[TakeFeatures]) -> None:
        self.views = [(view.prepare(extracted), weight) for view, weight in self.views]
        self.uses_test_onsets = any(view.pieces for view, _ in self.views)

    def _copied(self, train: Examples) -> Examples:
        audible = [number for number, each in enumerate(train.extracted) if each.take.path]
        takes = [
            channel_copy(train.extracted[number], copy, self.seed) for copy in range(self.copies) for number in audible
        ]
        features = self.cache.get(
            takes, [Kept(), *_extractors([view for view, _ in self.views if not view.whole_takes])]
        )
        return Examples(
            [TakeFeatures(take, features[take]) for take in takes], np.tile(train.labels[audible], self.copies)
        )

    def fit(self, name: str, classes: list[str], train: Examples, valid: Examples | None) -> Identifier:
        with_copies = train + self._copied(train)
        seconds = max(
            WINDOW_SECONDS, sum(playing_seconds(each.features) for each in with_copies.extracted) / MOST_WINDOWS
        )
        experts = []
        for untrained, weight in self.views:
            data = train if untrained.whole_takes else with_copies
            view = untrained.learn(data.extracted, np.random.default_rng(self.seed))
            if view is None:
                continue
            usable = [number for number, each in enumerate(data.extracted) if each.take.path or view.timing_only]
            takes = list(
                threaded(partial(_training_stats, view, seconds), (data.extracted[number] for number in usable))
            )
            windows, examples = (
                _examples(view, takes, data.labels[usable], length) for length in (1, WINDOWS_AN_EXAMPLE)
            )
            if len(set(windows[1])) > 1:
                classifier = view.discriminant.fit(windows, examples, len(classes), view.standardise)
                experts.append(Expert(view, weight, takes[0].shape[1], classifier))
        if not experts:
            raise ViolinidError(
                "There is nothing to learn from. Give audio with notes in it, or onsets with a 'piece' column."
            )
        return FusedIdentifier(classes, experts, self.copies)
