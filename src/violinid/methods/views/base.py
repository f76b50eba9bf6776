"""What a view is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch

from violinid.features.extractor import Extractor
from violinid.methods.base import TakeFeatures, summed, window_of
from violinid.methods.discriminant import Angular, Gaussian


class View(ABC):
    """Sums of something over each window, led by a count, and the vector that such sums stand for."""

    name: ClassVar[str]
    discriminant: ClassVar[type[Angular] | type[Gaussian]] = Angular
    standardise: ClassVar[bool] = True
    whole_takes: ClassVar[bool] = False  # Whether it learns from takes, because a window says too little.
    timing_only: ClassVar[bool] = False  # Whether onsets without audio are enough for it.
    pieces: Sequence[str] = ()  # Those whose timing it knows.

    def __init__(self, **fitted: Any) -> None:
        self.fitted = fitted

    @property
    @abstractmethod
    def extractors(self) -> list[Extractor]: ...

    def prepare(self, extracted: Sequence[TakeFeatures]) -> Self:
        """A copy that has seen every take of the run once, without labels."""
        return self

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        """A copy fitted to these takes, without labels; None if they hold nothing of its kind."""
        return self

    @abstractmethod
    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> np.ndarray: ...

    def vectors(self, stats: np.ndarray) -> np.ndarray:
        return stats[:, 1:] / stats[:, :1].clip(min=1)

    def state(self) -> dict[str, Any]:
        return self.fitted

    @classmethod
    def from_state(cls, state: dict[str, Any], device: torch.device) -> Self:
        return cls(**state)


def counted_sums(values: np.ndarray, times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    return summed(np.column_stack([np.ones(len(values), np.float32), values]), window_of(times, spans), len(spans))


def cluster_sums(
    shares: np.ndarray, values: np.ndarray, means: np.ndarray, times: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """For each window: its count, each cluster's share of it, and how far that share lies from the cluster's mean."""
    edges = np.searchsorted(window_of(times, spans), np.arange(len(spans) + 1))
    rows = np.zeros((len(spans), 1 + len(means) + means.size), np.float32)
    for row, first, last in zip(rows, edges, edges[1:], strict=False):
        own = shares[first:last]
        row[:] = np.r_[last - first, own.sum(0), (own.T @ values[first:last] - own.sum(0)[:, None] * means).ravel()]
    return rows


def cluster_offsets(stats: np.ndarray, clusters: int, relevance: float) -> np.ndarray:
    """Each cluster's mean offset, which ignores how often it occurs, drawn to 0 where it has few members."""
    sums = stats[:, 1 + clusters :].reshape(len(stats), clusters, -1)
    return (sums / (stats[:, 1 : 1 + clusters, None] + relevance)).reshape(len(stats), -1)
