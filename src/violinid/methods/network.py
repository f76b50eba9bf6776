"""A network as an identifier. Using one needs no trainer."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch

from violinid.accelerate.swap import running_copy
from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute
from violinid.core.task import Task
from violinid.data.tracks import WaveTrack, covering
from violinid.features.extractor import Extractor
from violinid.features.overview import file_times
from violinid.features.waveform import input_extractors
from violinid.methods.abilities import Enrols, ScoresClips
from violinid.methods.base import TakeFeatures, unit
from violinid.methods.windows import Statistics, Windows
from violinid.networks.batches import infer
from violinid.networks.network import Network

ENROLMENT_MARGIN = 2.0  # Logits by which a new performer leads on their own takes.


class NetworkIdentifier(Enrols, ScoresClips):
    """Each clip's statistics are a ``count`` of 1, its class ``scores`` and its ``embedding``."""

    def __init__(self, network: Network, vote: str, compute: Compute, class_means: np.ndarray | None = None) -> None:
        """``class_means`` are (classes, width) mean embeddings, which only fine-tuning measures."""
        self.network, self.vote, self.compute, self.class_means = network.eval(), vote, compute, class_means
        self._running = running_copy(network.backbone, compute)
        self.classes, self.multi_label = network.task.classes, network.task.multi_label

    @property
    def extractors(self) -> list[Extractor]:
        return input_extractors(self.network.backbone, self.compute)

    def _clip_scores(self, embeddings: torch.Tensor) -> torch.Tensor:
        head = self.network.head
        with torch.no_grad():
            logits = torch.cat([head(chunk) for chunk in embeddings.split(256)])
        if self.multi_label:
            return logits.sigmoid()
        if self.vote == "majority":  # The probabilities only break ties.
            return torch.eye(len(self.classes))[logits.argmax(1)] + 1e-3 * logits.softmax(1)
        return logits.log_softmax(1)

    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]:
        backbone = self.network.backbone
        tracks = [WaveTrack(each.features, backbone) for each in extracted]
        embeddings = torch.empty(0, backbone.width)
        if any(track.clips for track in tracks):
            clips = (track.clip(position) for track in tracks for position in covering(track))
            embeddings = infer(self._running, clips, self.compute)
        counts = [track.clips for track in tracks]
        parts = zip(self._clip_scores(embeddings).split(counts), embeddings.split(counts), strict=True)
        windows = []
        for each, track, (scores, own) in zip(extracted, tracks, parts, strict=True):
            edges = np.linspace(0, track.length / backbone.rate, track.clips + 1)
            spans = file_times(each.features["kept"], np.column_stack([edges[:-1], edges[1:]]))
            stats = Statistics(
                len(own), count=np.ones(len(own), np.float32), scores=scores.numpy(), embedding=own.numpy()
            )
            windows.append(Windows(spans, stats))
        return windows

    def scores(self, stats: Statistics) -> np.ndarray:
        return stats.mean("scores")

    def embeddings(self, stats: Statistics) -> np.ndarray:
        return unit(stats.mean("embedding") - (0 if self.class_means is None else self.class_means.mean(0)))

    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        """Add neighbours, or the smallest output row that favours the new mean embedding and no old one."""
        if self.class_means is None:
            raise ViolinidError("Only a fine-tuned model can take a new performer. Run `violinid finetune` first.")
        clips = np.concatenate([each.stats["embedding"] for each in self.summarise(extracted)])
        means = np.vstack([self.class_means, clips.mean(0)])
        network = copy.deepcopy(self.network)
        old = network.head
        weight, bias = old.linear.weight.detach().numpy(), old.linear.bias.detach().numpy()
        logits = means @ weight.T + bias
        lead = max(float(np.mean(logits[:-1].max(1) - np.sort(logits[:-1], axis=1)[:, -2])), ENROLMENT_MARGIN)
        wanted = np.r_[np.median(logits[:-1], axis=1), logits[-1].max() + lead]
        row = np.linalg.lstsq(means - means.mean(0), wanted - wanted.mean(), rcond=1e-4)[0]
        network.swap_head(Task([*self.classes, name]))
        new_bias = np.r_[bias, wanted.mean() - row @ means.mean(0)]
        network.head.linear.load_state_dict(
            {"weight": torch.tensor(np.vstack([weight, row])), "bias": torch.tensor(new_bias)}
        )
        if old.neighbours:
            network.head.remember(old.keys, old.key_labels)
            network.head.remember(torch.from_numpy(clips), torch.full((len(clips),), len(self.classes)))
        return type(self)(network, self.vote, self.compute, means)

    def state(self) -> dict[str, Any]:
        return {"network": self.network.state(), "vote": self.vote, "class_means": self.class_means}

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        return cls(Network.from_state(state["network"]), state["vote"], compute, state["class_means"])
