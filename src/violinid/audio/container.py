"""Opening a file with FFmpeg, which decides from the content alone what it is."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from violinid.core.errors import ViolinidError
from violinid.core.times import parse_seconds

OPTIONS = {
    "protocol_whitelist": "none",  # A playlist must not lead to other files, or to the network.
    "max_probe_packets": "1",  # Or every WAV is searched for DTS, which takes longer than reading it.
}
SURE_SCORE = 25  # Below this, FFmpeg itself says that its guess at the format may be wrong.
TAG = re.compile(rb"ID3|TAG|APETAGEX|LYRICSBEGIN")
OPEN_ENDED_BYTES = 0x7F00_0000  # A WAV that is being streamed claims 2 or 4 GB.


class NoSound(ViolinidError):
    """The file is whole and of a known format, but has no sound track."""


@dataclass(frozen=True, slots=True)
class Part:
    """The bytes of a file that make one recording: all of them, unless MP3s were joined end to end."""

    path: Path
    first: int
    end: int
    past_header: bool = False  # Read a WAV to its last byte, whatever length its header gives.


class _Window(io.FileIO):
    """A part, as a file of its own. It has no name, so that FFmpeg cannot go by the suffix."""

    def __init__(self, part: Part) -> None:
        super().__init__(part.path)
        self.part, self.name = part, ""
        self.seek(0)

    def tell(self) -> int:
        return super().tell() - self.part.first

    def seek(self, offset: int, whence: int = 0) -> int:
        origin = (self.part.first, super().tell(), self.part.end)[whence]
        return super().seek(min(max(origin + offset, self.part.first), 2 * self.part.end)) - self.part.first

    def read(self, size: int | None = -1) -> bytes:
        left = max(self.part.end - super().tell(), 0)
        return super().read(left if size is None or size < 0 else min(size, left))


@contextmanager
def opened(part: Part) -> Iterator[av.AudioStream]:
    """The part's main sound track. Raises ViolinidError if there is none, or if reading it fails."""
    options = OPTIONS | ({"ignore_length": "1"} if part.past_header else {})
    try:
        with _Window(part) as file, av.open(file, "r", container_options=options, buffer_size=1 << 16) as container:
            tracks = [each for each in container.streams.audio if each.codec_context and each.codec_context.rate]
            if not container.streams.audio:
                raise NoSound(f"{part.path} is not readable audio: it has no sound track. Leave it out.")
            if not tracks:
                raise unreadable(part.path)
            stream = max(tracks, key=lambda each: Disposition.default in each.disposition)
            for other in container.streams:
                other.discard = Discard.default if other is stream else Discard.all
            if stream.codec_context.codec.lossless:  # These carry checksums, and lossy ones are often sloppy.
                stream.codec_context.options = {"err_detect": "crccheck+explode"}
            yield stream
    except av.FFmpegError as error:
        raise unreadable(part.path) from error
    except OSError as error:
        raise ViolinidError(f"Cannot read {part.path}: {error.strerror}. Check the file.") from error


def container_of(stream: av.AudioStream) -> InputContainer:
    """The open file that a stream from ``opened`` belongs to."""
    return cast(InputContainer, stream.container)


def unreadable(path: Path) -> ViolinidError:
    """The error for a file from which no sound can be taken."""
    return ViolinidError(
        f"{path} is not readable audio: it is empty, damaged or of another format. Export it again, or leave it out."
    )


def is_sure(part: Part) -> bool:
    """Whether FFmpeg is sure that this is sound. Raises as ``opened`` does."""
    with opened(part) as stream:
        return container_of(stream).probe_score >= SURE_SCORE


def is_alone(stream: av.AudioStream) -> bool:
    """Whether the file holds nothing else but cover art."""
    return all(each is stream or Disposition.attached_pic in each.disposition for each in stream.container.streams)


def stated_seconds(stream: av.AudioStream) -> float | None:
    """How long the header says that the track is. It serves only to tell that sound is missing."""
    container = container_of(stream)
    if container.duration_estimation_method != "stream":
        return None  # FFmpeg guessed it.
    if is_alone(stream) or "mov" in container.format.name:
        if stream.duration:
            return float(stream.duration * stream.time_base)
        return container.duration / av.time_base if container.duration else None
    return parse_seconds(stream.metadata.get("DURATION", ""))


def wav_shortfall(part: Part) -> int:
    """How many bytes a WAV is shorter than its header says; negative if sound goes on past that end.

    FFmpeg tells neither. The first is a broken copy, the second a recorder that stopped between two updates.
    """
    with _Window(part) as file:
        head = file.read(8)
        stated = 8 + int.from_bytes(head[4:], "little")
        if head[:4] != b"RIFF" or (stated >= OPEN_ENDED_BYTES and stated > part.end):
            return 0
        file.seek(stated)
        return 0 if TAG.search(file.read(16)) else stated - part.end
