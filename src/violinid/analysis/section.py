"""A take is heard in sections of about two minutes, so that memory does not grow with its length."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from violinid.analysis import pitch, presence
from violinid.analysis.annotations import read_annotation
from violinid.analysis.curves import curve_blocks, read_curve, track_with_curve
from violinid.analysis.melodia import track_with_melodia
from violinid.analysis.segment import find_notes, notes_from_annotation
from violinid.audio import decode
from violinid.audio.effects import through_random_channel
from violinid.audio.loudness import loudness_gain
from violinid.core.errors import require_choice
from violinid.core.take import Take

SECTION_SECONDS = 120


@dataclass(frozen=True)
class Preparation:
    """What is done to audio before any method hears it: the same in training and in use."""

    keep: str = "violin"  # Or "sound", which skips only silence, or "all".
    normalise: bool = True
    tracker: str = "comb"

    def __post_init__(self) -> None:
        require_choice("data.keep", self.keep, ("violin", "sound", "all"))
        require_choice("data.tracker", self.tracker, ("comb", "melodia"))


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
        self._resampled: dict[int, np.ndarray] = {}

    def _at(self, rate: int) -> np.ndarray:
        if not self._resampled and self.take.channel is not None:
            self._resampled[self.rate] = through_random_channel(
                self.recorded, self.rate, self.take.channel + int(self.offset)
            )
        if rate not in self._resampled:
            self._resampled[rate] = decode.resample(self._resampled.get(self.rate, self.recorded), self.rate, rate)
        return self._resampled[rate]

    def _kept_part(self, samples: np.ndarray, rate: int) -> np.ndarray:
        return np.concatenate(
            [samples[:0], *(samples[first:last] for first, last in np.rint(self.kept * rate).astype(int))]
        )

    @cached_property
    def gain(self) -> np.float32:
        if not self.preparation.normalise:
            return np.float32(1)
        return np.float32(loudness_gain(self._kept_part(self._at(pitch.RATE), pitch.RATE), pitch.RATE))

    def at(self, rate: int) -> np.ndarray:
        """All of the section, at the standard loudness."""
        return self._at(rate) * self.gain

    def playing(self, rate: int) -> np.ndarray:
        """The kept spans, joined, at the standard loudness."""
        return self._kept_part(self._at(rate), rate) * self.gain

    @cached_property
    def pitch(self) -> pitch.PitchTrack:
        if self.take.curve_only:
            return track_with_curve(self.recorded, None)
        if self._curve is not None:
            return track_with_curve(self._curve, self._at(pitch.RATE))
        tracker = track_with_melodia if self.preparation.tracker == "melodia" else pitch.track_pitch
        return tracker(self._at(pitch.RATE))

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
            spans = presence.voiced(self.pitch)
        else:
            spans = (presence.solo_violin if self.preparation.keep == "violin" else presence.sounding)(self.pitch)
        spans = spans.clip(0, self.seconds)
        return spans[spans[:, 1] - spans[:, 0] > 1 / pitch.FRAME_RATE]

    @cached_property
    def notes(self) -> np.ndarray:
        """(n, 2) note onsets and ends, sorted."""
        if self._annotation is None:
            return find_notes(self.pitch, self.kept)
        return notes_from_annotation(self._annotation, self.pitch, self.seconds)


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
            samples = np.concatenate(held)
            yield Section(samples[:length], rate, offset, take, preparation, annotation, curve)
            held, offset = [samples[length:]], offset + SECTION_SECONDS
    if sum(map(len, held)):
        yield Section(np.concatenate(held), rate, offset, take, preparation, annotation, curve)


def sections(take: Take, preparation: Preparation) -> Iterator[Section]:
    if take.path:
        rate = decode.probe(take.path).rate
        yield from cut(decode.blocks(take.path, rate, take.start, take.end), rate, take, preparation)
    elif take.pitch:
        yield from cut(curve_blocks(take.pitch, take.start, take.end), pitch.FRAME_RATE, take, preparation)
