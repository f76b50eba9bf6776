"""Where a training stands. It is saved after every epoch, which is what a resume starts from."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from violinid.core.tensor_files import load_tensors, save_tensors


@dataclass
class Progress:
    signature: int = 0  # Of the starting weights, the data and the recipe.
    epochs: int = 0  # Finished so far.
    done: bool = False
    best_epoch: int = 0
    best_score: float = math.inf  # Lower is better.
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)
    optimisers: list[dict[str, Any]] = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        save_tensors(path, vars(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**load_tensors(path))
