"""What `violinid.load` returns: identify, embed, verify and enrol on one object."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain, groupby
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from violinid.analysis.annotations import read_regions
from violinid.analysis.section import Preparation
from violinid.core.errors import ViolinidError, listing
from violinid.core.names import folded, tidy
from violinid.core.parallel import threaded
from violinid.core.take import Take
from violinid.features.extractor import applicable
from violinid.features.gestures import Gestures
from violinid.features.style import Style, style_of
from violinid.inference.calibration import Calibration
from violinid.inference.extraction import AudioInput, Outcome, batched, extract, extract_all
from violinid.inference.model_file import write_model_file
from violinid.methods.abilities import DetectsStrangers, Enrols, ScoresClips, UsesTiming
from violinid.methods.base import Identifier, TakeFeatures, channel_copy
from violinid.methods.registry import stored_name
from violinid.methods.windows import Statistics, Windows

Audio = str | PathLike[str] | np.ndarray
TIMELINE_REACH = 2  # Windows on each side that join in naming the player of one.
NO_VIOLIN = "No violin playing was found that the model can judge."
WEAK_MATCH = "The match is as weak as a stranger's. It may be someone else, or a known player on a different day."
NO_NEW_SESSION = (
    "No recording session was held out, so the data cannot show how this model does in a new one. "
    "Expect more mistakes there, and probabilities that are too confident."
)


@dataclass(frozen=True)
class Passage:
    """Who plays from ``start`` to ``end`` seconds."""

    start: float
    end: float
    performer: str


@dataclass(frozen=True)
class Identification:
    """The answer for one take."""

    performer: str | None  # The best match; None if there was nothing to judge by.
    probabilities: dict[str, float]  # Likeliest first.
    known: bool | None  # False where it is probably none of them, None where the model cannot tell.
    likeness: float | None = None  # What ``known`` is decided on: higher is more like a known performer.
    remarks: list[str] = field(default_factory=list)
    timeline: list[Passage] = field(default_factory=list)
    embedding: np.ndarray | None = field(default=None, repr=False, compare=False)

    @property
    def ranking(self) -> list[tuple[str, float]]:
        """Names with their probabilities, likeliest first."""
        return list(self.probabilities.items())


@dataclass(frozen=True)
class Verification:
    """Whether two takes are by one player."""

    similarity: float  # A cosine.
    probability: float | None  # That one player made both, from even odds; None where the model cannot tell.
    same: bool | None


@dataclass(frozen=True)
class Model:
    """An identifier, with how audio is prepared for it and how its scores become answers."""

    identifier: Identifier
    preparation: Preparation
    calibration: Calibration = field(default_factory=Calibration)
    styles: dict[str, Style] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)  # What it was trained from, and how it scored.

    @property
    def classes(self) -> list[str]:
        """The performers, in the order of the outputs."""
        return self.identifier.classes

    @property
    def pieces(self) -> Sequence[str]:
        """Those whose timing the model knows."""
        return self.identifier.pieces if isinstance(self.identifier, UsesTiming) else ()

    def audio_input(
        self,
        audio: Audio | None,
        rate: int | None = None,
        piece: str | None = None,
        notes: str | PathLike[str] | None = None,
        regions: str | PathLike[str] | None = None,
    ) -> AudioInput:
        """One item for ``identify_many``, from the arguments of ``identify``."""
        known = {folded(name): name for name in self.pieces}
        if piece and known and folded(piece) not in known:
            raise ViolinidError(
                f"The model has no timing reference for '{piece}'. Leave it out, "
                f"or choose from:{listing(known.values(), 50)}"
            )
        path = Path(audio) if isinstance(audio, str | PathLike) else None
        marked = read_regions(Path(regions), path) if regions else None
        take = Take(
            path,
            notes=Path(notes) if notes else None,
            regions=marked,
            piece=known.get(folded(piece or ""), ""),
        )
        if take.curve_only and not applicable(self.identifier.extractors, take):
            raise ViolinidError(f"{take} is a pitch curve, and this model judges by sound. Give the audio.")
        return (
            AudioInput(take)
            if path or (audio is None and notes and isinstance(self.identifier, UsesTiming))
            else AudioInput.from_array(take, np.asarray(audio), rate)
        )

    def _summarised(self, group: list[Outcome]) -> list[tuple[int, Windows | ViolinidError]]:
        windows = iter(self.identifier.summarise([each for _, each in group if isinstance(each, TakeFeatures)]))
        return [(number, next(windows) if isinstance(each, TakeFeatures) else each) for number, each in group]

    def _summaries(self, sounds: Sequence[AudioInput]) -> Iterator[tuple[int, Windows | ViolinidError]]:
        whole = any(sound.take.piece for sound in sounds)  # Alignment needs the entire performance.
        outcomes = extract(sounds, self.preparation, self.identifier.extractors, whole)
        return chain.from_iterable(threaded(self._summarised, batched(outcomes)))

    def _extend_timeline(self, timeline: list[Passage], windows: Windows) -> None:
        if not len(windows.spans) or not np.isfinite(windows.spans).all():
            return
        reach = TIMELINE_REACH
        stats = windows.stats.pooled([slice(max(at - reach, 0), at + reach + 1) for at in range(len(windows.spans))])
        judged = zip(
            windows.spans.tolist(),
            self.identifier.scores(stats).argmax(1),
            self.identifier.has_evidence(stats),
            strict=True,
        )
        for (start, end), best, evidence in judged:
            if evidence and timeline and timeline[-1].performer == self.classes[best] and start - timeline[-1].end < 1:
                timeline[-1] = replace(timeline[-1], end=end)
            elif evidence:
                timeline.append(Passage(start, end, self.classes[best]))

    def _decide(self, parts: Iterable[Windows | ViolinidError], timeline: bool) -> Identification | ViolinidError:
        identifier, total = self.identifier, Statistics(0)
        passages: list[Passage] = []
        for windows in parts:
            if isinstance(windows, ViolinidError):
                return windows
            total = Statistics.stacked([total, windows.stats]).total()
            if timeline:
                self._extend_timeline(passages, windows)
        remarks = []
        if isinstance(identifier, UsesTiming) and identifier.pieces and not identifier.used_timing(total):
            remarks.append("Timing features went unused: they need --piece, and notes that match that piece.")
        if not identifier.has_evidence(total)[0]:
            return Identification(
                None, dict.fromkeys(self.classes, 1 / len(self.classes)), False, remarks=[NO_VIOLIN, *remarks]
            )
        scores = identifier.scores(total)[0]
        are_tags = isinstance(identifier, ScoresClips) and identifier.multi_label
        probabilities = scores if are_tags else self.calibration.probabilities(scores)
        ranked = {self.classes[index]: float(probabilities[index]) for index in np.argsort(-scores, kind="stable")}
        likeness = float(identifier.likeness(total)[0]) if isinstance(identifier, DetectsStrangers) else None
        threshold = self.calibration.stranger_below
        known = None if likeness is None or threshold is None else likeness >= threshold
        if known and likeness is not None and likeness < (self.calibration.doubtful_below or 0):
            remarks.append(WEAK_MATCH)
        return Identification(
            next(iter(ranked)), ranked, known, likeness, remarks, passages, identifier.embeddings(total)[0]
        )

    def identify_many(
        self, sounds: Iterable[AudioInput | str | PathLike[str]], timeline: bool = False
    ) -> Iterator[Identification | ViolinidError]:
        """An answer or an error for each, in order, using every core."""
        listed = [sound if isinstance(sound, AudioInput) else self.audio_input(sound) for sound in sounds]
        for _, own in groupby(self._summaries(listed), key=lambda summary: summary[0]):
            yield self._decide((windows for _, windows in own), timeline)

    def identify(
        self,
        audio: Audio | None,
        rate: int | None = None,
        *,
        piece: str | None = None,
        notes: str | PathLike[str] | None = None,
        regions: str | PathLike[str] | None = None,
        timeline: bool = False,
    ) -> Identification:
        """Name the player of a file, or of an array with its ``rate``.

        ``piece`` turns timing features on. ``notes`` and ``regions`` are label files that replace what would be
        found automatically; with ``notes``, ``audio`` may be None. Raises ViolinidError for unusable input.
        """
        (answer,) = self.identify_many([self.audio_input(audio, rate, piece, notes, regions)], timeline)
        if isinstance(answer, ViolinidError):
            raise answer
        return answer

    def embed(self, audio: Audio, rate: int | None = None) -> np.ndarray:
        """A unit vector for the playing in a file or array."""
        embedding = self.identify(audio, rate).embedding
        if embedding is None:
            raise ViolinidError(f"{'The array' if isinstance(audio, np.ndarray) else audio}: {NO_VIOLIN}")
        return embedding

    def verify(self, first: Audio, second: Audio, rate: int | None = None) -> Verification:
        """Whether two takes are by one player, who need not be known to the model."""
        similarity = float(self.embed(first, rate) @ self.embed(second, rate))
        if self.calibration.same_player is None:
            return Verification(similarity, None, None)
        slope, intercept = self.calibration.same_player
        probability = float(0.5 + 0.5 * np.tanh((slope * similarity + intercept) / 2))
        return Verification(similarity, probability, probability > 0.5)

    def enroll(self, name: str, takes: Sequence[Audio], rate: int | None = None) -> Self:
        """A new model that also knows ``name``. This one is unchanged."""
        if not isinstance(self.identifier, Enrols):
            raise ViolinidError("This model's method cannot take a new performer. Train it again with them.")
        name = tidy(name)
        if not name or folded(name) in map(folded, self.classes):
            raise ViolinidError(f"The name '{name}' is empty or already in the model. Choose another.")
        if not len(takes):
            raise ViolinidError(f"There are no takes of '{name}'. Give some audio files.")
        sounds = [self.audio_input(take, rate) for take in takes]
        extractors = [Gestures(), *self.identifier.extractors]
        extracted = extract_all(sounds, self.preparation, extractors)
        for each, windows in zip(extracted, self.identifier.summarise(extracted), strict=True):
            if not self.identifier.has_evidence(windows.stats.total())[0]:
                raise ViolinidError(f"{each.take if each.take.has_pitch else 'An array'}: {NO_VIOLIN} Leave it out.")
        copies = [
            replace(sound, take=channel_copy(each, copy, 0))
            for copy in range(self.identifier.copies)
            for sound, each in zip(sounds, extracted, strict=True)
            if not each.take.curve_only
        ]
        return replace(
            self,
            identifier=self.identifier.enrolled(name, extracted + extract_all(copies, self.preparation, extractors)),
            styles=self.styles | {name: style_of(each.features for each in extracted)},
            about=self.about | {"enrolled": [*self.about.get("enrolled", []), name]},
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. It takes the place of an older one only once it is whole."""
        content = {
            "method": stored_name(self.identifier),
            "classes": self.classes,
            "state": self.identifier.state(),
            "preparation": asdict(self.preparation),
            "calibration": asdict(self.calibration),
            "styles": self.styles,
            "about": self.about,
        }
        write_model_file(Path(path), content)
