"""A take is analysed in sections of about two minutes, so that memory does not grow with its length."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from violinid.analysis import pitch, presence
from violinid.analysis.annotations import read_annotation
from violinid.analysis.curves import curve_blocks, read_curve, track_with_curve
from violinid.analysis.detector import Detection, detect
from violinid.analysis.double_stops import upper_voice
from violinid.analysis.melodia import track_with_melodia
from violinid.analysis.segment import find_notes, notes_from_annotation
from violinid.analysis.separator import accompaniment_of
from violinid.audio import decode
from violinid.audio.dsp import inside, joined
from violinid.audio.effects import through_random_channel
from violinid.audio.loudness import loudness_gain
from violinid.audio.remix import remixed
from violinid.core.errors import require_choice
from violinid.core.hardware import CPU
from violinid.core.take import Take

SECTION_SECONDS = 120


@dataclass(frozen=True)
class Preparation:
    """What is done to audio before any method gets it: the same in training and in use."""

    keep: str = "violin"  # Or "sound", which skips only silence, or "all".
    normalise: bool = True
    tracker: str = "comb"
    separate: bool | None = None  # Whether an accompaniment is taken out; by default only where a violin is kept.
    device: torch.device = field(default=CPU, compare=False, repr=False)  # Of tracking, detection and separation.

    def __post_init__(self) -> None:
        require_choice("data.keep", self.keep, ("violin", "sound", "all"))
        require_choice("data.tracker", self.tracker, ("comb", "melodia"))

    @property
    def separates(self) -> bool:
        """Whether the violin is taken out of the mix wherever others play with it."""
        return self.keep == "violin" if self.separate is None else self.separate

    def state(self) -> dict[str, Any]:
        """What a model file keeps of it."""
        return {name: value for name, value in asdict(self).items() if name != "device"}


AS_RECORDED = Preparation("all", normalise=False)


class Section:
    """Audio with its analyses, each made when first needed. Times count from the section's start.

    For a take that is only a pitch curve, the samples are the curve's frames, and nothing may ask for sound.
    """

    def __init__(
        self,
        samples: np.ndarray,
        rate: int,
        offset: float,
        take: Take,
        preparation: Preparation,
        annotation: np.ndarray | None,
        curve: np.ndarray | None = None,
    ) -> None:
        self.rate, self.offset, self.take, self.preparation = rate, offset, take, preparation
        self.seconds = len(samples) / rate
        self.recorded = samples
        self._annotation = None if annotation is None else annotation - offset
        self._curve = None if curve is None else curve[round(offset * pitch.FRAME_RATE) :]

    @cached_property
    def _source(self) -> np.ndarray:
        """The samples as recorded or, for a training copy, as remixed or as passed through a random channel."""
        if self.take.channel is None:
            return self.recorded
        seed = self.take.channel + int(self.offset)
        if self.take.remix:
            return remixed(self.recorded, self.rate, self.take.remix, seed)
        return through_random_channel(self.recorded, self.rate, seed)

    @cached_property
    def _analysed(self) -> np.ndarray:
        """At the one rate that is asked for again and again."""
        return decode.resample(self._source, self.rate, pitch.RATE)

    def _mixture_at(self, rate: int) -> np.ndarray:
        return self._analysed if rate == pitch.RATE else decode.resample(self._source, self.rate, rate)

    def _at(self, rate: int) -> np.ndarray:
        if self._accompaniment is None:
            return self._mixture_at(rate)
        # Subtracting it leaves all above 8 kHz to the violin, which has most of what is there.
        violin, rest = self._mixture_at(rate).copy(), decode.resample(self._accompaniment, pitch.RATE, rate)
        violin[: len(rest)] -= rest[: len(violin)]
        return violin

    def _tracked(self, samples: np.ndarray) -> pitch.PitchTrack:
        if self._curve is not None:
            return track_with_curve(self._curve, samples)
        if self.preparation.tracker == "melodia":
            return track_with_melodia(samples)
        power = pitch.spectra(samples, self.preparation.device)
        return upper_voice(power, pitch.follow(power))

    @cached_property
    def _spectra(self) -> Tensor:
        return pitch.spectra(self._analysed, self.preparation.device)

    @cached_property
    def _salient(self) -> pitch.PitchTrack:
        """The mixture's most salient line."""
        return pitch.follow(self._spectra)

    @cached_property
    def _detection(self) -> Detection:
        return detect(self._spectra, self._salient)

    @cached_property
    def _mixture_pitch(self) -> pitch.PitchTrack:
        if self.take.curve_only:
            return track_with_curve(self.recorded, None)
        if self._curve is None and self.preparation.tracker == "comb":
            return upper_voice(self._spectra, self._salient)
        return self._tracked(self._analysed)

    @cached_property
    def _accompaniment(self) -> np.ndarray | None:
        """All but the violin, at 16 kHz; None where nothing is to be taken away."""
        if not self.preparation.separates or self.take.curve_only:
            return None
        amount = presence.accompanied(self._detection, self.kept)
        if not amount.any():
            return None
        guide = self._salient if self._curve is None else self._mixture_pitch
        return accompaniment_of(self._analysed, guide, amount, self.preparation.device)

    def _kept_part(self, samples: np.ndarray, rate: int) -> np.ndarray:
        return np.concatenate(
            [samples[:0], *(samples[first:last] for first, last in np.rint(self.kept * rate).astype(int))]
        )

    @cached_property
    def gain(self) -> np.float32:
        """The factor that brings the playing to the standard loudness."""
        if not self.preparation.normalise:
            return np.float32(1)
        return np.float32(loudness_gain(self._kept_part(self._at(pitch.RATE), pitch.RATE), pitch.RATE))

    def at(self, rate: int) -> np.ndarray:
        """All of the section at the standard loudness, with the violin separated wherever it is accompanied."""
        return self._at(rate) * self.gain

    def playing(self, rate: int) -> np.ndarray:
        """The kept spans, joined, at the standard loudness."""
        return self._kept_part(self._at(rate), rate) * self.gain

    def mixture(self, rate: int) -> np.ndarray:
        """Like ``at``, but with the accompaniment left in."""
        return self._mixture_at(rate) * self.gain

    def stems(self) -> tuple[np.ndarray, np.ndarray]:
        """The violin and the rest, at the recording's own rate and level. They add up to the recording."""
        plays = inside(np.arange(len(self._salient.midi)) / pitch.FRAME_RATE, joined(self.kept))
        violin, gains, places = self._at(self.rate).copy(), presence.faded(plays), np.arange(len(plays))
        for first in range(0, len(violin), self.rate):
            frames = np.arange(first, min(first + self.rate, len(violin))) * (pitch.FRAME_RATE / self.rate)
            violin[first : first + self.rate] *= np.interp(frames, places, gains)
        return violin, self._source - violin

    @cached_property
    def pitch(self) -> pitch.PitchTrack:
        """The violin's pitch and partials, measured after separation."""
        track = self._mixture_pitch if self._accompaniment is None else None
        vars(self).pop("_spectra", None)  # They are the largest thing held, and have now served.
        return track or self._tracked(self._at(pitch.RATE))

    @cached_property
    def kept(self) -> np.ndarray:
        """(n, 2) spans that count as playing. What the user marked wins over the detector."""
        if self.take.regions is not None:
            spans = np.reshape(self.take.regions, (-1, 2)) - self.offset
        elif self.preparation.keep == "all":
            spans = np.array([[0, self.seconds]])
        elif self._annotation is not None:
            spans = presence.around(self.notes)
        elif self.take.pitch:
            spans = presence.voiced(self._mixture_pitch)
        elif self.preparation.keep == "violin":
            spans = presence.solo_violin(self._salient, self._detection)
        else:
            spans = presence.sounding(self._mixture_pitch)
        spans = spans.clip(0, self.seconds)
        return spans[spans[:, 1] - spans[:, 0] > 1 / pitch.FRAME_RATE]

    @cached_property
    def notes(self) -> np.ndarray:
        """(n, 2) note onsets and ends, sorted."""
        if self._annotation is None:
            return find_notes(self.pitch, self.kept)
        return notes_from_annotation(self._annotation, self._mixture_pitch, self.seconds)


def _taken(blocks: list[np.ndarray], count: int) -> np.ndarray:
    """The first ``count`` samples, which leave the list."""
    parts = []
    while count >= len(blocks[0]):
        count -= len(blocks[0])
        parts.append(blocks.pop(0))
    last, blocks[0] = np.split(blocks[0], [count])
    return np.concatenate([*parts, last])


def cut(blocks: Iterable[np.ndarray], rate: int, take: Take, preparation: Preparation) -> Iterator[Section]:
    """Sections of two minutes, the last of up to three, so that none is left too short to judge."""
    annotation = read_annotation(take.notes, take.notes_format, take.path) if take.notes else None
    curve = read_curve(take.pitch) if take.pitch and take.path else None
    length = SECTION_SECONDS * rate
    held: list[np.ndarray] = []
    offset = take.start
    for block in blocks:
        held.append(block)
        while sum(map(len, held)) > 1.5 * length:
            yield Section(_taken(held, length), rate, offset, take, preparation, annotation, curve)
            offset += SECTION_SECONDS
    if sum(map(len, held)):
        yield Section(np.concatenate(held), rate, offset, take, preparation, annotation, curve)


def sections(take: Take, preparation: Preparation) -> Iterator[Section]:
    """A take's sections in order, read as they are needed."""
    if take.path:
        rate = decode.probe(take.path).rate
        yield from cut(decode.blocks(take.path, rate, take.start, take.end), rate, take, preparation)
    elif take.pitch:
        yield from cut(curve_blocks(take.pitch, take.start, take.end), pitch.FRAME_RATE, take, preparation)
