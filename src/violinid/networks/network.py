"""A backbone with an output layer for a task."""

from dataclasses import asdict
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from violinid.core.hardware import in_float32
from violinid.core.lineage import Lineage
from violinid.core.task import Task
from violinid.networks.backbone import build_backbone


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
        self.keys = torch.cat([self.keys, functional.normalize(embeddings.to(self.keys), dim=1)])
        self.key_labels = torch.cat([self.key_labels, labels.to(self.key_labels)])

    def forward(self, embeddings: Tensor) -> Tensor:
        with in_float32(embeddings):
            if not (self.neighbours and len(self.keys)):
                return self.linear(self.dropout(embeddings.float()))
            closeness = functional.normalize(embeddings.float(), dim=1) @ self.keys.T
            nearest = closeness.topk(min(self.neighbours, len(self.keys))).indices
            votes = functional.one_hot(self.key_labels[nearest], self.linear.out_features).sum(1)
            return (votes + 0.1).log()  # A class with no vote is unlikely, not impossible.


class Network(nn.Module):
    def __init__(self, name: str, arguments: dict[str, Any], task: Task) -> None:
        super().__init__()
        self.name, self.arguments = name, arguments
        self.lineage = Lineage()
        self.backbone = build_backbone(name, arguments)
        self.swap_head(task)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def swap_head(self, task: Task) -> None:
        """Start a fresh output layer for another task. Every other weight stays."""
        self.task = task
        self.head = Head(self.backbone.width, len(task.classes), self.backbone.dropout, self.backbone.neighbours)

    def forward(self, wave: Tensor) -> Tensor:
        return self.head(self.backbone(wave))

    def divided(self, depth: int) -> tuple[nn.Sequential, nn.Sequential]:
        """The first ``depth`` stages, and everything after them. Both share this network's weights."""
        stages = list(self.backbone.stages)
        return nn.Sequential(*stages[:depth]), nn.Sequential(*stages[depth:], self.head)

    def as_written(self) -> Self:
        """Run as the original code does: contiguous, with the layers in their written order."""
        for module in self.modules():
            if hasattr(module, "as_written") and module is not self:
                module.as_written = True  # type: ignore[assignment]
        return self.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]

    def state(self) -> dict[str, Any]:
        weights = {key: value.cpu() for key, value in self.state_dict().items()}
        return {
            "name": self.name,
            "arguments": self.arguments,
            "task": asdict(self.task),
            "weights": weights,
            "lineage": self.lineage.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        network = cls(state["name"], state["arguments"], Task(**state["task"]))
        network.head.remember(state["weights"]["head.keys"], state["weights"]["head.key_labels"])
        network.load_state_dict(state["weights"])
        if "lineage" in state:  # Formats 1 and 2 have none.
            network.lineage = Lineage.from_state(state["lineage"])
        return network.eval()
