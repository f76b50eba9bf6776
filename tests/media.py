"""Recordings in the forms in which users bring them."""

import io

import av
import numpy as np
import soxr

RATE = 44_100


def encoded(samples, format, codec, rate=RATE, video=False, pause=0, **options):
    """The bytes of a file with these (samples,) or (2, samples) at RATE. ``pause`` seconds pass half-way."""
    planes = np.ascontiguousarray(np.atleast_2d(soxr.resample(samples.T.astype(np.float32), RATE, rate).T))
    layout, content = "stereo" if len(planes) == 2 else "mono", io.BytesIO()
    with av.open(content, "w", format, container_options=options) as container:
        picture = container.add_stream("mpeg4", 1, width=16, height=16) if video else None
        sound = container.add_stream(codec, rate, layout=layout) if codec else None
        if picture:
            container.mux([*picture.encode(av.VideoFrame(16, 16, "yuv420p")), *picture.encode(None)])
        if sound:
            frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
            frame.rate, frame.pts = rate, 0
            packets = [*sound.encode(frame), *sound.encode(None)]
            for packet in packets[len(packets) // 2 :] if pause else ():
                packet.pts = packet.dts = packet.pts + round(pause / float(packet.time_base))
            container.mux(packets)
    return content.getvalue()


def with_wav_length(wav, seconds):
    """A 16-bit mono WAV whose header was last written after ``seconds``."""
    at, size = wav.index(b"data") + 4, round(2 * seconds * RATE)
    return wav[:4] + (at - 4 + size).to_bytes(4, "little") + wav[8:at] + size.to_bytes(4, "little") + wav[at + 4 :]


def ordinary_files(samples):
    """Nine forms of the same sound, by name."""
    flac, half = bytearray(encoded(samples, "flac", "flac")), len(samples) // 2
    flac[22:26] = bytes(4)  # The count of samples.
    return {
        "archive.wv": encoded(samples, "wv", "wavpack"),
        "browser.webm": encoded(samples, "webm", "libopus", 48_000, live="1"),
        "inverted_channel.flac": encoded(np.stack([samples, -samples]), "flac", "flac"),
        "joined.mp3": encoded(samples[:half], "mp3", "mp3") + encoded(samples[half:], "mp3", "mp3"),
        "no_header.mp3": encoded(samples, "mp3", "mp3", write_xing="0"),
        "phone_video.MOV": encoded(samples, "mov", "aac", video=True),
        "really_m4a.mp3": encoded(samples, "ipod", "aac"),
        "unclosed.wav": with_wav_length(encoded(samples, "wav", "pcm_s16le"), 0),
        "unknown_length.flac": bytes(flac),
    }


def lag_seconds(crop, whole, start, rate):
    """How far from ``start`` seconds the crop lies in the whole, within a quarter of a second."""
    first = round((start - 0.25) * rate)
    match = np.correlate(whole[first : first + len(crop) + rate // 2], crop)
    return match.argmax() / rate - 0.25
