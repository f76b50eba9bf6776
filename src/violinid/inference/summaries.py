"""From audio to the sums that a model decides by."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from violinid.allocator import return_free_pages
from violinid.analysis.section import Preparation
from violinid.core.errors import ViolinidError
from violinid.core.parallel import threaded
from violinid.features.extractor import Extractor
from violinid.features.gestures import Gestures
from violinid.features.overview import playing_seconds
from violinid.inference.extraction import AudioInput, Outcome, extract, extract_then
from violinid.inference.familiarity import TrainingSet
from violinid.inference.timeline import Steps, step_scores
from violinid.methods.base import Identifier, TakeFeatures
from violinid.methods.windows import Statistics, Windows


class Summary(NamedTuple):
    """A take, or a section of one."""

    windows: Windows
    traits: Statistics  # One row, with ``seconds`` of playing and whatever familiarity is judged by.
    steps: Steps | None = None  # For a timeline.
    searched: float = 0.0  # The seconds in which playing was looked for; 0 where the user marked it.


class TakeTotal(NamedTuple):
    """The sum of a take's sections."""

    total: Statistics
    traits: Statistics
    steps: list[Steps]
    searched: float


def _summed(parts: Iterable[Summary | ViolinidError]) -> TakeTotal | ViolinidError:
    total = traits = Statistics(0)
    steps, searched = [], 0.0
    for part in parts:
        if isinstance(part, ViolinidError):
            return part
        total = Statistics.stacked([total, part.windows.stats]).total()
        traits = Statistics.stacked([traits, part.traits]).total()
        steps += [part.steps] if part.steps else []
        searched += part.searched
    return TakeTotal(total, traits, steps, searched)


@dataclass(frozen=True)
class Summariser:
    """The parts of a model that read a take."""

    identifier: Identifier
    preparation: Preparation
    training_set: TrainingSet | None

    @property
    def _extractors(self) -> list[Extractor]:
        return [*self.identifier.extractors, *[Gestures()] * bool(self.training_set)]

    def each(self, extracted: Sequence[TakeFeatures], timeline: bool = False) -> list[Summary]:
        """One summary for each take or section whose features are at hand."""
        traits = (
            self.training_set.traits(features)
            if self.training_set
            else Statistics(1, seconds=np.array([playing_seconds(features)]))
            for _, features in extracted
        )
        steps = (step_scores(self.identifier, each) if timeline else None for each in extracted)
        searched = (
            float(np.sum(features.get("seconds", 0))) if take.regions is None and not take.notes else 0.0
            for take, features in extracted
        )
        return list(map(Summary, self.identifier.summarise(extracted), traits, steps, searched))

    def _summarised(self, timeline: bool, group: list[Outcome]) -> list[tuple[int, Summary | ViolinidError]]:
        summaries = iter(self.each([each for _, each in group if isinstance(each, TakeFeatures)], timeline))
        return [(number, next(summaries) if isinstance(each, TakeFeatures) else each) for number, each in group]

    def _summarised_whole(self, timeline: bool, outcome: Outcome) -> list[tuple[int, Summary | ViolinidError]]:
        is_long = isinstance(take := outcome[1], TakeFeatures) and len(take.features.get("seconds", ())) > 1
        if is_long:
            return_free_pages()  # Those of its sections.
        summaries = self._summarised(timeline, [outcome])
        if is_long:
            return_free_pages()
        return summaries

    def _summaries(self, sounds: Sequence[AudioInput], timeline: bool) -> Iterator[tuple[int, Summary | ViolinidError]]:
        reading = sounds, self.preparation, self._extractors
        if any(sound.take.piece for sound in sounds):  # Alignment needs the entire performance.
            return chain.from_iterable(
                threaded(partial(self._summarised_whole, timeline), extract(*reading, whole=True))
            )
        return chain.from_iterable(extract_then(partial(self._summarised, timeline), *reading))

    def takes(self, sounds: Sequence[AudioInput], timeline: bool = False) -> Iterator[TakeTotal | ViolinidError]:
        """A total or an error for each, in order. They are read section by section, on every core."""
        for _, own in groupby(self._summaries(sounds, timeline), key=lambda summary: summary[0]):
            yield _summed(summary for _, summary in own)
