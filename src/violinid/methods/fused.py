"""What fusion yields: the weighted mean of several views' scores, each taken against the references."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from violinid.analysis.passages import SAME_MUSIC
from violinid.core.errors import unknown_code
from violinid.core.hardware import Compute
from violinid.core.parallel import threaded
from violinid.features.extractor import Extractor
from violinid.features.gestures import Gestures
from violinid.features.melody import melody_of
from violinid.features.overview import playing_seconds
from violinid.methods.abilities import Contrasts, DetectsStrangers, Enrols, HasParts, UsesReferences, UsesTiming
from violinid.methods.base import TakeFeatures, map_for, unit
from violinid.methods.expert import Expert, served_share
from violinid.methods.references import (
    GIVEN_VALUES,
    STORED_VALUES,
    Library,
    Matched,
    Reference,
    file_effects,
    less,
    share_to_keep,
    shorten_effects,
    shortened,
)
from violinid.methods.views import VIEWS, View
from violinid.methods.windows import WINDOW_SECONDS, Statistics, Windows, window_of, window_spans

MOST_STRANGERS = 16  # Each costs a regression.
MOST_CONTRASTS = 10
MOST_WINDOWS = 600  # Of a take that is held whole. Beyond half an hour, they grow longer.
GENTLER = 5.0  # With the music subtracted, less damping is needed, and it would take from an unknown player.
WHOLE = np.array([[0, np.inf]])


def extractors_of(views: Iterable[View]) -> list[Extractor]:
    """Those of the views, and that of the notes by which references are matched."""
    return [Gestures(), *(extractor for view in views for extractor in view.extractors)]


def with_usual_durations(extracted: TakeFeatures, matched: Matched) -> TakeFeatures:
    """The take, with what the ``timing`` view needs of its references."""
    features = ChainMap({"usual_durations": matched.usual_durations()}, extracted.features)  # type: ignore[arg-type]
    return TakeFeatures(extracted.take, features)


def against(view: View, stats: Statistics, matched: Matched, spans: np.ndarray) -> Statistics:
    """A view's statistics in these spans, less what the references do there."""
    return stats if view.is_relative else less(stats, *matched.usual(view.name, spans))


def references_from(experts: Sequence[Expert], extracted: Sequence[TakeFeatures], values: int) -> list[Reference]:
    """Performances by unknown players as references, of about ``values`` numbers a view in all."""
    windows = round(sum(playing_seconds(each.features) for each in extracted) / WINDOW_SECONDS)

    def reference(each: TakeFeatures) -> Reference:
        spans = window_spans(each.features)
        made = Reference.of(melody_of(each.features), spans)
        for expert in experts:
            if len(made.melody) and not expert.view.is_relative and expert.view.serves(each):
                stats = expert.view.stats(each, spans)
                made.effects[expert.view.name] = expert.effects(shortened(stats, share_to_keep(values, stats, windows)))
        return made

    return list(map_for(extracted)(reference, extracted))


@dataclass
class FusedIdentifier(Enrols, DetectsStrangers, UsesTiming, UsesReferences, HasParts):
    """Its statistics are those of each view under the view's name, and counts of the notes that have references.

    References serve in this order: those given for one call, those given to the run, and the training takes.
    """

    classes: list[str]
    experts: list[Expert]
    copies: int = 0
    trained_on: Library = field(default_factory=Library)
    stored: Library = field(default_factory=Library)
    given: Library = field(default_factory=Library)

    def __post_init__(self) -> None:
        self.pieces = [piece for each in self.experts for piece in each.view.pieces]

    @property
    def extractors(self) -> list[Extractor]:
        return extractors_of(expert.view for expert in self.experts)

    @property
    def _libraries(self) -> list[Library]:
        return [self.given, self.stored, self.trained_on]

    def with_references(self, extracted: Sequence[TakeFeatures]) -> Self:
        return replace(self, given=Library(references_from(self.experts, extracted, GIVEN_VALUES)))

    def without_references(self) -> Self:
        return replace(self, given=Library(), stored=Library())

    def _plain(self, extracted: TakeFeatures, matched: Matched, spans: np.ndarray) -> Iterator[tuple[View, Statistics]]:
        """A take with no audio, or no playing, is left out of the views that need it."""
        each = with_usual_durations(extracted, matched)
        views = [expert.view for expert in self.experts if len(spans) and expert.view.serves(each)]
        return ((view, view.stats(each, spans)) for view in views)

    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]:
        def windows(each: TakeFeatures) -> Windows:
            spans = window_spans(each.features, max(WINDOW_SECONDS, playing_seconds(each.features) / MOST_WINDOWS))
            matched = Matched.search(melody_of(each.features), self._libraries)
            plain = self._plain(each, matched, spans)
            stats = Statistics.of_parts(
                len(spans), {view.name: against(view, own, matched, spans) for view, own in plain}
            )
            if len(spans):
                window = window_of(matched.melody.onsets, spans)
                counted = {"notes": np.ones(len(window)), "served": matched.served(), "by_others": matched.served(2)}
                stats.update({name: np.bincount(window, notes, len(spans)) for name, notes in counted.items()})
            return Windows(spans, stats)

        return list(map_for(extracted)(windows, extracted))

    def referenced(self, stats: Statistics) -> np.ndarray:
        return served_share(stats, "by_others") >= SAME_MUSIC

    def contrasts(self, extracted: TakeFeatures) -> Contrasts:
        # The other take of a pair may be among them, and the two need one each.
        matched = Matched.search(melody_of(extracted.features), self._libraries, enough=3)
        found = [each for each in matched.found if len(each.match.own) >= SAME_MUSIC * len(matched.melody)]
        found = found[:: len(found) // (MOST_CONTRASTS + 1) + 1]
        plain = dict(self._plain(extracted, Matched(matched.melody, []), WHOLE))
        # Each is subtracted whole: any of the music that was left would be common to two takes.
        rows = [
            Statistics.of_parts(1, {view.name: against(view, own, one, WHOLE) for view, own in plain.items()})
            for one in (Matched(matched.melody, some, own_noise=0) for some in [[], *([each] for each in found)])
        ]
        relative = self.embeddings(Statistics.stacked(rows), GENTLER)[1:]
        return Contrasts(self.embeddings(rows[0]), relative, [each.reference.melody for each in found], matched.copies)

    def _mean(self, stats: Statistics, judge: Callable[[Expert, Statistics], np.ndarray]) -> np.ndarray:
        """Over the views that had something to judge by."""
        weights = [expert.weights(stats) for expert in self.experts]
        judged = [judge(expert, stats) for expert in self.experts]
        return np.sum(np.multiply(weights, judged), axis=0) / np.sum(weights, axis=0).clip(min=1e-9)

    def scores(self, stats: Statistics) -> np.ndarray:
        return self._mean(stats, Expert.scores)

    def likeness(self, stats: Statistics) -> np.ndarray:
        """A stranger may win clearly among unlike players, or resemble several alike. A known player does both."""
        nearest = self._mean(stats, Expert.likeness).max(1)
        return np.sqrt(nearest.clip(min=0) * self.scores(stats).max(1).clip(min=0))

    def likeness_as_strangers(self, stats: Statistics, truth: np.ndarray) -> np.ndarray:
        if len(self.classes) < 3:  # With one of two left out, there is nobody to tell the other from.
            return np.empty(0)

        def without(player: int) -> np.ndarray:
            own = stats.select(truth == player)
            return replace(self, experts=[each.without_class(player, own) for each in self.experts]).likeness(own)

        return np.concatenate(list(threaded(without, np.unique(truth)[:MOST_STRANGERS])))

    def embeddings(self, stats: Statistics, gentler: float = 1.0) -> np.ndarray:
        experts = [each for each in self.experts if not each.view.is_relative] or self.experts
        return unit(np.hstack([each.embedding(stats, gentler) for each in experts]))

    def has_evidence(self, stats: Statistics) -> np.ndarray:
        return np.any([each.present(stats) for each in self.experts], axis=0)

    def used_timing(self, stats: Statistics) -> bool:
        return any(each.view.is_relative and each.present(stats).any() for each in self.experts)

    def part_scores(self, stats: Statistics) -> dict[str, np.ndarray]:
        experts = self.experts if len(self.experts) > 1 else []
        return {each.view.name: each.scores(stats) for each in experts if each.present(stats).any()}

    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        spans = [window_spans(each.features) for each in extracted]
        matched = [Matched.search(melody_of(each.features), self._libraries) for each in extracted]
        takes = [dict(each) for each in map(self._plain, extracted, matched, spans)]
        references = {
            number: Reference.of(matched[number].melody, spans[number])
            for number, each in enumerate(extracted)
            if each.take.channel is None
        }
        experts = []
        for expert in self.experts:
            view = expert.view
            plain = {number: take[view] for number, take in enumerate(takes) if view in take}
            relative = [against(view, own, matched[number], spans[number]) for number, own in plain.items()]
            experts.append(expert.with_class(list(plain.values()), relative))
            own = [(references[number], stats) for number, stats in plain.items() if number in references]
            if own and not view.is_relative:
                file_effects(view.name, own, np.zeros(len(own), int))
                shorten_effects(view.name, [each for each, _ in own], STORED_VALUES // len(self.classes))
        library = Library([*self.trained_on.references, *references.values()])
        return replace(self, classes=[*self.classes, name], experts=experts, trained_on=library)

    def state(self) -> dict[str, Any]:
        return {
            "classes": self.classes,
            "experts": {each.view.name: each.state() for each in self.experts},
            "copies": self.copies,
            "trained_on": self.trained_on.state(),
            "references": self.stored.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        if unknown := state["experts"].keys() - VIEWS.keys():
            raise unknown_code("view", min(unknown))
        experts = [Expert.from_state(VIEWS[name], each, compute) for name, each in state["experts"].items()]
        libraries = (Library.from_state(state[name]) for name in ("trained_on", "references") if name in state)
        return cls(state["classes"], experts, state["copies"], *libraries)
