"""The paper's method: give a pretrained network a new head and fine-tune it."""

import copy
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute, pick_device
from violinid.core.lineage import Lineage
from violinid.core.protocols import Track
from violinid.core.settings import Recipe
from violinid.core.task import Task
from violinid.data.tracks import WaveTrack, covering
from violinid.features.extractor import Extractor
from violinid.features.waveform import input_extractors
from violinid.methods.base import Context, Examples, Identifier, Method
from violinid.methods.frozen import FrozenStages, FrozenTrack
from violinid.methods.network import NetworkIdentifier
from violinid.networks.batches import infer
from violinid.networks.network import Network
from violinid.training.clips import Labelled
from violinid.training.loop import Loop

OVERLAP = 2  # Frozen stages hear each moment in two clips, in place of random crops.
CLIPS_FOR_A_MEAN = 24


class Transfer(Method):
    stops_early = True

    def __init__(
        self,
        start: Network,
        source: dict[str, Any] | None,
        recipe: Recipe,
        probabilities: Mapping[str, float],
        loop: Loop,
    ) -> None:
        self.start, self.source, self.recipe, self.probabilities, self.loop = start, source, recipe, probabilities, loop
        self.compute, self.lineage = (
            Compute(pick_device(loop.machine.accelerator), loop.machine.precision),
            start.lineage,
        )
        self.clip_seconds = start.backbone.samples / start.backbone.rate
        self.phases = self._phases()
        depth = max(depth for depth, _ in self.phases.values())
        self.frozen = None
        if depth > 1 and not any(probabilities.values()):
            self.frozen = FrozenStages(start, depth, OVERLAP, self.compute)
        self.best_epochs: dict[str, list[int]] = defaultdict(list)
        self._histories: dict[str, list[dict[str, float]]] = defaultdict(list)

    @classmethod
    def build(cls, context: Context) -> "Transfer":
        settings = context.settings
        network, source = context.starting_network(settings.model["name"], settings.model["network"])
        loop = Loop(settings.trainer, settings.seed, context.folder, bool(settings.resume))
        return cls(network, source, settings.training, settings.augment, loop)

    def _phases(self) -> dict[str, tuple[int, Recipe]]:
        """Each phase's frozen depth and recipe. Random weights are not worth freezing."""
        recipe, backbone = self.recipe, self.start.backbone
        if recipe.tune == "all" or (self.source is None and recipe.tune == "head_then_all"):
            return {"all": (0, recipe)}
        if self.source is None:
            raise ViolinidError(
                f"training.tune={recipe.tune} would freeze random weights. Set pretrained, or use training.tune=all."
            )
        if recipe.tune.isdigit():
            if int(recipe.tune) > len(backbone.stages):
                stages = ", ".join(name for name, _ in backbone.stages.named_children())
                raise ViolinidError(
                    f"training.tune={recipe.tune}, but {self.start.name} has only these stages: {stages}."
                )
            return {"top": (int(recipe.tune), recipe)}
        head = replace(recipe, epochs=recipe.head_epochs, learning_rate=recipe.head_learning_rate, patience=None)
        return {"head": (backbone.body_depth, head)} | ({"all": (0, recipe)} if recipe.tune == "head_then_all" else {})

    @property
    def extractors(self) -> list[Extractor]:
        return input_extractors(self.start.backbone, self.compute) + ([self.frozen] if self.frozen else [])

    @property
    def histories(self) -> dict[str, list[dict[str, float]]]:
        return dict(self._histories)

    def _labelled(self, examples: Examples, precomputed: bool) -> Labelled:
        tracks: list[Track] = [
            FrozenTrack(each.features, OVERLAP) if precomputed else WaveTrack(each.features, self.start.backbone)
            for each in examples.extracted
        ]
        return Labelled(tracks, examples.labels)

    def _class_means(self, network: Network, train: Labelled) -> np.ndarray:
        means = []
        for label in range(len(network.task.classes)):
            own = [
                (track, at)
                for track, target in zip(train.tracks, train.targets, strict=True)
                if target == label
                for at in covering(track)
            ]
            clips = (track.clip(at) for track, at in own[:: -(-len(own) // CLIPS_FOR_A_MEAN)])
            means.append(infer(network.backbone, clips, self.compute).mean(0))
        return torch.stack(means).numpy()

    def fit(self, name: str, classes: list[str], train: Examples, valid: Examples | None) -> Identifier:
        torch.manual_seed(self.loop.seed)
        network = copy.deepcopy(self.start)
        network.swap_head(Task(classes))
        network.lineage |= Lineage.of([*train.extracted, *(valid.extracted if valid else ())])
        best = math.inf
        for phase, (depth, recipe) in self.phases.items():
            if valid is None and self.best_epochs[phase]:
                if not (epochs := round(float(np.median(self.best_epochs[phase])))):
                    continue
                recipe = replace(recipe, epochs=epochs)
            precomputed = bool(depth and self.frozen)
            held_out = self._labelled(valid, precomputed) if valid and valid.extracted else None
            learning = self._labelled(train, precomputed)
            progress = self.loop.fit(
                f"{name}-{phase}", network, learning, held_out, recipe, self.probabilities, depth, precomputed, best
            )
            best = progress.best_score
            self.best_epochs[phase].append(progress.best_epoch)
            self._histories[name] += progress.history
        waves = self._labelled(train, precomputed=False)
        self.loop.remember_neighbours(network, waves)
        return NetworkIdentifier(
            network,
            self.recipe.vote,
            self.compute,
            self._class_means(network, waves),
        )
