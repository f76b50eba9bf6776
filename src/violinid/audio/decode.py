"""The one audio reader: whatever FFmpeg can take sound from, as mono float32."""

import logging
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
import soxr

from violinid.audio.channels import mono_blocks
from violinid.audio.container import NoSound, Part, is_sure, opened
from violinid.audio.frames import MOST_HOURS, Damaged, Frames
from violinid.audio.timeline import SLACK_SECONDS, Timeline, timelines
from violinid.core.errors import ViolinidError

log = logging.getLogger(__name__)
# A suffix never decides how a file is read. It only says that one which cannot be read is an error, not clutter.
SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".caf", ".flac", ".wv", ".ape", ".tta"),
    *(".mp3", ".mp2", ".ogg", ".oga", ".opus", ".m4a", ".m4b", ".aac", ".wma", ".mka", ".ac3", ".amr", ".dsf"),
}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".wmv", ".mpg", ".mpeg", ".mts", ".m2ts", ".3gp"}
BLOCK_SECONDS = 10
SEEK_LEAD_SECONDS = 0.5  # Lossy decoders need a few frames to settle after a seek.
REMEMBERED_FILES = 2**18  # All of the largest source set, whose tracks are cropped again in every epoch.


@dataclass(frozen=True, slots=True)
class AudioInfo:
    """A file's sample rate in Hz, its measured length, and the album in its tags."""

    rate: int
    seconds: float
    album: str
    timelines: tuple[Timeline, ...]


def is_recording(path: Path) -> bool:
    """Whether a file met in a folder is a take: it has sound, or it is named like a recording and is broken."""
    suffix = path.suffix.lower()
    try:
        return suffix in SUFFIXES or (path.is_file() and is_sure(Part(path, 0, path.stat().st_size)))
    except ViolinidError as error:
        return suffix in VIDEO_SUFFIXES and not isinstance(error, NoSound)


@lru_cache(REMEMBERED_FILES)
def _measure(path: Path, size: int, stamp: tuple[int, ...]) -> AudioInfo:
    found = tuple(timelines(Part(path, 0, size)))
    return AudioInfo(found[0].rate, sum(each.seconds for each in found), found[0].album, found)


def probe(path: Path) -> AudioInfo:
    """Measure a file, once while it stays unchanged. Raises ViolinidError if it is unreadable, cut or overlong."""
    if not path.is_file():
        raise ViolinidError(f"{path} does not exist. Check the path.")
    stat = path.stat()
    return _measure(path, stat.st_size, (stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns))


def _as_floats(frame: av.AudioFrame) -> np.ndarray:
    """(samples, channels), with full scale at 1."""
    dtype, count = np.dtype(av.audio.frame.format_dtypes[frame.format.name]), frame.layout.nb_channels
    if frame.format.is_planar:
        raw = np.stack([np.frombuffer(plane, dtype, frame.samples) for plane in frame.planes]).T
    else:
        raw = np.frombuffer(frame.planes[0], dtype, frame.samples * count).reshape(-1, count)
    if dtype.kind == "f":
        return raw.astype(np.float32, copy=not frame.format.is_planar)
    scaled = np.multiply(raw, np.float32(2.0 ** (1 - 8 * dtype.itemsize)), dtype=np.float32)
    return scaled - 1 if dtype.kind == "u" else scaled


def _gathered(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Frames joined into blocks inside FFmpeg, which spares Python an array for each."""
    queue, held = av.AudioFifo(), 0
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # The rate, the channels or the sample format changed.
            yield from filter(None, [queue.read()])
            queue, held = av.AudioFifo(), 0
            queue.write(frame)
        held += frame.samples
        if held >= BLOCK_SECONDS * frame.rate:
            yield from filter(None, [queue.read()])
            held = 0
    yield from filter(None, [queue.read()])


def _mono_at(rate: int, frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    for own_rate, run in groupby(_gathered(frames), key=lambda frame: frame.rate):
        mixed = mono_blocks(map(_as_floats, run))
        if own_rate == rate:
            yield from mixed
        else:
            resampler = soxr.ResampleStream(own_rate, rate, 1)
            yield from map(resampler.resample_chunk, mixed)
            yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def _frames(timeline: Timeline, offset: float, start: float, end: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Frames and their times, from a little before ``start`` to ``end``, of a part that begins at ``offset``."""
    clock, path, aim = timeline.clock, timeline.part.path, start - offset - SEEK_LEAD_SECONDS
    with opened(timeline.part) as stream:
        frames = Frames(stream, path, offset)
        decoded = iter(frames)
        if clock and aim > 0:
            stamp, seconds = clock[bisect_right(clock, aim, key=lambda pair: pair[1]) - 1]
            stream.container.seek(int((stamp + aim - seconds) / stream.time_base), stream=stream)  # type: ignore[union-attr]
            first = next(decoded, None)
            if first and first.time is not None:
                stamp, seconds = clock[max(bisect_right(clock, (first.time, math.inf)) - 1, 0)]
                frames.seconds, frames.settles_at = offset + seconds + first.time - stamp, start
            if not first or first.time is None or frames.seconds > start - SEEK_LEAD_SECONDS / 2:
                yield from _frames(replace(timeline, clock=()), offset, start, end)  # Some formats seek loosely.
                return
            decoded = chain([first], decoded)
        for frame in decoded:
            if frames.seconds + frame.samples / frame.rate > start - SEEK_LEAD_SECONDS:
                yield frames.seconds, frame
                if frames.seconds + frame.samples / frame.rate >= end:
                    return
        if frames.seconds < offset + timeline.seconds - (SLACK_SECONDS if not frames.lost_bytes else 1e-3):
            raise Damaged(path, frames.seconds)


def blocks(path: Path, rate: int, start: float = 0.0, end: float = math.inf) -> Iterator[np.ndarray]:
    """Consecutive mono blocks from ``start`` to ``end`` seconds. ``rate`` is the file's own, from ``probe``.

    Raises ViolinidError on meeting damage.
    """
    first, last, offset = round(start * rate), round(min(end, MOST_HOURS * 3600) * rate), 0.0
    for timeline in probe(path).timelines:
        if offset < end and start < offset + timeline.seconds:
            timed = _frames(timeline, offset, start, last / rate)
            begins, frame = next(timed, (0.0, None))
            position = round(begins * rate)
            for samples in _mono_at(rate, chain([frame] if frame else [], (frame for _, frame in timed))):
                if not np.isfinite(samples).all():
                    raise ViolinidError(f"{path} holds samples that are not numbers. Export it again.")
                yield samples[max(first - position, 0) : max(last - position, 0)]
                position += len(samples)
        offset += timeline.seconds


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """Mono ``samples`` at another rate, in Hz."""
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


def read(path: Path, rate: int, start: float = 0.0, end: float = math.inf) -> np.ndarray:
    """The audio from ``start`` to ``end`` seconds, at ``rate``. Only that part is decoded."""
    own_rate = probe(path).rate
    return resample(np.concatenate([np.empty(0, np.float32), *blocks(path, own_rate, start, end)]), own_rate, rate)


def read_or_silence(path: Path, rate: int, first: int, count: int) -> np.ndarray:
    """``count`` samples from ``first`` on, for training with no cache, where damage shows only when it is met.

    A damaged crop is reported and is silent: one among millions must not end a run.
    """
    try:
        return read(path, rate, first / rate, (first + count) / rate)
    except Damaged as error:
        log.warning("A crop is left silent: %s", error)
        return np.zeros(count, np.float32)
