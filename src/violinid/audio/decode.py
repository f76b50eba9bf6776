"""The one audio reader: any common format, rate and channel count, as mono float32."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
import soxr

from violinid.core.errors import ViolinidError

FFMPEG_SUFFIXES = {".m4a", ".mp4", ".aac", ".wma", ".webm"}
SUFFIXES = FFMPEG_SUFFIXES | {
    ".wav",
    ".flac",
    ".mp3",
    ".ogg",
    ".oga",
    ".opus",
    ".aif",
    ".aiff",
    ".aifc",
    ".caf",
}
MOST_HOURS = 48
BLOCK_SECONDS = 10
SEEK_LEAD_SECONDS = 0.3  # Lossy decoders need a few frames to settle after a seek.


@dataclass(frozen=True)
class AudioInfo:
    rate: int
    seconds: float
    album: str


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Keep soundfile from seeking after every read, which puts clicks into MP3s."""
        return False


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise ViolinidError(f"{path} does not exist. Check the path.")
    errors: tuple[type[Exception], ...] = (soundfile.SoundFileError, OSError)
    if path.suffix.lower() in FFMPEG_SUFFIXES:
        import av

        errors += (av.FFmpegError, IndexError)  # IndexError: a container with no audio stream.
    try:
        yield
    except errors as error:
        raise ViolinidError(
            f"{path} is not readable audio: it is empty, damaged or of another format. "
            "Export it again, or leave it out."
        ) from error


def probe(path: Path) -> AudioInfo:
    """What the header says. Raises ViolinidError for an unreadable or overlong file."""
    with _explained(path):
        if path.suffix.lower() in FFMPEG_SUFFIXES:
            import av

            with av.open(path) as container:
                seconds = (container.duration or 0) / av.time_base
                # PyAV keeps bytes that are not UTF-8 as surrogates, which no result file could hold.
                album = container.metadata.get("album", "").encode(errors="surrogateescape").decode(errors="replace")
                info = AudioInfo(container.streams.audio[0].codec_context.rate, seconds, album)
        else:
            with soundfile.SoundFile(path) as file:
                info = AudioInfo(file.samplerate, file.frames / file.samplerate, file.album)
    if info.seconds > MOST_HOURS * 3600:
        raise ViolinidError(f"{path} is over the limit of {MOST_HOURS} hours, or damaged. Split it up.")
    return info


def _sndfile_blocks(path: Path, first: int, block: int) -> Iterator[tuple[int, np.ndarray]]:
    with _Stream(path) as file:
        position = file.seek(first) if first else 0
        mix = np.full(file.channels, 1 / file.channels, np.float32)
        while len(samples := file.read(block, "float32", always_2d=True)):
            yield position, samples[:, 0] if file.channels == 1 else samples @ mix
            position += len(samples)


def _ffmpeg_blocks(path: Path, first: int, block: int) -> Iterator[tuple[int, np.ndarray]]:
    import av

    with av.open(path) as container:
        stream = container.streams.audio[0]
        rate = stream.codec_context.rate
        begins = float((stream.start_time or 0) * (stream.time_base or 0))  # After the encoder's own lead-in.
        if first:
            container.seek(int((begins + first / rate) * av.time_base))
        resampler = av.AudioResampler("fltp", rate=rate, frame_size=block)
        position = None if first else 0
        for frame in chain(container.decode(stream), [None]):
            if position is None:
                position = round(((frame.time or 0) - begins) * rate) if frame else first
            for converted in resampler.resample(frame):
                yield position, converted.to_ndarray().mean(0)
                position += converted.samples


def blocks(path: Path, rate: int, start: float = 0.0, end: float = math.inf) -> Iterator[np.ndarray]:
    """Consecutive blocks from ``start`` to ``end`` seconds. ``rate`` is the file's own, from ``probe``."""
    first = round(start * rate)
    lead = min(first, round(SEEK_LEAD_SECONDS * rate))
    last = round(min(end, MOST_HOURS * 3600) * rate)
    reader = _ffmpeg_blocks if path.suffix.lower() in FFMPEG_SUFFIXES else _sndfile_blocks
    with _explained(path):
        for position, samples in reader(path, first - lead, min(BLOCK_SECONDS * rate, last - first + lead)):
            if not np.isfinite(samples).all():
                raise ViolinidError(f"{path} holds samples that are not numbers. Export it again.")
            yield samples[max(first - position, 0) : last - position]
            if position + len(samples) >= last:
                return


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


def read(path: Path, rate: int, start: float = 0.0, end: float = math.inf) -> np.ndarray:
    """The audio from ``start`` to ``end`` seconds, at ``rate``. Only that part is decoded."""
    own_rate = probe(path).rate
    return resample(np.concatenate([np.empty(0, np.float32), *blocks(path, own_rate, start, end)]), own_rate, rate)
