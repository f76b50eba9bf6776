"""What the contour network finds in the pitch curve. It needs no sound, and suits any music."""

import hashlib
from collections.abc import Sequence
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
from violinid.methods.windows import Statistics, summed, window_spans
from violinid.networks.backbones.contour import RATE, STEP
from violinid.networks.batches import infer
from violinid.networks.network import Network
from violinid.networks.published import SHIPPED

STEPS_A_CLIP, MARGIN_STEPS = 30, 1  # A margin covers all that a step depends on, so the cuts leave no trace.
WHITENING_SECONDS = 3600  # Less playing has fewer windows than the network has values.
WHITENING_WINDOW, MOST_WINDOWS = 5.0, 20_000
TAKE_WEIGHT = 2.0  # What shifts a whole take does not average out over its windows.
RIDGE = 0.1  # Beside variances that average 1.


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


def _whitening(takes: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """A (width, width) matrix that evens out how a player's (windows, width) values vary, in takes and between."""
    windows, owners = np.concatenate(takes), np.repeat(labels, [len(each) for each in takes])
    means = summed(windows, owners, labels.max() + 1) / np.bincount(owners).clip(min=1)[:, None]
    scale = windows.std(0) + 1e-3
    within, between = (
        (windows - means[owners]) / scale,
        (np.array([each.mean(0) for each in takes]) - means[labels]) / scale,
    )
    values, axes = np.linalg.eigh(within.T @ within / len(within) + TAKE_WEIGHT * between.T @ between / len(between))
    return (axes / np.sqrt(values + RIDGE) @ axes.T / scale[:, None]).astype(np.float16)


class ContourView(View):
    """The mean of the network's layers over each window. With the run's ``context``, it can be tuned on the players."""

    name = "contour"
    in_known_music = 0.5  # Its double weight is for new music. In known music, the other views are as good.

    def __init__(
        self, network: Network, compute: Compute, whitening: np.ndarray | None = None, context: Context | None = None
    ) -> None:
        self.network, self.lineage, self.compute, self.context = network, network.lineage, compute, context
        self.whitening = None if whitening is None else whitening.astype(np.float32)
        self.steps = ContourSteps(network, compute)
        self.tune_from = context.settings.model.get("contour", {}).get("tune_from_minutes") if context else None
        if self.tune_from is not None and not (isinstance(self.tune_from, int | float) and self.tune_from >= 0):
            raise ViolinidError(f"model.contour.tune_from_minutes is '{self.tune_from}'. Give a number, or null.")

    @classmethod
    def build(cls, context: Context) -> Self:
        """From the settings under ``model.contour``, which conf/model/fusion.yaml explains."""
        pretrained = str(context.settings.model.get("contour", {}).get("pretrained", SHIPPED))
        network, _ = context.starting_network("contour", {}, settings=replace(context.settings, pretrained=pretrained))
        return cls(network, context.compute, context=context)

    @property
    def extractors(self) -> list[Extractor]:
        return [self.steps] if self.tune_from is None else [self.steps, Contour()]

    def tuned(self, train: Examples, rng: np.random.Generator) -> Self:
        if not self.context:
            return self
        seconds, view = np.array([playing_seconds(each.features) for each in train.extracted]), self
        if self.tune_from is not None and np.median(np.bincount(train.labels, seconds)) >= 60 * self.tune_from:
            from violinid.methods.contour_tuning import tuned_network  # Lightning is slow to import.

            view = type(self)(tuned_network(self.network, train, self.context), self.compute)
        # References take the music out better, and whitening would then only blur players who were not trained on.
        if seconds.sum() < WHITENING_SECONDS or self.context.settings.data.references:
            return view
        length, used = max(WHITENING_WINDOW, seconds.sum() / MOST_WINDOWS), np.flatnonzero(seconds >= 1)
        takes = [train.extracted[number] for number in used.tolist()]
        windows = [view.vectors(view.stats(each, window_spans(each.features, length))) for each in takes]
        return type(self)(view.network, self.compute, _whitening(windows, train.labels[used]))

    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        features: Features = extracted.features
        if self.steps.key not in features:  # The network was tuned after the take was read.
            features = self.steps.of(features["contour"], features["kept"])
        stats = counted_sums(features[self.steps.key].astype(np.float32), features[f"{self.steps.key}_times"], spans)
        if self.whitening is not None:
            stats["sum"] = stats["sum"] @ self.whitening
        return stats

    def state(self) -> dict[str, Any]:
        whitening = None if self.whitening is None else self.whitening.astype(np.float16)
        return self.network.state() | {"whitening": whitening}

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        return cls(Network.from_state(state), compute, state.get("whitening"))
