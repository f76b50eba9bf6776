"""What `violinid.load` returns: identify, embed, verify and enrol on one object."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from violinid.analysis.annotations import read_regions
from violinid.analysis.section import Preparation
from violinid.core.errors import ViolinidError, listing
from violinid.core.names import folded, tidy
from violinid.core.take import Take
from violinid.data.references import read_references
from violinid.features.cache import FeatureCache
from violinid.features.extractor import applicable
from violinid.features.gestures import Gestures
from violinid.features.measurements import Measurements
from violinid.features.overview import Kept
from violinid.features.style import Style, style_of
from violinid.inference.answers import (
    MARK_REGIONS,
    NO_MATCH,
    NO_PAIRS,
    NO_TIMING,
    NO_VIOLIN,
    TOO_COMMON,
    WEAK_MATCH,
    Identification,
    Verification,
)
from violinid.inference.calibration import Calibration, Grounds
from violinid.inference.extraction import AudioInput, extract_all
from violinid.inference.familiarity import TrainingSet
from violinid.inference.model_file import write_model_file
from violinid.inference.pairs import compare_pairs
from violinid.inference.summaries import Summariser, TakeTotal
from violinid.inference.timeline import Passage, Steps, find_turns, passages
from violinid.methods.abilities import DetectsStrangers, Enrols, ScoresClips, UsesReferences, UsesTiming
from violinid.methods.base import Identifier, TakeFeatures, channel_copy, compact
from violinid.methods.registry import stored_name
from violinid.methods.windows import Statistics

Audio = str | PathLike[str] | np.ndarray
References = str | PathLike[str] | Sequence[str | PathLike[str]] | None
LITTLE_SHARE = 0.25  # Of a take. Where less is found to be playing, the answer says so.


@dataclass(frozen=True)
class Model:
    """An identifier, with how audio is prepared for it and how its scores become answers."""

    identifier: Identifier
    preparation: Preparation
    calibration: Calibration = field(default_factory=Calibration)
    styles: dict[str, Style] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)  # What it was trained from, and how it scored.
    training_set: TrainingSet | None = None  # Only fine-tuned models of format 3 have it.
    has_references: bool = False  # Whether ``with_references`` made it.
    candidates: Sequence[str] = ()  # From ``among``; by default, everyone.

    @property
    def classes(self) -> list[str]:
        """The performers, in the order of the outputs."""
        return self.identifier.classes

    @property
    def pieces(self) -> Sequence[str]:
        """Those whose timing the model knows."""
        return self.identifier.pieces if isinstance(self.identifier, UsesTiming) else ()

    @property
    def _summariser(self) -> Summariser:
        return Summariser(self.identifier, self.preparation, self.training_set)

    @property
    def _candidates(self) -> list[int]:
        return [self.classes.index(name) for name in self.candidates or self.classes]

    def among(self, names: Iterable[str] | None) -> Self:
        """A model that chooses only among these performers. ``save`` does not keep that."""
        if names is None:
            return self
        known, names = {folded(name): name for name in self.classes}, [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in names if folded(name) not in known]:
            raise ViolinidError(f"The model does not know '{unknown[0]}'. Choose among:{listing(self.classes, 50)}")
        chosen = list(dict.fromkeys(known[folded(name)] for name in names))
        if len(chosen) < 2:
            raise ViolinidError("Give two performers or more to choose among. To test one, use `violinid verify`.")
        return replace(self, candidates=chosen)

    def with_references(self, references: References) -> Self:
        """A model that judges takes against these other performances of their music, wherever the notes match.

        They are a folder, a manifest, a file, or several of those. ``save`` does not keep them.
        """
        if references is None:
            return self
        if not isinstance(self.identifier, UsesReferences):
            raise ViolinidError("This model's method cannot use references. Leave them out, or train model=fusion.")
        sources = [references] if isinstance(references, str | PathLike) else references
        takes = list(dict.fromkeys(take for source in sources for take in read_references(Path(source))))
        features = FeatureCache(self.preparation).get(takes, [Kept(), *self.identifier.extractors])
        identifier = self.identifier.with_references([TakeFeatures(take, features[take]) for take in takes])
        return replace(self, identifier=identifier, has_references=True)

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
        untimed = map(folded, self.about.get("pieces", ()))  # In the data, but with too few takes to learn from.
        if piece and known and folded(piece) not in {*known, *untimed}:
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

    def _referenced(self, total: Statistics) -> bool:
        return isinstance(self.identifier, UsesReferences) and bool(self.identifier.referenced(total)[0])

    def _grounds(self, total: Statistics, traits: Statistics) -> Grounds:
        novelty = self.training_set.novelty(traits) if self.training_set else None
        return self.calibration.grounds(novelty, self._referenced(total))

    def _timeline(self, sound: AudioInput, take: TakeTotal) -> list[Passage]:
        """Each turn is analysed alone, as a section's tuning, level and mean spectrum would blur two players.

        One turn says little about whether a player is known, so all the turns that match one player decide that.
        """

        def analysed(turns: list[np.ndarray]) -> Iterator[TakeTotal]:
            for part in [take] if len(turns) == 1 else self._summariser.takes([sound.part(turn) for turn in turns]):
                if isinstance(part, ViolinidError):
                    raise part
                yield part

        def judge(turns: list[np.ndarray]) -> np.ndarray:
            return np.vstack([self.identifier.scores(part.total) for part in analysed(turns)])[:, self._candidates]

        spans, scores = map(np.concatenate, zip(*take.steps, strict=True))
        if not len(spans):
            return []
        turns, players = find_turns(Steps(spans, scores[:, self._candidates]), judge)
        totals, traits = map(Statistics.stacked, zip(*(part[:2] for part in analysed(turns)), strict=True))
        players = np.array(self._candidates)[players]
        shares = self.calibration.probabilities(self.identifier.scores(totals)[:, players])
        best = np.where(self.identifier.has_evidence(totals), players[shares.argmax(1)], -1)
        names: list[tuple[str | None, float]] = [(None, 0.0)] * len(turns)
        for player in set(best.tolist()) - {-1}:
            answer = self._answer(totals.select(best == player).total(), traits.select(best == player).total())
            name, probability = answer.ranking[0]
            for turn in np.flatnonzero(best == player):
                share = float(shares[turn].max()) if len(turns) > 1 else 1
                names[turn] = None if answer.known is False else name, probability * share
        return passages(turns, names)

    def _decide(self, take: TakeTotal, sound: AudioInput) -> Identification:
        if not self.identifier.has_evidence(take.total)[0]:
            even = dict.fromkeys(self.candidates or self.classes, 1 / len(self._candidates))
            remarks = [NO_VIOLIN, *[MARK_REGIONS] * bool(take.searched), *self._unused(take.total)]
            familiar = False if self.calibration.reach else None
            return Identification(None, even, False, remarks=remarks, familiar=familiar)
        timeline = self._timeline(sound, take) if take.steps else []
        answer = self._answer(take.total, take.traits)
        if (used := answer.seconds_used) < LITTLE_SHARE * take.searched:
            answer.remarks.append(f"Only {used:.1f} s of {take.searched:.1f} s were used. {MARK_REGIONS}")
        return replace(answer, timeline=timeline)

    def _unused(self, total: Statistics) -> list[str]:
        identifier = self.identifier
        no_timing = isinstance(identifier, UsesTiming) and bool(identifier.pieces) and not identifier.used_timing(total)
        return [NO_TIMING] * no_timing + [NO_MATCH] * (self.has_references and not self._referenced(total))

    def _answer(self, total: Statistics, traits: Statistics) -> Identification:
        identifier, grounds = self.identifier, self._grounds(total, traits)
        calibration, scores, remarks = grounds.calibration, identifier.scores(total)[0], self._unused(total)
        names, best = self.candidates or self.classes, self.classes[scores.argmax()]
        remarks += [f"{best}, who is not among the candidates, is a better match."] * (best not in names)
        scores = scores[self._candidates]
        likeness = float(identifier.likeness(total)[0]) if isinstance(identifier, DetectsStrangers) else None
        are_tags = isinstance(identifier, ScoresClips) and identifier.multi_label
        probabilities = scores if are_tags else calibration.probabilities(scores, grounds.trust, likeness)
        ranked = {names[index]: float(probabilities[index]) for index in np.argsort(-scores, kind="stable")}
        known = None
        if not grounds.familiar:
            remarks.append(grounds.doubt)
        elif likeness is not None and calibration.stranger_below is not None:
            known = likeness >= calibration.stranger_below
            remarks += [WEAK_MATCH] * (known and likeness < (calibration.doubtful_below or 0))
        embeddings = identifier.embeddings(total)
        return Identification(
            next(iter(ranked)),
            ranked,
            known,
            likeness,
            remarks,
            # An older model keeps its width, so that embeddings which it gave before still compare with new ones.
            embedding=(compact(embeddings) if self.training_set else embeddings)[0],
            familiar=grounds.familiar if self.calibration.reach else None,
            seconds_used=float(traits["seconds"][0]),
        )

    def identify_many(
        self,
        sounds: Iterable[AudioInput | str | PathLike[str]],
        timeline: bool = False,
        *,
        references: References = None,
    ) -> Iterator[Identification | ViolinidError]:
        """An answer or an error for each, in order, using every core."""
        listed = [sound if isinstance(sound, AudioInput) else self.audio_input(sound) for sound in sounds]
        model = self.with_references(references)
        for sound, take in zip(listed, model._summariser.takes(listed, timeline), strict=True):
            yield take if isinstance(take, ViolinidError) else model._decide(take, sound)

    def identify(
        self,
        audio: Audio | None,
        rate: int | None = None,
        *,
        piece: str | None = None,
        notes: str | PathLike[str] | None = None,
        regions: str | PathLike[str] | None = None,
        timeline: bool = False,
        references: References = None,
    ) -> Identification:
        """Name the player of a file, or of an array with its ``rate``.

        ``piece`` turns timing features on. ``notes`` and ``regions`` are label files that replace what would be
        found automatically; with ``notes``, ``audio`` may be None. ``references`` are those of ``with_references``,
        which reads them once for many calls. Raises ViolinidError for unusable input.
        """
        (answer,) = self.identify_many(
            [self.audio_input(audio, rate, piece, notes, regions)], timeline, references=references
        )
        if isinstance(answer, ViolinidError):
            raise answer
        return answer

    def embed(self, audio: Audio, rate: int | None = None, *, references: References = None) -> np.ndarray:
        """A unit vector for the playing in a file or array."""
        embedding = self.identify(audio, rate, references=references).embedding
        if embedding is None:
            raise ViolinidError(f"{'The array' if isinstance(audio, np.ndarray) else audio}: {NO_VIOLIN}")
        return embedding

    def verify(
        self, first: Audio, second: Audio, rate: int | None = None, *, references: References = None
    ) -> Verification:
        """Whether two takes are by one player, who need not be known to the model."""
        model, sounds = self.with_references(references), [self.audio_input(each, rate) for each in (first, second)]
        extracted = extract_all(sounds, self.preparation, [Gestures(), *self.identifier.extractors])
        grounds, embeddings = [], []
        for audio, (windows, traits, *_) in zip((first, second), model._summariser.each(extracted), strict=True):
            if not self.identifier.has_evidence(total := windows.stats.total())[0]:
                raise ViolinidError(f"{'The array' if isinstance(audio, np.ndarray) else audio}: {NO_VIOLIN}")
            grounds.append(model._grounds(total, traits))
            embeddings.append(compact(model.identifier.embeddings(total)))
        pair = compare_pairs(model.identifier, extracted, np.vstack(embeddings))
        weakest = min(grounds, key=lambda each: each.trust)
        if not weakest.familiar:
            return Verification(float(pair.similarity[0]), None, None, [weakest.doubt])
        probability, same = self.calibration.one_player(pair, weakest.trust)
        remarks = [NO_PAIRS if probability is None else TOO_COMMON] * (same is None)
        return Verification(float(pair.similarity[0]), probability, same, remarks)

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
        extracted = extract_all(sounds, self.preparation, [*extractors, Measurements()])
        for each, windows in zip(extracted, self.identifier.summarise(extracted), strict=True):
            if not self.identifier.has_evidence(windows.stats.total())[0]:
                raise ViolinidError(f"{each.take if each.take.has_pitch else 'An array'}: {NO_VIOLIN} Leave it out.")
        copies = [
            replace(sound, take=channel_copy(each, copy, 0))
            for copy in range(self.identifier.copies)
            for sound, each in zip(sounds, extracted, strict=True)
            if not each.take.curve_only
        ]
        newcomer = TrainingSet.of([each.features for each in extracted], np.full(len(extracted), len(self.classes)))
        return replace(
            self,
            identifier=self.identifier.enrolled(name, extracted + extract_all(copies, self.preparation, extractors)),
            styles=self.styles | {name: style_of(each.features for each in extracted)},
            training_set=self.training_set and self.training_set + newcomer,
            about=self.about | {"enrolled": [*self.about.get("enrolled", []), name]},
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file. It takes the place of an older one only once it is whole."""
        content = {
            "method": stored_name(self.identifier),
            "classes": self.classes,
            "state": self.identifier.state(),
            "preparation": self.preparation.state(),
            "calibration": asdict(self.calibration),
            "styles": self.styles,
            "about": self.about,
            "training_set": self.training_set and self.training_set.state(),
        }
        write_model_file(Path(path), content)
