"""Several views, each with its own classifier, and the weighted mean of their scores."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import Any, Self

import numpy as np

from violinid.core.errors import ViolinidError, require_choice, unknown_code
from violinid.core.hardware import Compute
from violinid.core.lineage import Lineage
from violinid.core.parallel import threaded
from violinid.features.cache import FeatureCache
from violinid.features.extractor import Extractor
from violinid.features.overview import Kept, playing_seconds
from violinid.methods.abilities import DetectsStrangers, Enrols, HasParts, UsesTiming
from violinid.methods.base import Context, Examples, Identifier, Method, TakeFeatures, channel_copy, unit
from violinid.methods.discriminant import Angular, Gaussian
from violinid.methods.views import VIEWS, View
from violinid.methods.views.embedding import Embedding
from violinid.methods.windows import WINDOW_SECONDS, Statistics, Windows, window_spans

MOST_WINDOWS = 8_000  # Beyond this, windows grow longer, so that memory does not grow with the data.
WINDOWS_AN_EXAMPLE = 12
MOST_STRANGERS = 16  # Each costs a regression.


def _extractors(views: Sequence[View]) -> list[Extractor]:
    return [extractor for view in views for extractor in view.extractors]


def _training_stats(view: View, seconds: float, extracted: TakeFeatures) -> Statistics:
    return view.stats(extracted, window_spans(extracted.features, seconds))


def _examples(
    view: View, takes: Sequence[Statistics], labels: np.ndarray, windows: int
) -> tuple[np.ndarray, np.ndarray]:
    """The vectors and labels of stretches of about ``windows`` windows."""
    parts = [
        take.total()
        if view.whole_takes
        else take.pooled(np.array_split(np.arange(take.rows), max(round(take.rows / windows), 1)))
        for take in takes
    ]
    stats, labels = Statistics.stacked(parts), np.repeat(labels, [part.rows for part in parts])
    return view.vectors(stats)[stats["count"] > 0], labels[stats["count"] > 0]


@dataclass(frozen=True)
class Expert:
    """A view with its classifier."""

    view: View
    weight: float
    classifier: Angular | Gaussian

    def present(self, stats: Statistics) -> np.ndarray:
        """For each row of a fusion's statistics, whether this view had anything to judge by."""
        return stats.part(self.view.name).get("count", np.zeros(stats.rows)) > 0

    def vectors(self, stats: Statistics) -> np.ndarray:
        """(rows, width) from a fusion's statistics."""
        own = stats.part(self.view.name)
        return self.view.vectors(own) if own else np.zeros((stats.rows, len(self.classifier.mean)), np.float32)


class FusedIdentifier(Enrols, DetectsStrangers, UsesTiming, HasParts):
    """Its statistics are those of each view, under the view's name."""

    def __init__(self, classes: list[str], experts: list[Expert], copies: int) -> None:
        self.classes, self.experts, self.copies = classes, experts, copies
        self.pieces = [piece for each in experts for piece in each.view.pieces]

    @property
    def extractors(self) -> list[Extractor]:
        return _extractors([expert.view for expert in self.experts])

    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]:
        def windows(each: TakeFeatures) -> Windows:
            spans = window_spans(each.features)
            # A take with no audio, or no playing, is left out of the views that need it.
            views = [expert.view for expert in self.experts if expert.view.serves(each)]
            parts = {view.name: view.stats(each, spans) for view in views if len(spans)}
            return Windows(spans, Statistics.of_parts(len(spans), parts))

        return list(threaded(windows, extracted))

    def _mean(self, stats: Statistics, judge: Callable[[Angular | Gaussian, np.ndarray], np.ndarray]) -> np.ndarray:
        """Over the views that had something to judge by."""
        weights = [expert.weight * expert.present(stats)[:, None] for expert in self.experts]
        judged = [judge(expert.classifier, expert.vectors(stats)) for expert in self.experts]
        return np.sum(np.multiply(weights, judged), axis=0) / np.sum(weights, axis=0).clip(min=1e-9)

    def scores(self, stats: Statistics) -> np.ndarray:
        return self._mean(stats, lambda classifier, vectors: classifier.scores(vectors))

    def likeness(self, stats: Statistics) -> np.ndarray:
        """A stranger may win clearly among unlike players, or resemble several alike. A known player does both."""
        nearest = self._mean(stats, lambda classifier, vectors: classifier.likeness(vectors)).max(1)
        return np.sqrt(nearest.clip(min=0) * self.scores(stats).max(1).clip(min=0))

    def likeness_as_strangers(self, stats: Statistics, truth: np.ndarray) -> np.ndarray:
        if len(self.classes) < 3:  # With one of two left out, there is nobody to tell the other from.
            return np.empty(0)

        def without(player: int) -> np.ndarray:
            experts = [replace(each, classifier=each.classifier.without_class(player)) for each in self.experts]
            return FusedIdentifier(self.classes, experts, self.copies).likeness(stats.select(truth == player))

        return np.concatenate(list(threaded(without, np.unique(truth)[:MOST_STRANGERS])))

    def embeddings(self, stats: Statistics) -> np.ndarray:
        experts = [each for each in self.experts if not each.view.timing_only] or self.experts
        parts = [
            np.sqrt(each.weight) * each.present(stats)[:, None] * each.classifier.embed(each.vectors(stats))
            for each in experts
        ]
        return unit(np.hstack(parts))

    def has_evidence(self, stats: Statistics) -> np.ndarray:
        return np.any([each.present(stats) for each in self.experts], axis=0)

    def used_timing(self, stats: Statistics) -> bool:
        return any(each.view.timing_only and each.present(stats).any() for each in self.experts)

    def part_scores(self, stats: Statistics) -> dict[str, np.ndarray]:
        experts = self.experts if len(self.experts) > 1 else []
        return {each.view.name: each.classifier.scores(each.vectors(stats)) for each in experts}

    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        takes = [windows.stats for windows in self.summarise(extracted)]
        experts = []
        for expert in self.experts:
            labels = np.full(len(takes), len(self.classes))
            own = [take.part(expert.view.name) for take in takes]
            windows, examples = (_examples(expert.view, own, labels, length)[0] for length in (1, WINDOWS_AN_EXAMPLE))
            experts.append(replace(expert, classifier=expert.classifier.with_class(windows, examples)))
        return type(self)([*self.classes, name], experts, self.copies)

    def state(self) -> dict[str, Any]:
        experts = {
            each.view.name: {
                "view": each.view.state(),
                "weight": each.weight,
                "classifier": asdict(each.classifier),
            }
            for each in self.experts
        }
        return {"classes": self.classes, "experts": experts, "copies": self.copies}

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        if unknown := state["experts"].keys() - VIEWS.keys():
            raise unknown_code("view", min(unknown))
        experts = [
            Expert(
                VIEWS[name].from_state(each["view"], compute),
                each["weight"],
                VIEWS[name].discriminant(**each["classifier"]),
            )
            for name, each in state["experts"].items()
        ]
        return cls(state["classes"], experts, state["copies"])


class Fusion(Method):
    """Fits each view, and a classifier on it."""

    needs_audio = False

    def __init__(self, views: list[tuple[View, float]], copies: int, cache: FeatureCache, seed: int) -> None:
        """``copies`` is how many times each training take is also passed through a random room, EQ, noise and codec."""
        self.views, self.copies, self.cache, self.seed = views, copies, cache, seed
        self.lineage = reduce(or_, (view.lineage for view, _ in views), Lineage())

    @classmethod
    def build(cls, context: Context) -> Self:
        settings = context.settings
        weights = {name: weight for name, weight in settings.model["views"].items() if weight}
        if settings.pretrained != "none" and "embedding" not in weights:
            raise ViolinidError(
                f"model={settings.model['name']} has no embedding view, so it takes only pretrained=none."
            )
        views: list[tuple[View, float]] = []
        source = None
        for name, weight in weights.items():
            require_choice("model.views", name, VIEWS)
            if name != "embedding":
                views.append((VIEWS[name](), float(weight)))
            elif settings.pretrained != "none":
                network, source = context.starting_network(settings.model["backbone"], {})
                views.append((Embedding(network, context.compute), float(weight)))
        method = cls(views, int(settings.model["copies"]), context.cache, settings.seed)
        method.source = source
        return method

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
            usable = [number for number, each in enumerate(data.extracted) if view.serves(each)]
            takes = list(
                threaded(partial(_training_stats, view, seconds), (data.extracted[number] for number in usable))
            )
            windows, examples = (
                _examples(view, takes, data.labels[usable], length) for length in (1, WINDOWS_AN_EXAMPLE)
            )
            if len(set(windows[1])) > 1:
                classifier = view.discriminant.fit(windows, examples, len(classes), view.standardise)
                experts.append(Expert(view, weight, classifier))
        if not experts:
            raise ViolinidError(
                "There is nothing to learn from. Give audio with notes in it, or onsets with a 'piece' column."
            )
        return FusedIdentifier(classes, experts, self.copies)
