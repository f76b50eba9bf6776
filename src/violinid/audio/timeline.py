"""How long a file really is, and where to seek in it: measured from its packets, never taken from a header."""

import logging
import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import av

from violinid.audio.container import (
    Part,
    container_of,
    is_alone,
    is_sure,
    opened,
    stated_seconds,
    unreadable,
    wav_shortfall,
)
from violinid.audio.frames import (
    EDGE_BYTES,
    MOST_HOURS,
    SYNC_BYTE,
    Damaged,
    Frames,
    TagMet,
    packets,
    refuse_tag,
    too_long,
)
from violinid.core.errors import ViolinidError

log = logging.getLogger(__name__)
DRIFT_SECONDS = 0.002
SLACK_SECONDS = 0.25  # A header may count the encoder's lead-in and padding.
ENDING_PACKETS = 4
OGG_PAGE_BYTES = 2**16
PLAIN_FORMATS = ("wav", "aiff", "caf", "w64")

Clock = tuple[tuple[float, float], ...]


@dataclass(frozen=True, slots=True)
class Timeline:
    """One part of a file. ``clock`` pairs its timestamps with seconds of sound, and is empty if they repeat."""

    part: Part
    seconds: float
    clock: Clock


def _is_wav(stream: av.AudioStream) -> bool:
    return stream.container.format.name == "wav"


def _unread(stream: av.AudioStream, last: av.Packet) -> int:
    """The bytes after the last packet, in a file that holds nothing but this stream."""
    size = container_of(stream).size
    return size - last.pos - last.size if is_alone(stream) and last.pos is not None and size else 0


def _stops_early(stream: av.AudioStream, last: av.Packet) -> bool:
    """Whether the packets end long before the file, in the formats that state no length and skip damage silently."""
    name = stream.container.format.name
    streamed = name == "ogg" or ("matroska" in name and stated_seconds(stream) is None)
    return streamed and _unread(stream, last) > OGG_PAGE_BYTES


def _skim(stream: av.AudioStream, path: Path) -> Clock:
    """The clock of a file whose packets follow each other exactly, else none.

    Only the first and the last packets are decoded, so it takes a tenth of the time of decoding.
    """
    container = container_of(stream)
    first = next(iter(Frames(stream, path)), None)
    if first is None or first.time is None:
        return ()
    if container.format.name in PLAIN_FORMATS and stream.codec_context.name.startswith("pcm") and stream.duration:
        try:
            container.seek(max(stream.duration - first.rate, 0), stream=stream)  # Nothing can be amiss on the way.
        except av.FFmpegError:
            return ()
    is_mp3, drift = container.format.name == "mp3", DRIFT_SECONDS / float(stream.time_base)
    ending: deque[av.Packet] = deque(maxlen=ENDING_PACKETS)
    due, regular = None, True
    for packet in packets(stream):
        pts, duration = packet.pts, packet.duration
        if not packet.size:
            continue
        if is_mp3 and memoryview(packet)[0] != SYNC_BYTE:
            refuse_tag(packet)
            regular = False
        if pts is None or not duration:
            return ()
        if pts != due:
            regular = regular and (due is None or abs(pts - due) <= drift)
        due = (pts if due is None else due) + duration
        ending.append(packet)
    if not regular or not ending or (ending[-1].is_corrupt and not _is_wav(stream)) or _stops_early(stream, ending[-1]):
        return ()
    try:
        stream.codec_context.flush_buffers()
        *others, last = [frame for packet in [*ending, None] for frame in stream.decode(packet)]
    except (av.FFmpegError, ValueError):
        return ()
    if last.time is None or last.rate != first.rate:
        return ()
    ticks = others[-1].samples / last.rate / float(stream.time_base) if others else 0
    if abs(ticks - round(ticks)) > 1e-6:  # The packets' durations are rounded, so their timestamps may drift.
        return ()
    ends = last.time + last.samples / last.rate
    return ((first.time, 0.0), (ends, ends - first.time))


def _cut_short(path: Path, seconds: float) -> ViolinidError:
    return ViolinidError(
        f"{path} is cut short or damaged: it holds {seconds:.1f} s, which is less than its header says. "
        "Copy or export it again, or leave it out."
    )


def _falls_short(stream: av.AudioStream, seconds: float) -> bool:
    stated, name = stated_seconds(stream), stream.container.format.name
    counts_from_zero = any(kind in name for kind in ("matroska", "flv", "asf"))  # Not from the first packet.
    begins = max(float((stream.start_time or 0) * stream.time_base), 0) if counts_from_zero else 0
    return stated is not None and begins + seconds < stated - (DRIFT_SECONDS if name == "flac" else SLACK_SECONDS)


@cache
def _say_once(notice: str) -> None:
    log.info(notice)


def to_the_end(frames: Frames) -> Iterator[av.AudioFrame]:
    """All of a stream's frames. After the last, raises ViolinidError if there should have been more."""
    yield from frames
    stream, path, frame, last = frames.stream, frames.path, frames.last_frame, frames.last_packet
    if frame is None or last is None:
        raise unreadable(path)
    complete = frames.seconds > (stated_seconds(stream) or math.inf) - DRIFT_SECONDS
    broken_off = not complete and (frames.lost_bytes or (last.is_corrupt and not _is_wav(stream)))
    one_packet = EDGE_BYTES + 4 * frame.layout.nb_channels * frame.samples
    if _falls_short(stream, frames.seconds):
        # A FLAC that was trimmed without re-encoding keeps its old header, but ends with a whole, checked frame.
        ends_well = not (broken_off or _unread(stream, last) or last.size > one_packet)
        if not (frames.counts_samples and ends_well and not stream.start_time):
            raise _cut_short(path, frames.seconds)
        _say_once(f"{path} holds {frames.seconds:.1f} s, which is less than its header says. Was it trimmed?")
    if _stops_early(stream, last) or (broken_off and frames.lost_bytes + _unread(stream, last) > one_packet):
        raise Damaged(path, frames.seconds)
    if broken_off:
        _say_once(f"{path} breaks off at {frames.seconds:.1f} s, and is read up to there.")


def _decode_through(part: Part) -> Timeline:
    """The timeline of a file whose timestamps cannot be taken at their word."""
    clock: list[tuple[float, float]] = []
    latest, repeats = -math.inf, False
    with opened(part) as stream:
        frames = Frames(stream, part.path)
        for frame in to_the_end(frames):
            if (time := frame.time) is None:
                continue
            latest, repeats = time, repeats or time < latest
            if not clock or abs(time - clock[-1][0] - frames.seconds + clock[-1][1]) > DRIFT_SECONDS:
                clock.append((time, frames.seconds))
    return Timeline(part, frames.seconds, () if repeats else tuple(clock))


def _timeline(part: Part) -> Timeline:
    with opened(part) as stream:
        shortfall = wav_shortfall(part) if _is_wav(stream) and not part.past_header else 0
        clock = _skim(stream, part.path)
        if clock and _falls_short(stream, clock[1][1]):
            clock = ()  # Decoding will show why.
    if shortfall < -EDGE_BYTES:
        return _timeline(replace(part, past_header=True))
    timeline = Timeline(part, clock[1][1], clock[:1]) if clock else _decode_through(part)
    if timeline.seconds > MOST_HOURS * 3600:
        raise too_long(part.path)
    if shortfall > EDGE_BYTES:
        raise _cut_short(part.path, timeline.seconds)
    return timeline


def timelines(part: Part) -> Iterator[Timeline]:
    """The recordings in ``part``, in order. Raises ViolinidError if sound is missing."""
    rest: Part | None = part
    while rest:
        try:
            yield _timeline(rest)
            return
        except TagMet as tag:  # Opened one by one, joined MP3s each shed their own tags and their encoder's padding.
            place = rest.first + tag.args[0]
        yield from timelines(replace(rest, end=place))
        rest = _after_tag(replace(rest, first=place))


def _after_tag(rest: Part) -> Part | None:
    """What follows an MP3's closing tags: another recording, or nothing."""
    with rest.path.open("rb") as file:
        file.seek(rest.first)
        rest = replace(rest, first=rest.first + max(file.read(EDGE_BYTES).find(b"ID3"), 0))
    with suppress(ViolinidError):
        return rest if is_sure(rest) else None
    return None
