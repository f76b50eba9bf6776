"""Small signal-processing steps that several analyses share."""

import warnings

import numpy as np
import torch

from violinid.core.errors import ViolinidError
from violinid.core.hardware import CPU

try:
    from torchaudio import functional as audio_functional
except (ImportError, OSError) as error:
    raise ViolinidError(
        f"torchaudio does not load beside torch {torch.__version__}. Install a matching pair: "
        "pip install --force-reinstall torch torchaudio"
    ) from error


def chunks(frames: torch.Tensor, size: int = 512) -> tuple[torch.Tensor, ...]:
    """Runs of ``size`` frames, which stay in a CPU's cache. A GPU takes all at once."""
    return frames.split(size) if frames.is_cpu else (frames,)


def power_spectra(
    samples: np.ndarray, window: int, hop: int, fft: int | None = None, device: torch.device = CPU
) -> torch.Tensor:
    """(frames, bins) power under a Hann window, with frame i centred on sample i * hop."""
    frames = torch.nn.functional.pad(torch.from_numpy(samples).to(device), (window // 2,) * 2).unfold(0, window, hop)
    del samples  # A caller's temporary would double the peak.
    taper = torch.hann_window(window, device=device)
    power = torch.empty(len(frames), (fft or window) // 2 + 1, device=device)
    for chunk, out in zip(chunks(frames, 256), chunks(power, 256), strict=True):
        squares = torch.view_as_real(torch.fft.rfft(chunk * taper, fft)).square_()
        torch.add(*squares.unbind(2), out=out)
    return power


def mel_bank(fft: int, rate: int, mels: int, scale: str, lowest: float = 0.0, highest: float = 0.0) -> torch.Tensor:
    """(bins, mels) triangles. ``scale`` is ``htk``, or ``slaney``, which also normalises their areas."""
    norm = "slaney" if scale == "slaney" else None
    with warnings.catch_warnings(action="ignore"):  # The published networks have an empty lowest filter.
        return audio_functional.melscale_fbanks(fft // 2 + 1, lowest, highest or rate / 2, mels, rate, norm, scale)


def runs(mask: np.ndarray) -> np.ndarray:
    """(runs, 2) first and one-past-last index of each stretch of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def inside(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Which times fall in one of the sorted, disjoint (start, end) spans."""
    return np.searchsorted(spans.ravel(), times, side="right") % 2 == 1


def joined(spans: np.ndarray, gap: float = 0.0) -> np.ndarray:
    """Sorted, disjoint spans: those that overlap or lie within ``gap`` become one."""
    if not len(spans):
        return np.empty((0, 2))
    spans = spans[np.argsort(spans[:, 0])]
    reach = np.maximum.accumulate(spans[:, 1])
    apart = spans[1:, 0] > reach[:-1] + gap
    return np.column_stack([spans[np.r_[True, apart], 0], reach[np.r_[apart, True]]])
