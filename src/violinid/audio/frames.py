"""Decoded frames in their place on the time axis. Where sound is missing, that is an error."""

import math
from collections.abc import Iterator
from pathlib import Path

import av

from violinid.audio.container import TAG, container_of, is_alone
from violinid.core.errors import ViolinidError

JITTER_SECONDS = 0.1  # Recorders that stamp packets by the clock are off by less.
DROPOUT_SECONDS = 0.5
FRAMING_BYTES = 64  # Between two packets that lie side by side.
EDGE_BYTES = 4096  # A stream may begin or end inside a packet, and be followed by this much padding.
SYNC_BYTE = 0xFF  # The first of every MP3 frame.
MOST_HOURS = 48


class Damaged(ViolinidError):
    """Sound is missing part-way through a file. The arguments are its path, and the place in seconds."""

    def __str__(self) -> str:
        return "{} is damaged at {:.1f} s. Copy or export it again, or leave it out.".format(*self.args)


class TagMet(Exception):
    """A tag lies among an MP3's packets, at the byte given, so another recording may follow."""


def refuse_tag(packet: av.Packet) -> None:
    """Raise TagMet if this packet of an MP3, which does not begin as a frame does, begins as a tag."""
    if packet.pos and TAG.match(bytes(packet)):
        raise TagMet(packet.pos)


def too_long(path: Path) -> ViolinidError:
    """The error for a file of more than MOST_HOURS."""
    return ViolinidError(f"{path} is over the limit of {MOST_HOURS} hours, or damaged. Split it up.")


def packets(stream: av.AudioStream) -> Iterator[av.Packet]:
    """The stream's packets as far as they can be read. The caller judges by the length whether that was all."""
    try:
        yield from container_of(stream).demux(stream)
    except (av.InvalidDataError, av.EOFError):  # Such as a tag after the last packet.
        return


def _silence(like: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
    for left in range(round(seconds * like.rate), 0, -like.rate):
        frame = av.AudioFrame(like.format, like.layout, min(left, like.rate))
        frame.rate, frame.time_base = like.rate, like.time_base
        for plane in frame.planes:
            plane.update((b"\x80" if like.format.name.startswith("u8") else b"\0") * plane.buffer_size)
        yield frame


class Frames:
    """A stream's frames from where it stands, with the recorder's pauses filled with silence.

    ``seconds`` is where the latest frame begins, counted from ``begins``; at the end it is where the sound ends.
    ``lost_bytes`` counts what would not decode after the latest frame.
    """

    def __init__(self, stream: av.AudioStream, path: Path, begins: float = 0.0) -> None:
        self.stream, self.path, self.seconds, self.lost_bytes = stream, path, begins, 0
        self.settles_at = begins  # After a seek, a decoder may stumble until here.
        self.last_frame: av.AudioFrame | None = None  # Known at the end.
        self.last_packet: av.Packet | None = None
        self.counts_samples = stream.container.format.name == "flac"

    def _is_pause(self, gap: float, before: av.Packet, after: av.Packet) -> bool:
        """Whether time passed with nothing recorded, as against packets that were lost."""
        if self.counts_samples:
            return False
        if (
            before.pos is not None
            and after.pos is not None
            and 0 < after.pos - before.pos - before.size < FRAMING_BYTES
        ):
            return True
        indexed = "mov" in self.stream.container.format.name  # It has a table of every packet.
        return indexed or (gap < DROPOUT_SECONDS and not is_alone(self.stream))

    def _fill(self, gap: float, before: av.Packet, after: av.Packet, like: av.AudioFrame) -> Iterator[av.AudioFrame]:
        if not self._is_pause(gap, before, after):
            raise Damaged(self.path, self.seconds)
        if self.seconds + gap > MOST_HOURS * 3600:
            raise too_long(self.path)
        for silence in _silence(like, gap):
            yield silence
            self.seconds += silence.samples / silence.rate

    def __iter__(self) -> Iterator[av.AudioFrame]:
        # This loop runs 40 times for a second of sound, and its cost shows beside the decoder's.
        jitter = 1e-4 if self.counts_samples else JITTER_SECONDS
        is_mp3 = self.stream.container.format.name == "mp3"
        due, previous, frame, decode = math.inf, None, None, self.stream.codec_context.decode
        for packet in packets(self.stream):
            if packet.size:
                if is_mp3 and memoryview(packet)[0] != SYNC_BYTE:
                    refuse_tag(packet)
                self.last_packet = packet
            try:
                frames = decode(packet)
            except av.FFmpegError:
                self.lost_bytes += packet.size
                continue
            for frame in frames:
                if self.lost_bytes:
                    if self.seconds > self.settles_at or self.lost_bytes > EDGE_BYTES + 2 * packet.size:
                        raise Damaged(self.path, self.seconds)
                    self.lost_bytes = 0
                if (time := frame.time) is None:
                    time = due
                elif time - due > jitter and previous:
                    yield from self._fill(time - due, previous, packet, frame)
                length = frame.samples / frame.rate
                yield frame
                self.seconds += length
                due, previous = time + length, packet
        self.last_frame = frame
