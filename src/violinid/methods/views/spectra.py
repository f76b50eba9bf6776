"""A GMM supervector: how each kind of frame sounds in this playing, against all training audio."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from violinid.audio.dsp import chunks
from violinid.features.extractor import Extractor
from violinid.features.frames import Frames
from violinid.methods.base import TakeFeatures
from violinid.methods.views.base import View, cluster_offsets, cluster_sums
from violinid.methods.windows import Statistics

COMPONENTS, RELEVANCE, TRAINING_FRAMES = 64, 4.0, 30_000
STEPS, LEAST_VARIANCE = 20, 0.02
SEEDING_FRAMES = 2_000


def _shares(moments: Tensor, means: Tensor, variances: Tensor, weights: Tensor) -> Tensor:
    """(frames, components) posteriors, from each frame's values followed by their squares."""
    constant = weights.log() - 0.5 * (means**2 / variances + variances.log()).sum(1)
    logits = torch.addmm(constant, moments, torch.hstack([means / variances, -0.5 / variances]).T)
    # The floor keeps tiny shares from becoming denormal numbers, which are slow.
    return logits.sub_(logits.amax(1, keepdim=True)).clamp_(min=-30).softmax(1)


def _mixture(frames: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Diagonal Gaussians by expectation-maximisation, which scikit-learn does in five times as long."""
    from sklearn.cluster import kmeans_plusplus

    some = frames[rng.permutation(len(frames))[:SEEDING_FRAMES]]
    means = torch.from_numpy(kmeans_plusplus(some, COMPONENTS, random_state=rng.integers(2**31))[0])
    variances, weights = torch.full_like(means, LEAST_VARIANCE), torch.ones(COMPONENTS)
    moments = torch.from_numpy(np.hstack([frames, frames**2]))
    for _ in range(STEPS):
        shares = _shares(moments, means, variances, weights)
        counts = shares.sum(0)
        means, squares = (shares.T @ moments / counts[:, None]).chunk(2, 1)
        variances, weights = (squares - means**2).clamp(min=0) + LEAST_VARIANCE, counts / len(frames)
    return {"means": means.numpy(), "variances": variances.numpy(), "weights": weights.numpy()}


class Spectra(View):
    """Frames are shared among a mixture's components, and each component's offset is the evidence."""

    name = "spectra"

    @property
    def extractors(self) -> list[Extractor]:
        return [Frames()]

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        takes = [each.features["frames"] for each in extracted]
        total = sum(map(len, takes))
        if total < 2 * COMPONENTS:
            return None
        chosen = np.concatenate([take[rng.random(len(take)) < TRAINING_FRAMES / total] for take in takes], dtype="f4")
        mean, scale = chosen.mean(0), chosen.std(0) + 1e-6
        return type(self)(mean=mean, scale=scale, **_mixture((chosen - mean) / scale, rng))

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        fitted = {name: torch.from_numpy(each).float() for name, each in self.fitted.items()}
        frames = (torch.from_numpy(extracted.features["frames"]) - fitted.pop("mean")).div_(fitted.pop("scale"))
        shares = torch.empty(len(frames), len(fitted["means"]))
        for chunk, out in zip(chunks(frames, 4096), chunks(shares, 4096), strict=True):
            out[:] = _shares(torch.hstack([chunk, chunk**2]), **fitted)
        return cluster_sums(
            shares.numpy(), frames.numpy(), self.fitted["means"], extracted.features["frame_times"], spans
        )

    def vectors(self, stats: Statistics) -> np.ndarray:
        return cluster_offsets(stats, RELEVANCE)
