"""A take's audio, small enough to lie inside a page."""

import base64
import io
from pathlib import Path

import av
import numpy as np
import soxr

from violinid.audio import decode

RATE = 48_000
PAGE_BYTES = 9 * 10**6  # For all of a page's audio. Base64 adds a third.
BIT_RATES = (12_000, 80_000)
HEADROOM = 0.8


def embedded_audio(path: Path, peak: float, page_seconds: float) -> str:
    """A data URL of the recording as Opus, raised so that ``peak`` is near full scale.

    ``page_seconds`` is the length of all the audio on the page, which shares a fixed number of bytes.
    """
    content, rate = io.BytesIO(), decode.probe(path).rate
    resampler = soxr.ResampleStream(rate, RATE, 1)
    with av.open(content, "w", format="webm", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream(
            "libopus", RATE, layout="mono", options={"compression_level": "2", "vbr": "constrained"}
        )
        stream.codec_context.bit_rate = int(np.clip(8 * PAGE_BYTES / page_seconds, *BIT_RATES))
        position = 0
        for block in decode.blocks(path, rate):
            samples = resampler.resample_chunk(block * np.float32(HEADROOM / max(peak, 1e-4)))
            if len(samples):
                frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
                frame.sample_rate, frame.pts, position = RATE, position, position + len(samples)
                container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return f"data:audio/webm;base64,{base64.b64encode(content.getvalue()).decode()}"
