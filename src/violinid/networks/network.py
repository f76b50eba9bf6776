"""A backbone with an output layer for a task."""

import copy
from dataclasses import asdict
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.core.errors import ViolinidError
from violinid.core.hardware import in_float32
from violinid.core.lineage import Lineage
from violinid.core.task import Task
from violinid.networks.backbone import USER_BACKBONES
from violinid.networks.registry import build_backbone


class Head(nn.Module):
    """Logits from embeddings: a linear layer, or the votes of stored neighbours once it has some."""

    keys: Tensor
    key_labels: Tensor

    def __init__(self, width: int, classes: int, dropout: float, neighbours: int | None) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(width, classes)
        self.neighbours = neighbours
        self.register_buffer("keys", torch.empty(0, width))
        self.register_buffer("key_labels", torch.empty(0, dtype=torch.long))

    def remember(self, embeddings: Tensor, labels: Tensor) -> None:
        """Store (clips, width) embeddings and their class numbers as neighbours."""
        self.keys = torch.cat([self.keys, functional.normalize(embeddings.to(self.keys), dim=1)])
        self.key_labels = torch.cat([self.key_labels, labels.to(self.key_labels)])

    def forward(self, embeddings: Tensor) -> Tensor:
        with in_float32(embeddings):
            if not (self.neighbours and len(self.keys)):
                return self.linear(self.dropout(embeddings.to(self.keys.dtype)))
            closeness = functional.normalize(embeddings.to(self.keys.dtype), dim=1) @ self.keys.T
            nearest = closeness.topk(min(self.neighbours, len(self.keys))).indices
            votes = functional.one_hot(self.key_labels[nearest], self.linear.out_features).sum(1)
            return (votes + 0.1).log()  # A class with no vote is unlikely, not impossible.


class Network(nn.Module):
    """From (batch, samples) clips to (batch, classes) logits. ``name`` and ``arguments`` choose the backbone."""

    def __init__(self, name: str, arguments: dict[str, Any], task: Task) -> None:
        super().__init__()
        self.name, self.arguments = name, arguments
        self.lineage = Lineage()
        self.backbone = build_backbone(name, arguments)
        self.swap_head(task)

    def swap_head(self, task: Task) -> None:
        """Start a fresh output layer for another task. Every other weight stays."""
        self.task = task
        self.head = Head(self.backbone.width, len(task.classes), self.backbone.dropout, self.backbone.neighbours)

    def forward(self, wave: Tensor) -> Tensor:
        return self.head(self.backbone(wave))

    def after(self, depth: int) -> Self:
        """The rest of the network, whose input is the output of the first ``depth`` stages. It shares the weights."""
        rest = copy.deepcopy(self, {id(each): each for each in (*self.backbone.stages, self.head)})
        rest.backbone.stages = self.backbone.stages[depth:]
        return rest

    def silence(self, clips: int) -> Tensor:
        """A batch of zeros in the shape of the input."""
        return torch.zeros(clips, *[2] * bool(self.backbone.melody), self.backbone.samples)

    def check(self) -> None:
        """Raise ViolinidError unless a clip passes through. The network is left in eval mode."""
        try:
            with torch.no_grad():
                self.eval()(self.silence(1))
        except RuntimeError as error:
            raise ViolinidError(
                f"{self.name} cannot take a clip of {self.backbone.samples} samples to {self.backbone.width} values: "
                f"{error}. Give it more `samples` or `mels` under model.network, or correct its layers."
            ) from error

    def state(self) -> dict[str, Any]:
        """Tensors and plain types, for the model file."""
        weights = {key: value.cpu().contiguous() for key, value in self.state_dict().items()}
        return {
            "name": self.name,
            "arguments": self.arguments,
            "task": asdict(self.task),
            "weights": weights,
            "lineage": self.lineage.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The network that gave ``state``, in eval mode."""
        network = cls(state["name"], state["arguments"], Task(**state["task"]))
        network.head.remember(state["weights"]["head.keys"], state["weights"]["head.key_labels"])
        try:
            network.load_state_dict(state["weights"])
        except RuntimeError as error:
            if network.name not in USER_BACKBONES:
                raise
            raise ViolinidError(f"The class {network.name} has changed since its model was trained: {error}") from error
        if "lineage" in state:  # Formats 1 and 2 have none.
            network.lineage = Lineage.from_state(state["lineage"])
        return network.eval()
