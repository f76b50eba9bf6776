"""What training minimises."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.core.settings import Recipe
from violinid.core.user_code import instantiate
from violinid.networks.network import Network
from violinid.training.datamodule import Batch
from violinid.training.sampler import LabelledTracks, random_crops


class Objective(nn.Module):
    """Cross-entropy, or its binary form for tags. ``training.objective`` may name a subclass."""

    class_weights: Tensor | None
    draw_crops = staticmethod(random_crops)  # A loss that compares clips can put them next to each other.

    def __init__(self, network: Network, class_weights: Tensor | None = None) -> None:
        super().__init__()
        self.multi_label = network.task.multi_label
        self.register_buffer("class_weights", class_weights, persistent=False)

    def augment(self, clips: Tensor) -> Tensor:
        """The training clips as the network should get them."""
        return clips

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        """(batch,) losses. Validation uses this whatever the objective."""
        if self.multi_label:
            return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none").mean(1)
        weights = None if self.class_weights is None else self.class_weights.float()
        return functional.cross_entropy(logits, targets, weights, reduction="none")

    def forward(self, embeddings: Tensor, logits: Tensor, batch: Batch) -> Tensor:
        """(batch,) losses, from (batch, width) embeddings and (batch, classes) logits."""
        return self.cross_entropy(logits, batch.targets)


def build_objective(network: Network, recipe: Recipe, train: LabelledTracks | None = None) -> Objective:
    """The recipe's objective. With ``balance``, every class of ``train`` counts alike, however much audio it has."""
    weights = None
    if recipe.balance and train and not network.task.multi_label:
        clips = np.bincount(train.targets, [track.clips for track in train.tracks], len(network.task.classes))
        weights = torch.tensor(clips.mean() / clips.clip(min=1), dtype=torch.float32)
    if recipe.objective:
        return instantiate("training.objective", recipe.objective, network, weights)
    return Objective(network, weights)
