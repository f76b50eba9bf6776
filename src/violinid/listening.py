"""Hearing new audio, a few sections at a time and with no cache, so that memory stays flat."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from violinid.audio import decode
from violinid.audio.section import SECTION_SECONDS, Preparation, Section, cut, sections
from violinid.data.cache import Extractor, Features, distinct
from violinid.data.overview import Kept
from violinid.data.take import Take
from violinid.errors import ViolinidError
from violinid.methods.base import Heard
from violinid.parallel import threaded

LOWEST_RATE = 4_000
SECONDS_AT_ONCE = 40


@dataclass(frozen=True)
class Sound:
    """A take, with its samples if they do not come from its file."""

    take: Take
    samples: np.ndarray | None = None
    rate: int = 0

    @classmethod
    def from_array(cls, take: Take, samples: np.ndarray, rate: int | None) -> "Sound":
        if not rate or rate < LOWEST_RATE:
            raise ViolinidError("An array needs its sample rate in Hz: identify(samples, rate).")
        samples = np.asarray(samples)
        if (
            samples.ndim not in (1, 2)
            or not samples.size
            or samples.dtype.kind not in "fi"
            or not np.isfinite(samples).all()
        ):
            raise ViolinidError(
                "Audio must be finite floats or signed integers, as (samples,), (samples, "
                "channels) or (channels, samples)."
            )
        scale = np.float32(1 if samples.dtype.kind == "f" else -np.iinfo(samples.dtype).min)
        mono = samples if samples.ndim == 1 else samples.mean(int(np.argmin(samples.shape)), dtype=np.float32)
        return cls(take, mono.astype(np.float32) / scale, int(rate))

    def sections(self, preparation: Preparation) -> Iterator[Section]:
        if self.samples is not None:
            step = decode.BLOCK_SECONDS * self.rate
            yield from cut(
                (self.samples[at : at + step] for at in range(0, len(self.samples), step)),
                self.rate,
                self.take,
                preparation,
            )
        else:
            yield from sections(self.take, preparation)


Outcome = tuple[int, Heard | ViolinidError]


def _jobs(
    sounds: Iterable[Sound], preparation: Preparation
) -> Iterator[tuple[int, Take, Iterable[Section] | ViolinidError]]:
    """A short file is one job, decoded by its worker. A long one is decoded here, and each section is a job."""
    for number, sound in enumerate(sounds):
        try:
            seconds = decode.probe(sound.take.path).seconds if sound.take.path else np.inf
            if seconds <= 1.5 * SECTION_SECONDS or not (sound.take.path or sound.rate):
                yield number, sound.take, sound.sections(preparation)
            else:
                yield from ((number, sound.take, [section]) for section in sound.sections(preparation))
        except ViolinidError as error:
            yield number, sound.take, error


def _joined(parts: Sequence[Features]) -> Features:
    return {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}


def _extract(extractors: Sequence[Extractor], job: tuple[int, Take, Iterable[Section] | ViolinidError]) -> Outcome:
    number, take, work = job
    if isinstance(work, ViolinidError):
        return number, work
    try:
        parts = [
            {name: array for extractor in extractors for name, array in extractor(section).items()} for section in work
        ]
    except ViolinidError as error:
        return number, error
    if take.path and not parts:
        return number, ViolinidError(f"{take} holds no audio. Export it again.")
    return number, Heard(take, _joined(parts))


def listen(
    sounds: Iterable[Sound], preparation: Preparation, extractors: Sequence[Extractor], whole: bool = False
) -> Iterator[Outcome]:
    """Each sound's number with its error, or its features: section by section unless ``whole``."""
    outcomes = threaded(partial(_extract, distinct([Kept(), *extractors])), _jobs(sounds, preparation))
    if not whole:
        yield from outcomes
        return
    for number, own in groupby(outcomes, key=lambda outcome: outcome[0]):
        parts = [part for _, part in own]
        heard = [part for part in parts if isinstance(part, Heard)]
        yield (
            number,
            parts[-1] if len(heard) < len(parts) else Heard(heard[0].take, _joined([part.features for part in heard])),
        )


def gathered(outcomes: Iterable[Outcome]) -> Iterator[list[Outcome]]:
    """Groups that reach across short files, so that a network's batches are full."""
    group: list[Outcome] = []
    for outcome in outcomes:
        group.append(outcome)
        seconds = sum(np.sum(each.features.get("seconds", 0)) for _, each in group if isinstance(each, Heard))
        if seconds >= SECONDS_AT_ONCE:
            yield group
            group = []
    yield group


def hear_all(sounds: Iterable[Sound], preparation: Preparation, extractors: Sequence[Extractor]) -> list[Heard]:
    """Every sound whole, or the first error."""
    heard = []
    for _, outcome in listen(sounds, preparation, extractors, whole=True):
        if isinstance(outcome, ViolinidError):
            raise outcome
        heard.append(outcome)
    return heard
