"""Random changes to batches of pitch curves, which hide the tracker, the room and the piece.

Curves are (batch, frames) MIDI pitches every 10 ms, with 0 where unvoiced. Each clip gets strengths of its own. A
range that reaches below 0 leaves that share of the clips unchanged.
"""

import torch
from torch import Tensor
from torch.nn import functional

from violinid.networks.backbones.contour import LEAP

RING_FRAMES = 20  # How far a room carries a note into a pause.


def _uniform(midi: Tensor, low: float, high: float) -> Tensor:
    return (low + (high - low) * torch.rand_like(midi[:, :1])).clamp(min=0)


def _frames(midi: Tensor) -> Tensor:
    return torch.arange(midi.shape[1], device=midi.device).expand_as(midi)


def _latest(marked: Tensor) -> Tensor:
    """For each frame, the number of the last marked frame up to it."""
    return (_frames(marked) * marked).cummax(1).values


def _onsets(midi: Tensor) -> Tensor:
    return _latest((midi - midi.roll(1, 1)).abs() > LEAP)


def hurry(midi: Tensor, share: float = 0.4) -> Tensor:
    """Cut the middle out of notes, leaving 50 to 140 ms, and loop the rest. Etudes are slower than concert pieces."""
    frames = _frames(midi)
    age, left = frames - _onsets(midi), (frames - _onsets(midi.flip(1))).flip(1)
    length = torch.where(_uniform(midi, 0, 1) < share, _uniform(midi, 5, 14), torch.inf)
    kept = (age < 0.7 * length) | (left < 0.3 * length)
    return midi.gather(1, (~kept).argsort(dim=1, stable=True).gather(1, frames % kept.sum(1, keepdim=True)))


def reverberate(midi: Tensor) -> Tensor:
    """Let each note cover the start of the next for up to 80 ms, and ring on into a pause."""
    frames, onsets = _frames(midi), _onsets(midi)
    before = midi.gather(1, (onsets - 1).clamp(min=0))
    delay = (torch.rand_like(midi) * _uniform(midi, -8, 8)).gather(1, onsets)
    midi = torch.where((frames - onsets < delay) & (before > 0), before, midi)
    sounded = _latest(midi > 0)
    return torch.where((frames - sounded < RING_FRAMES) & (_uniform(midi, 0, 1) < 0.3), midi.gather(1, sounded), midi)


def retrack(midi: Tensor) -> Tensor:
    """Imitate another tracker: it loses frames, which are bridged, and has its own smoothing and jitter."""
    lost = functional.max_pool1d((torch.rand_like(midi) < _uniform(midi, -0.02, 0.03)).float(), 5, 1, 2) > 0
    held = midi.gather(1, _latest(~lost))
    midi = torch.where((midi > 0) & (held > 0), held, midi)
    pulls = torch.stack([midi.roll(1, 1), midi.roll(-1, 1)]) - midi
    smoothed = midi + _uniform(midi, -0.15, 0.33) * (pulls * (pulls.abs() < LEAP)).sum(0)
    noise = torch.randn_like(midi)
    noise = noise + _uniform(midi, 0, 1) * (noise.roll(1, 1) + noise.roll(-1, 1))
    return (smoothed + _uniform(midi, -0.01, 0.02) * noise) * (midi > 0)


def transpose(midi: Tensor) -> Tensor:
    """Move by -2 to 9 whole semitones, and by the 2 cents that an estimate of the tuning may be off."""
    column = midi[:, :1]
    return (midi + torch.randint_like(column, -2, 10) + 0.02 * torch.randn_like(column)) * (midi > 0)
