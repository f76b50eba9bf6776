"""What the contour network minimises. `training.objective._target_` names one."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from violinid.training.curve_effects import hurry, retrack, reverberate, transpose
from violinid.training.datamodule import Batch
from violinid.training.objective import Objective
from violinid.training.sampler import Crops, LabelledTracks, random_crops

EVENING = 0.6  # At 0 players are drawn by their minutes, and at 1 alike, which wears out those who have few.
SMOOTHING = 0.1


def _shares(data: LabelledTracks, counts: np.ndarray) -> np.ndarray:
    shares = counts if data.targets.ndim > 1 else counts / np.bincount(data.targets, counts)[data.targets] ** EVENING
    return shares / shares.sum()


def evened_crops(data: LabelledTracks, counts: np.ndarray, rng: np.random.Generator) -> Crops:
    """As many crops as ``counts`` holds in all, with more from players who have little."""
    return random_crops(data, rng.multinomial(counts.sum(), _shares(data, counts)), rng)


def paired_crops(data: LabelledTracks, counts: np.ndarray, rng: np.random.Generator) -> Crops:
    """Crops in twos: one as in ``evened_crops``, then the same place in the same piece by another player, if any."""
    tracks, positions = (each[: -(-len(each) // 2)] for each in evened_crops(data, counts, rng))
    groups = np.full(len(counts), -1) if data.groups is None else data.groups
    shares, partners = _shares(data, counts), tracks.copy()
    for track in np.unique(tracks[groups[tracks] >= 0]):
        others = shares * (groups == groups[track]) * (data.targets != data.targets[track])
        if others.any():
            partners[tracks == track] = rng.choice(len(others), np.sum(tracks == track), p=others / others.sum())
    lengths = np.array([track.positions for track in data.tracks])
    places = positions * lengths[partners] // lengths[tracks]
    return np.column_stack([tracks, partners]).ravel(), np.column_stack([positions, places]).ravel()


class NameThePlayer(Objective):
    """Smoothed cross-entropy, on curves whose tracker, room, key and pace are changed at random."""

    draw_crops = staticmethod(evened_crops)

    def augment(self, clips: Tensor) -> Tensor:
        return transpose(retrack(reverberate(hurry(clips))))

    def forward(self, embeddings: Tensor, logits: Tensor, batch: Batch) -> Tensor:
        if self.multi_label:
            return self.cross_entropy(logits, batch.targets)
        return functional.cross_entropy(
            logits, batch.targets, self.class_weights, reduction="none", label_smoothing=SMOOTHING
        )


class SamePassage(NameThePlayer):
    """Each player must also be named from how a clip differs from another player's, in about the same passage."""

    draw_crops = staticmethod(paired_crops)

    def forward(self, embeddings: Tensor, logits: Tensor, batch: Batch) -> Tensor:
        if self.multi_label:
            return self.cross_entropy(logits, batch.targets)
        partners = (torch.arange(len(logits), device=logits.device) ^ 1).clamp(max=len(logits) - 1)
        paired = (batch.targets != batch.targets[partners]) & (batch.groups == batch.groups[partners])
        contrast = functional.cross_entropy(logits - logits[partners], batch.targets, reduction="none")
        return super().forward(embeddings, logits, batch) + contrast * (paired & (batch.groups >= 0))
