"""A GMM supervector: how each kind of frame sounds in this playing, against all training audio."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch

from violinid.features.extractor import Extractor
from violinid.features.frames import Frames
from violinid.methods.base import TakeFeatures
from violinid.methods.views.base import View, cluster_offsets, cluster_sums
from violinid.methods.windows import Statistics

COMPONENTS, RELEVANCE, TRAINING_FRAMES = 64, 8.0, 40_000


class Spectra(View):
    """Frames are shared among a mixture's components, and each component's offset is the evidence."""

    name = "spectra"

    @property
    def extractors(self) -> list[Extractor]:
        return [Frames()]

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        from sklearn.mixture import GaussianMixture

        takes = [each.features["frames"] for each in extracted]
        total = sum(map(len, takes))
        if total < 2 * COMPONENTS:
            return None
        frames = np.concatenate([take[rng.random(len(take)) < TRAINING_FRAMES / total] for take in takes]).astype(
            np.float32
        )
        mean, scale = frames.mean(0), frames.std(0) + 1e-6
        mixture = GaussianMixture(
            COMPONENTS,
            covariance_type="diag",
            reg_covar=0.02,
            max_iter=20,
            init_params="k-means++",
            random_state=rng.integers(2**31),
        )
        with warnings.catch_warnings(action="ignore"):  # Twenty steps are enough, converged or not.
            mixture.fit((frames - mean) / scale)
        parts = {"means": mixture.means_, "variances": mixture.covariances_, "weights": mixture.weights_}
        return type(self)(mean=mean, scale=scale, **{name: part.astype(np.float32) for name, part in parts.items()})

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        means, variances = self.fitted["means"], self.fitted["variances"]
        frames = (extracted.features["frames"] - self.fitted["mean"]) / self.fitted["scale"]
        constant = np.log(self.fitted["weights"]) - 0.5 * (means**2 / variances + np.log(variances)).sum(1)
        logits = frames @ (means / variances).T - 0.5 * frames**2 @ (1 / variances).T + constant
        # The floor keeps tiny shares from becoming denormal numbers, which are slow.
        shares = torch.from_numpy(logits).log_softmax(1).clamp_(min=-30).exp_().numpy()
        return cluster_sums(shares, frames, means, extracted.features["frame_times"], spans)

    def vectors(self, stats: Statistics) -> np.ndarray:
        return cluster_offsets(stats, RELEVANCE)
