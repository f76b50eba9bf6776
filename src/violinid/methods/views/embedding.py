"""The output of a pretrained network's body, frozen."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from violinid.core.hardware import Compute
from violinid.features.extractor import Extractor
from violinid.methods.base import TakeFeatures
from violinid.methods.frozen import FrozenStages
from violinid.methods.views.base import View, counted_sums
from violinid.methods.windows import Statistics
from violinid.networks.network import Network


class Embedding(View):
    """The mean output of the body over the clips of each window."""

    name = "embedding"

    def __init__(self, network: Network, compute: Compute) -> None:
        self.network, self.lineage = network, network.lineage
        self.frozen = FrozenStages(network, network.backbone.body_depth, 1, compute)

    @property
    def extractors(self) -> list[Extractor]:
        return [self.frozen]

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        return self if any(each.take.path for each in extracted) else None

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        outputs = extracted.features["frozen"]
        return counted_sums(outputs.mean(tuple(range(2, outputs.ndim))), extracted.features["frozen_times"], spans)

    def state(self) -> dict[str, Any]:
        return self.network.state()

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        return cls(Network.from_state(state), compute)
