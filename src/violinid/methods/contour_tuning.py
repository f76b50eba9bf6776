"""Tuning the network of fusion's contour view on the user's players."""

import copy
import zlib
from dataclasses import replace

import torch

from violinid.core.settings import Recipe
from violinid.core.task import Task
from violinid.data.tracks import WaveTrack
from violinid.methods.base import Context, Examples
from violinid.networks.network import Network
from violinid.training.fitting import Fitter
from violinid.training.sampler import LabelledTracks

RECIPE = Recipe(
    epochs=6,
    batch_size=64,
    optimizer="AdamW",
    learning_rate=2e-3,
    weight_decay=0.05,
    balance=False,
    objective={"_target_": "violinid.training.curve_objectives.NameThePlayer"},
)


def tuned_network(start: Network, train: Examples, context: Context) -> Network:
    """A copy of ``start`` that has learned to name the players of ``train``, all of whose takes have a contour."""
    settings = context.settings
    torch.manual_seed(settings.seed)
    network = copy.deepcopy(start)
    network.swap_head(Task([str(label) for label in range(train.labels.max() + 1)]))
    tracks = LabelledTracks([WaveTrack(each.features, network.backbone) for each in train.extracted], train.labels)
    name = f"contour-{zlib.crc32(repr([each.take for each in train.extracted]).encode()):08x}"
    Fitter(replace(settings, training=RECIPE), context.compute, context.folder).fit(name, network, tracks, None, RECIPE)
    return network
