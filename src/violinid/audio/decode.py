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

from violinid.audio.channels import Channels, mono_blocks
from violinid.audio.container import NoSound, Part, container_of, is_sure, opened
from violinid.audio.frames import MOST_HOURS, Damaged, Frames, TagMet, too_long
from violinid.audio.timeline import SLACK_SECONDS, Timeline, timelines, to_the_end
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
USUAL_BYTES_A_SECOND = 16_000
REMEMBERED_FILES = 2**18  # All of the largest source set, whose tracks are cropped again in every epoch.


@dataclass(frozen=True, slots=True)
class AudioInfo:
    """A file in one state, with its sample rate in Hz and the album in its tags."""

    path: Path
    stamp: tuple[int, ...]  # Its size comes first.
    rate: int
    album: str
    format: str
    rough_seconds: float  # What the header says or FFmpeg guesses. It is good for estimates only.

    @property
    def whole(self) -> Part:
        """All of its bytes."""
        return Part(self.path, 0, self.stamp[0])

    @property
    def seconds(self) -> float:
        """The length, measured when first asked for. Raises ViolinidError if the file is cut short or overlong."""
        return sum(timeline.seconds for timeline in _timelines(self))


@lru_cache(REMEMBERED_FILES)
def _timelines(info: AudioInfo) -> tuple[Timeline, ...]:
    return tuple(timelines(info.whole))


def is_recording(path: Path) -> bool:
    """Whether a file met in a folder is a take: it has sound, or it is named like a recording and is broken."""
    suffix = path.suffix.lower()
    try:
        return suffix in SUFFIXES or (path.is_file() and is_sure(Part(path, 0, path.stat().st_size)))
    except ViolinidError as error:
        return suffix in VIDEO_SUFFIXES and not isinstance(error, NoSound)


@lru_cache(REMEMBERED_FILES)
def _header(path: Path, stamp: tuple[int, ...]) -> AudioInfo:
    with opened(Part(path, 0, stamp[0])) as stream:
        container = container_of(stream)
        tags = {key.lower(): value for key, value in (stream.metadata | container.metadata).items()}
        # PyAV keeps bytes that are not UTF-8 as surrogates, which no result file could hold.
        album = tags.get("album", "").encode(errors="surrogateescape").decode(errors="replace")
        seconds = (container.duration or 0) / av.time_base
        seconds = seconds if 0 < seconds < stamp[0] / 100 else stamp[0] / USUAL_BYTES_A_SECOND
        return AudioInfo(path, stamp, stream.codec_context.rate, album, container.format.name, seconds)


def probe(path: Path) -> AudioInfo:
    """What a file is, remembered while it stays unchanged. Raises ViolinidError if it has no readable sound."""
    if not path.is_file():
        raise ViolinidError(f"{path} does not exist. Check the path.")
    stat = path.stat()
    return _header(path, (stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns))


def _as_floats(path: Path, frame: av.AudioFrame) -> Channels:
    """The channels, with full scale at 1."""
    dtype, count = np.dtype(av.audio.frame.format_dtypes[frame.format.name]), frame.layout.nb_channels
    if frame.format.is_planar:
        channels = [np.frombuffer(memoryview(plane), dtype, frame.samples) for plane in frame.planes]
    else:
        channels = list(np.frombuffer(memoryview(frame.planes[0]), dtype, frame.samples * count).reshape(-1, count).T)
    if dtype.kind == "f":
        if not all(np.isfinite(channel).all() for channel in channels):
            raise ViolinidError(f"{path} holds samples that are not numbers. Export it again.")
        return [np.ascontiguousarray(channel, np.float32) for channel in channels]
    scaled = [
        np.multiply(channel, np.float32(2.0 ** (1 - 8 * dtype.itemsize)), dtype=np.float32) for channel in channels
    ]
    return [channel - 1 for channel in scaled] if dtype.kind == "u" else scaled


def _gathered(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Frames joined into blocks inside FFmpeg, which spares Python an array for each."""
    queue, enough = av.AudioFifo(), 0
    for frame in frames:
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:  # The rate, the channels or the sample format changed.
            yield from filter(None, [queue.read()])
            queue, enough = av.AudioFifo(), 0
            queue.write(frame)
        enough = enough or BLOCK_SECONDS * frame.rate
        if queue.samples >= enough:
            yield from filter(None, [queue.read()])
    yield from filter(None, [queue.read()])


def _mono_at(path: Path, rate: int, frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    for own_rate, run in groupby(_gathered(frames), key=lambda frame: frame.rate):
        mixed = mono_blocks(_as_floats(path, frame) for frame in run)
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
            container_of(stream).seek(int((stamp + aim - seconds) / stream.time_base), stream=stream)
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
    info = probe(path)
    if start <= 0 and end == math.inf:  # One pass reads it and checks it.
        count = 0
        try:
            # Only a WAV's timeline tells how to open it, and that takes no pass.
            with opened(_timelines(info)[0].part if info.format == "wav" else info.whole) as stream:
                for samples in _mono_at(path, rate, to_the_end(Frames(stream, path))):
                    if (count := count + len(samples)) > MOST_HOURS * 3600 * rate:
                        raise too_long(path)
                    yield samples
            return
        except TagMet:  # The last block was still held back, so none of the padding before the join has gone out.
            start = count / rate
    first, last, offset = round(start * rate), round(min(end, MOST_HOURS * 3600) * rate), 0.0
    for timeline in _timelines(info):
        if offset < end and start < offset + timeline.seconds:
            timed = _frames(timeline, offset, start, last / rate)
            begins, frame = next(timed, (0.0, None))
            position = round(begins * rate)
            for samples in _mono_at(path, rate, chain([frame] if frame else [], (frame for _, frame in timed))):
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
