"""Extracting features from new audio, a few sections at a time and with no cache, so that memory stays flat."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby, islice
from typing import NamedTuple

import numpy as np

from violinid.allocator import return_free_pages
from violinid.analysis.section import SECTION_SECONDS, Preparation, Section, cut, sections
from violinid.audio import decode
from violinid.audio.channels import mono_blocks
from violinid.core.errors import ViolinidError
from violinid.core.parallel import threaded
from violinid.core.protocols import Features
from violinid.core.take import Take
from violinid.features.extractor import Extractor, applicable, distinct
from violinid.features.overview import Kept
from violinid.methods.base import TakeFeatures

LOWEST_RATE = 4_000
SECONDS_AT_ONCE = 40


@dataclass(frozen=True)
class AudioInput:
    """A take, with its samples if they do not come from its file."""

    take: Take
    samples: np.ndarray | None = None
    rate: int = 0

    @classmethod
    def from_array(cls, take: Take, samples: np.ndarray, rate: int | None) -> "AudioInput":
        """From floats or signed integers at ``rate`` Hz, with channels on either axis. Raises ViolinidError."""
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
        rows = samples[None] if samples.ndim == 1 else np.moveaxis(samples, int(np.argmin(samples.shape)), 0)
        step = decode.BLOCK_SECONDS * int(rate)
        blocks = (list(rows[:, at : at + step].astype(np.float32) / scale) for at in range(0, rows.shape[1], step))
        return cls(take, np.concatenate(list(mono_blocks(blocks))), int(rate))

    def part(self, spans: np.ndarray) -> "AudioInput":
        """The take with nothing but these sorted (n, 2) spans, in seconds, as its playing."""
        start, end = float(spans[0, 0]), float(spans[-1, 1])
        regions = tuple((first, last) for first, last in spans.tolist())
        take = replace(self.take, start=start, end=end, regions=regions, piece="")
        samples = None if self.samples is None else self.samples[round(start * self.rate) : round(end * self.rate)]
        return AudioInput(take, samples, self.rate)

    def sections(self, preparation: Preparation) -> Iterator[Section]:
        """The take in sections of about two minutes, each decoded when it is asked for."""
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


Outcome = tuple[int, TakeFeatures | ViolinidError]


class _Job(NamedTuple):
    number: int
    take: Take
    work: Iterable[Section] | ViolinidError
    seconds: float = SECTION_SECONDS  # Roughly.


def _jobs(sounds: Iterable[AudioInput], preparation: Preparation) -> Iterator[_Job]:
    """A short file is one job, decoded by its worker. A long one is decoded here, and each section is a job.

    Every sound gets a job, even one that turns out empty, or later answers would attach to the wrong file.
    """
    for number, sound in enumerate(sounds):
        try:
            # The header only shares out the work. Measuring the length would hold up the workers.
            seconds = decode.probe(sound.take.path).rough_seconds if sound.take.path else np.inf
            if seconds <= 1.5 * SECTION_SECONDS or not (sound.take.path or sound.rate):
                yield _Job(number, sound.take, sound.sections(preparation), seconds)
            else:
                found = sound.sections(preparation)
                first = list(islice(found, 1))
                yield _Job(number, sound.take, first, sum(section.seconds for section in first))
                for section in found:
                    return_free_pages()
                    yield _Job(number, sound.take, [section])
        except ViolinidError as error:
            yield _Job(number, sound.take, error)


def _batched(jobs: Iterable[_Job]) -> Iterator[list[_Job]]:
    group: list[_Job] = []
    for job in jobs:
        group.append(job)
        if sum(each.seconds for each in group) >= SECONDS_AT_ONCE:
            yield group
            group = []
    yield group


def _joined(parts: Sequence[Features]) -> Features:
    return {name: np.concatenate([part[name] for part in parts]) for name in (parts[0] if parts else ())}


def _extract(extractors: Sequence[Extractor], job: _Job) -> list[Outcome]:
    number, take, work, _ = job
    if isinstance(work, ViolinidError):
        return [(number, work)]
    extractors = applicable(distinct([Kept(), *extractors]), take)
    try:
        parts = [
            {name: array for extractor in extractors for name, array in extractor(section).items()} for section in work
        ]
    except ViolinidError as error:
        return [(number, error)]
    if take.has_pitch and not parts:
        return [(number, ViolinidError(f"{take} holds no audio. Export it again."))]
    return [(number, TakeFeatures(take, part)) for part in (parts if take.path else [_joined(parts)])]


def _whole(parts: list[TakeFeatures | ViolinidError]) -> TakeFeatures | ViolinidError:
    extracted = [part for part in parts if isinstance(part, TakeFeatures)]
    if len(extracted) < len(parts):
        return next(part for part in parts if isinstance(part, ViolinidError))
    if len(extracted) > 1:
        return_free_pages()
    return TakeFeatures(extracted[0].take, _joined([part.features for part in extracted]))


def extract(
    sounds: Iterable[AudioInput], preparation: Preparation, extractors: Sequence[Extractor], whole: bool = False
) -> Iterator[Outcome]:
    """Each sound's number with its error, or its features: section by section unless ``whole``."""
    outcomes = chain.from_iterable(threaded(partial(_extract, extractors), _jobs(sounds, preparation)))
    if not whole:
        yield from outcomes
        return
    for number, own in groupby(outcomes, key=lambda outcome: outcome[0]):
        yield number, _whole([part for _, part in own])


def extract_then[Result](
    finish: Callable[[list[Outcome]], Result],
    sounds: Iterable[AudioInput],
    preparation: Preparation,
    extractors: Sequence[Extractor],
) -> Iterator[Result]:
    """``finish`` of the outcomes of ``extract``, in groups that reach across short files to fill a network's batches.

    One worker does both for a group. Two pools of workers would wait on each other for the interpreter.
    """

    def work(group: list[_Job]) -> Result:
        return finish([outcome for job in group for outcome in _extract(extractors, job)])

    return threaded(work, _batched(_jobs(sounds, preparation)))


def extract_all(
    sounds: Iterable[AudioInput], preparation: Preparation, extractors: Sequence[Extractor]
) -> list[TakeFeatures]:
    """Every sound whole, or the first error."""
    extracted = []
    for _, outcome in extract(sounds, preparation, extractors, whole=True):
        if isinstance(outcome, ViolinidError):
            raise outcome
        extracted.append(outcome)
    return extracted
