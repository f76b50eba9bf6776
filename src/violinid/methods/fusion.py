"""The default method: fit each view and its classifiers, then weigh the views by how they did in validation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Self

import numpy as np

from violinid.analysis.passages import SAME_MUSIC
from violinid.core.errors import ViolinidError, require_choice
from violinid.core.lineage import Lineage
from violinid.features.cache import FeatureCache
from violinid.features.extractor import Extractor
from violinid.features.melody import melody_of
from violinid.features.overview import Kept, playing_seconds
from violinid.methods.base import Context, Examples, Identifier, Method, TakeFeatures, channel_copy, map_for
from violinid.methods.discriminant import Angular
from violinid.methods.expert import WINDOWS_AN_EXAMPLE, Expert, stretches
from violinid.methods.fused import FusedIdentifier, extractors_of, references_from, with_usual_durations
from violinid.methods.references import (
    STORED_VALUES,
    Library,
    Matched,
    Reference,
    file_effects,
    less,
    shorten_effects,
)
from violinid.methods.remixing import Remixing
from violinid.methods.stacking import view_factors
from violinid.methods.views import VIEWS, View
from violinid.methods.views.contour import ContourView
from violinid.methods.views.embedding import Embedding
from violinid.methods.windows import WINDOW_SECONDS, Statistics, window_spans
from violinid.networks.registry import backbone_class

MOST_WINDOWS = 8_000  # Beyond this, windows grow longer, so that memory does not grow with the data.
FEW_TAKES = 100  # Fewer get two channel copies each. In more, one each already shows a hundred channels.
MOST_KEPT = 250  # Training takes that stay on as references.
LEAST_SERVED = 0.2  # Of the training notes. With fewer references, a second classifier would be the first again.


class _Training:
    """The training takes and their channel copies, each matched with other players' performances of its music."""

    def __init__(
        self, train: Examples, copies: Examples, originals: list[int], outside: Sequence[TakeFeatures]
    ) -> None:
        everything = train + copies
        seconds = sum(playing_seconds(each.features) for each in everything.extracted) / MOST_WINDOWS
        self.outside, self.labels, self.map = outside, everything.labels, map_for(train.extracted)
        self.original = [*range(len(train.labels)), *originals]
        self.spans = [window_spans(each.features, max(WINDOW_SECONDS, seconds)) for each in train.extracted]
        self.own = Library(map(Reference.of, (melody_of(each.features) for each in train.extracted), self.spans))
        self.stored = Library(Reference.of(melody_of(each.features), window_spans(each.features)) for each in outside)

        def search(number: int) -> Matched:
            same_player = (
                self.own.references[at].melody for at in np.flatnonzero(train.labels == train.labels[number])
            )
            return Matched.search(self.own.references[number].melody, [self.stored, self.own], same_player)

        self.matched = list(self.map(search, range(len(train.labels))))
        self.train = Examples(list(map(with_usual_durations, train.extracted, self.matched)), train.labels)
        self.extracted = [*self.train.extracted, *copies.extracted]
        served = np.concatenate([each.served() for each in self.matched])
        self.has_references = served.sum() > LEAST_SERVED * len(served)
        self.kept = self._varied()

    def _varied(self) -> Library:
        """The takes that stay on as references: one of each piece of music, then a second of each, and so on."""
        from scipy.cluster.hierarchy import DisjointSet

        references = self.own.references
        if len(references) <= MOST_KEPT:
            return self.own
        numbers, pieces = (
            {each.melody: number for number, each in enumerate(references)},
            DisjointSet(range(len(references))),
        )
        for number, matched in enumerate(self.matched):
            for reference, match, _ in matched.found:
                if reference.melody in numbers and len(match.own) >= SAME_MUSIC * len(matched.melody):
                    pieces.merge(number, numbers[reference.melody])
        rng, turn = np.random.default_rng(0), np.zeros(len(references))
        for piece in pieces.subsets():
            turn[sorted(piece)] = rng.permutation(len(piece)) + rng.random()
        return Library(references[number] for number in np.sort(turn.argsort()[:MOST_KEPT]))

    def expert(self, untrained: View, weight: float, classes: int, seed: int) -> Expert | None:
        """None if the takes hold nothing of the view's kind. It also gives the references their effects in the view."""
        count, rng = len(self.train.labels), np.random.default_rng(seed)
        candidates = self.extracted[:count] if untrained.whole_takes or untrained.is_relative else self.extracted
        usable = [number for number, each in enumerate(candidates) if untrained.serves(each)]
        clean = [number for number in usable if number < count]
        learned = untrained.learn([self.extracted[number] for number in usable], rng) if usable else None
        if learned is None:
            return None
        view = learned.tuned(Examples([self.extracted[number] for number in clean], self.labels[clean]), rng)
        takes = list(self.map(lambda at: view.stats(self.extracted[at], self.spans[self.original[at]]), usable))
        windows, examples = (stretches(view, takes, self.labels[usable], size) for size in (1, WINDOWS_AN_EXAMPLE))
        if len(set(windows[1])) < 2:
            return None
        expert = Expert(view, weight, view.discriminant.fit(windows, examples, classes, view.standardise))
        if view.is_relative:
            return expert
        file_effects(view.name, [(self.own.references[at], takes[n]) for n, at in enumerate(clean)], self.labels[clean])
        for reference, made in zip(
            self.stored.references, references_from([expert], self.outside, STORED_VALUES), strict=True
        ):
            reference.effects |= made.effects
        if self.has_references and isinstance(expert.classifier, Angular):
            usual = dict(zip(clean, self.map(lambda at: self.matched[at].usual(view.name, self.spans[at]), clean)))  # noqa: B905
            takes = [less(stats, *usual[self.original[at]]) for at, stats in zip(usable, takes, strict=True)]
            examples = stretches(view, takes, self.labels[usable], WINDOWS_AN_EXAMPLE)
            expert = replace(expert, relative=expert.classifier.on(examples))
        # The two regressions' weights and examples count towards what the model file holds of a view.
        shorten_effects(view.name, self.kept.references, STORED_VALUES - 4 * classes * len(expert.classifier.mean))
        return expert


class Fusion(Method):
    """Fits each view, and a classifier on it."""

    needs_audio = False
    takes_references = True
    remixing: Remixing | None = None

    def __init__(self, views: list[tuple[View, float]], copies: int | None, cache: FeatureCache, seed: int) -> None:
        """Each training take also goes ``copies`` times through a random room, EQ, noise and codec. None chooses."""
        self.views, self.cache, self.seed = views, cache, seed
        self.copies, self._chooses_copies = 2 if copies is None else int(copies), copies is None
        self.lineage = reduce(or_, (view.lineage for view, _ in views), Lineage())
        self._validated: dict[str, tuple[dict[str, np.ndarray], np.ndarray]] = {}  # Each fold's scores and truth.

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
            if name == ContourView.name:
                views.append((ContourView.build(context), float(weight)))
            elif name != "embedding":
                views.append((VIEWS[name](), float(weight)))
            elif settings.pretrained != "none" and context.has_audio:
                backbone = settings.model["backbone"]
                network, source = context.starting_network(backbone, backbone_class(backbone).embedding_arguments)
                views.append((Embedding(network, context.compute), float(weight)))
        method = cls(views, settings.model["copies"], context.cache, settings.seed)
        method.source, method.remixing = source, Remixing.build(context)
        return method

    @property
    def extractors(self) -> list[Extractor]:
        return extractors_of(view for view, _ in self.views)

    def prepare(self, extracted: Sequence[TakeFeatures]) -> None:
        """Only where timing is all there is does it see the test side, as it could not judge a new piece otherwise."""
        if self._chooses_copies and len(extracted) >= FEW_TAKES:
            self.copies = 1
        if all(view.timing_only for view, _ in self.views) or any("kept" not in each.features for each in extracted):
            self.views = [(view.prepare(extracted), weight) for view, weight in self.views]
            self.uses_test_onsets = any(view.pieces for view, _ in self.views)

    def _training(self, train: Examples) -> _Training:
        originals = [number for number, each in enumerate(train.extracted) if each.take.path] * self.copies
        takes = [
            channel_copy(train.extracted[number], at * self.copies // len(originals), self.seed)
            for at, number in enumerate(originals)
        ]
        views = [view for view, _ in self.views if not view.whole_takes]
        features = self.cache.get(takes, [Kept(), *extractors_of(views)])
        copies = Examples([TakeFeatures(take, features[take]) for take in takes], train.labels[originals])
        if self.remixing:
            remixed, their_originals = self.remixing.of(train, extractors_of(views))
            copies, originals = copies + remixed, originals + their_originals
        return _Training(train, copies, originals, self.references.outside)

    def _validate(self, name: str, identifier: FusedIdentifier, valid: Examples) -> None:
        judge = identifier.with_references(self.references.among(valid.extracted))
        stats = Statistics.stacked(
            list(map_for(valid.extracted)(lambda each: judge.summarise([each])[0].stats.total(), valid.extracted))
        )
        scores = {each.view.name: each.weights(stats) * each.scores(stats) for each in identifier.experts}
        self._validated[name] = scores, valid.labels

    def _weighted(self, name: str, identifier: FusedIdentifier) -> FusedIdentifier:
        """A fold goes by its own validation, as another's may be its test side. The refit goes by all."""
        folds = [fold for key, fold in self._validated.items() if name in (key, "refit")]
        if not folds:
            return identifier
        scores = {
            view: np.vstack([own.get(view, np.zeros((len(truth), len(identifier.classes)))) for own, truth in folds])
            for view in (each.view.name for each in identifier.experts)
        }
        factors = view_factors(scores, np.concatenate([truth for _, truth in folds]))
        experts = [replace(each, weight=each.weight * factors[each.view.name]) for each in identifier.experts]
        return replace(identifier, experts=experts)

    def fit(self, name: str, classes: list[str], train: Examples, valid: Examples | None) -> Identifier:
        training = self._training(train)
        fitted = (training.expert(view, weight, len(classes), self.seed) for view, weight in self.views)
        experts = [expert for expert in fitted if expert]
        if not experts:
            raise ViolinidError(
                "There is nothing to learn from. Give audio with notes in it, or onsets with a 'piece' column."
            )
        identifier = FusedIdentifier(classes, experts, self.copies, training.kept, training.stored)
        if valid and len(valid.labels):
            self._validate(name, identifier, valid)
        return self._weighted(name, identifier)
