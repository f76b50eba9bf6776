"""What the contour network finds in the pitch curve. It needs no sound, and suits any music."""

import hashlib
from dataclasses import replace
from typing import Any, Self

import numpy as np

from violinid.accelerate.swap import running_copy
from violinid.analysis.section import Section
from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute
from violinid.core.protocols import Features
from violinid.features.contour import Contour
from violinid.features.extractor import Extractor
from violinid.features.overview import file_times, playing_seconds
from violinid.methods.base import Context, Examples, TakeFeatures
from violinid.methods.views.base import View, counted_sums
from violinid.methods.windows import Statistics
from violinid.networks.backbones.contour import RATE, STEP
from violinid.networks.batches import infer
from violinid.networks.network import Network
from violinid.networks.published import SHIPPED

STEPS_A_CLIP, MARGIN_STEPS = 30, 1  # A margin covers all that a step depends on, so the cuts leave no trace.


class ContourSteps:
    """An extractor of the root of each layer's mean output, every 0.4 s of playing. The root tames rare events."""

    reads_curves = True

    def __init__(self, network: Network, compute: Compute) -> None:
        self.stages, self.compute = running_copy(network.backbone.stages[:2], compute), compute
        self.width = network.backbone.width
        self.bytes_a_second = 2 * self.width * RATE / STEP
        digest = hashlib.sha256(compute.lightning_precision.encode())
        for weight in self.stages.state_dict().values():
            digest.update(weight.cpu().numpy().tobytes())
        self.key = f"contour_{digest.hexdigest()[:24]}"

    def __repr__(self) -> str:
        return self.key

    def of(self, curve: np.ndarray, kept: np.ndarray) -> dict[str, np.ndarray]:
        """(steps, width) values and their times in the file, for the joined ``curve`` of the ``kept`` spans."""
        steps, size, margin = round(len(curve) / STEP), STEPS_A_CLIP * STEP, MARGIN_STEPS * STEP
        values, times = np.empty((0, self.width), np.float16), np.empty(0)
        if steps:
            padded = np.pad(curve, (margin, size + margin))
            clips = (padded[at : at + size + 2 * margin] for at in range(0, steps * STEP, size))
            outputs = infer(self.stages, clips, self.compute)[:, :, 0, MARGIN_STEPS:-MARGIN_STEPS]
            values = outputs.transpose(1, 2).flatten(0, 1)[:steps].sqrt().half().numpy()
            middles = (np.arange(steps) + 0.5) * STEP / RATE
            times = file_times(kept, np.column_stack([middles, middles]))[:, 0]
        return {self.key: values, f"{self.key}_times": times}

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        return self.of(Contour()(section)["contour"], section.kept + section.offset)


class ContourView(View):
    """The mean of the network's layers over each window. With ``context``, it may first be tuned on the players."""

    name = "contour"

    def __init__(self, network: Network, compute: Compute, context: Context | None = None) -> None:
        self.network, self.lineage, self.compute, self.context = network, network.lineage, compute, context
        self.steps = ContourSteps(network, compute)

    @classmethod
    def build(cls, context: Context) -> Self:
        """From the settings under ``model.contour``, which conf/model/fusion.yaml explains."""
        own = context.settings.model.get("contour", {})
        minutes = own.get("tune_from_minutes")
        if minutes is not None and not (isinstance(minutes, int | float) and minutes >= 0):
            raise ViolinidError(f"model.contour.tune_from_minutes is '{minutes}'. Give a number of minutes, or null.")
        settings = replace(context.settings, pretrained=str(own.get("pretrained", SHIPPED)))
        network, _ = context.starting_network("contour", {}, settings=settings)
        return cls(network, context.compute, None if minutes is None else context)

    @property
    def extractors(self) -> list[Extractor]:
        return [self.steps, *([Contour()] if self.context else [])]

    def tuned(self, train: Examples, rng: np.random.Generator) -> Self:
        if not self.context:
            return self
        minutes = np.bincount(train.labels, [playing_seconds(each.features) / 60 for each in train.extracted])
        if np.median(minutes) < self.context.settings.model["contour"]["tune_from_minutes"]:
            return self
        from violinid.methods.contour_tuning import tuned_network  # Lightning is slow to import.

        return type(self)(tuned_network(self.network, train, self.context), self.compute)

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        features: Features = extracted.features
        if self.steps.key not in features:  # The network was tuned after the take was read.
            features = self.steps.of(features["contour"], features["kept"])
        return counted_sums(features[self.steps.key].astype(np.float32), features[f"{self.steps.key}_times"], spans)

    def state(self) -> dict[str, Any]:
        return self.network.state()

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        return cls(Network.from_state(state), compute)
