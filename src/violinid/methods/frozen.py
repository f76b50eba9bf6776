"""The output of a network's frozen stages, computed once and cached like any other feature."""

import hashlib

import numpy as np

from violinid.accelerate.swap import running_copy
from violinid.analysis.section import Section
from violinid.core.hardware import Compute
from violinid.core.protocols import Features
from violinid.data.tracks import WaveTrack
from violinid.features.overview import file_times
from violinid.features.waveform import input_extractors
from violinid.networks.batches import infer
from violinid.networks.network import Network


class FrozenStages:
    """An extractor. ``overlap`` is how many clips cover each moment."""

    def __init__(self, network: Network, depth: int, overlap: int, compute: Compute) -> None:
        self.backbone, self.overlap, self.compute = network.backbone, overlap, compute
        self.stages = running_copy(network.backbone.stages[:depth], compute)
        settings = network.name, network.arguments, depth, overlap, compute.lightning_precision, compute.fast_kernels
        digest = hashlib.sha256(repr(settings).encode())
        for weight in self.stages.state_dict().values():
            digest.update(weight.cpu().numpy().tobytes())
        self.key = digest.hexdigest()
        self.none = infer(self.stages, network.silence(1).numpy(), compute).numpy()
        self.bytes_a_second = self.none.nbytes * overlap * self.backbone.rate / self.backbone.samples
        self.none = self.none[:0]

    def __repr__(self) -> str:
        return f"Frozen({self.key})"

    def __call__(self, section: Section) -> dict[str, np.ndarray]:
        inputs = {
            name: array
            for extractor in input_extractors(self.backbone, self.compute)
            for name, array in extractor(section).items()
        }
        track = WaveTrack(inputs, self.backbone)
        if not track.clips:
            return {"frozen": self.none, "frozen_times": np.empty(0)}
        positions = np.linspace(0, track.positions - 1, (track.clips - 1) * self.overlap + 1).round().astype(int)
        middles = (positions + min(track.samples, track.length) / 2) / self.backbone.rate
        return {
            "frozen": infer(self.stages, map(track.clip, positions), self.compute).numpy(),
            "frozen_times": file_times(section.kept, np.column_stack([middles, middles]))[:, 0] + section.offset,
        }


class FrozenTrack:
    """A track whose clips are the cached outputs of the frozen stages."""

    def __init__(self, features: Features, overlap: int) -> None:
        self.outputs = features["frozen"]
        self.positions = len(self.outputs)
        self.clips = -(-self.positions // overlap)

    def clip(self, position: int) -> np.ndarray:
        """The output for the clip of that number."""
        return self.outputs[position]
