"""The paper's method: give a pretrained network a new head and fine-tune it."""

import copy
import math
from collections import defaultdict
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch

from violinid.accelerate.swap import running_copy
from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute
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
from violinid.methods.remixing import Remixing
from violinid.networks.batches import infer
from violinid.networks.network import Network
from violinid.training.fitting import Fitter, remember_neighbours
from violinid.training.sampler import LabelledTracks, piece_numbers

OVERLAP = 2  # Frozen stages take each moment in two clips, in place of random crops.
CLIPS_FOR_A_MEAN = 24


def phases(network: Network, recipe: Recipe, pretrained: bool) -> dict[str, tuple[int, Recipe]]:
    """Each phase's number of frozen stages, and its recipe. Random weights are not worth freezing."""
    backbone, tune = network.backbone, str(recipe.tune)
    if tune == "all" or (not pretrained and tune == "head_then_all"):
        return {"all": (0, recipe)}
    if not pretrained:
        raise ViolinidError(
            f"training.tune={tune} would freeze random weights. Set pretrained, or use training.tune=all."
        )
    if tune.isdigit():
        if int(tune) > len(backbone.stages):
            stages = ", ".join(name for name, _ in backbone.stages.named_children())
            raise ViolinidError(f"training.tune={tune}, but {network.name} has only these stages: {stages}.")
        return {"top": (int(tune), recipe)}
    patience = recipe.patience if tune == "head" else None  # Else it is meant for the costly phase.
    head = replace(recipe, epochs=recipe.head_epochs, learning_rate=recipe.head_learning_rate, patience=patience)
    return {"head": (backbone.body_depth, head)} | ({"all": (0, recipe)} if tune == "head_then_all" else {})


class Transfer(Method):
    """Fine-tunes a copy of ``start`` in each fit. ``source`` records its weights, and is None for random ones."""

    stops_early = True
    remixing: Remixing | None = None

    def __init__(self, start: Network, source: dict[str, Any] | None, fitter: Fitter) -> None:
        fitter.check(start)
        self.start, self.source, self.lineage, self.fitter = start, source, start.lineage, fitter
        self.compute, self.recipe = fitter.compute, fitter.settings.training
        self.clip_seconds = start.backbone.samples / start.backbone.rate
        self.phases = phases(start, self.recipe, source is not None)
        depth = max(depth for depth, _ in self.phases.values())
        varies = any(fitter.settings.augment.values()) or self.recipe.objective
        self.frozen = FrozenStages(start, depth, OVERLAP, self.compute) if depth > 1 and not varies else None
        self.best_epochs: dict[str, list[int]] = defaultdict(list)
        self._histories: dict[str, list[dict[str, float]]] = defaultdict(list)

    @classmethod
    def build(cls, context: Context) -> Self:
        settings = context.settings
        network, source = context.starting_network(settings.model["name"], settings.model["network"])
        method = cls(network, source, Fitter(settings, context.compute, context.folder))
        method.remixing = Remixing.build(context)
        return method

    @property
    def extractors(self) -> list[Extractor]:
        return input_extractors(self.start.backbone, self.compute) + ([self.frozen] if self.frozen else [])

    @property
    def histories(self) -> dict[str, list[dict[str, float]]]:
        return dict(self._histories)

    def _labelled(self, examples: Examples, precomputed: bool) -> LabelledTracks:
        tracks: list[Track] = [
            FrozenTrack(each.features, OVERLAP) if precomputed else WaveTrack(each.features, self.start.backbone)
            for each in examples.extracted
        ]
        return LabelledTracks(tracks, examples.labels, piece_numbers([each.take for each in examples.extracted]))

    def fit(self, name: str, classes: list[str], train: Examples, valid: Examples | None) -> Identifier:
        torch.manual_seed(self.fitter.settings.seed)
        network = copy.deepcopy(self.start)
        network.swap_head(Task(classes))
        network.lineage |= Lineage.of([*train.extracted, *(valid.extracted if valid else ())])
        if self.remixing:
            train += self.remixing.of(train, self.extractors)[0]
        best = math.inf
        for phase, (depth, recipe) in self.phases.items():
            if valid is None and self.best_epochs[phase]:
                if not (epochs := round(float(np.median(self.best_epochs[phase])))):
                    continue
                recipe = replace(recipe, epochs=epochs)
            precomputed = bool(depth and self.frozen)
            tuned, frozen_stages = (network.after(depth), 0) if precomputed else (network, depth)
            sides = self._labelled(train, precomputed), self._labelled(valid, precomputed) if valid else None
            fit = self.fitter.fit(f"{name}-{phase}", tuned, *sides, recipe, frozen_stages, best)
            best = fit.best_loss
            self.best_epochs[phase].append(fit.best_epoch)
            self._histories[name] += fit.history
        return trained_identifier(network, self._labelled(train, precomputed=False), self.recipe.vote, self.compute)


def trained_identifier(network: Network, train: LabelledTracks, vote: str, compute: Compute) -> NetworkIdentifier:
    """A network that has just learned the classes of ``train``, with what it needs to vote, verify and enrol."""
    remember_neighbours(network, train, compute)
    backbone, means = running_copy(network.backbone, compute), []
    for label in range(len(network.task.classes)):
        own = [
            (train.tracks[track], at)
            for track in np.flatnonzero(train.targets == label).tolist()
            for at in covering(train.tracks[track])
        ]
        clips = (track.clip(at) for track, at in own[:: -(-len(own) // CLIPS_FOR_A_MEAN)])
        means.append(infer(backbone, clips, compute).mean(0))
    return NetworkIdentifier(network, vote, compute, torch.stack(means).numpy())
