"""The one idea: a method is fitted on takes and yields an identifier.

An identifier turns audio into windows of statistics that add up. Summing them pools a passage, a
recording or a group, so scoring any of those, at any length, is the same call.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch

from violinid.core.protocols import Features
from violinid.core.take import Take
from violinid.features.extractor import Extractor
from violinid.features.overview import file_times, playing_seconds

WINDOW_SECONDS = 3.0


class TakeFeatures(NamedTuple):
    take: Take
    features: Features


@dataclass(frozen=True)
class Examples:
    extracted: Sequence[TakeFeatures]
    labels: np.ndarray

    def __add__(self, other: "Examples") -> "Examples":
        return Examples([*self.extracted, *other.extracted], np.r_[self.labels, other.labels])


@dataclass(frozen=True)
class Windows:
    spans: np.ndarray  # (windows, 2) seconds in the file.
    stats: np.ndarray  # (windows, width)


def channel_copy(extracted: TakeFeatures, number: int, seed: int) -> Take:
    """The same playing through a random channel, drawn from the audio and not from the file's name or label."""
    kept = extracted.features["kept"]
    channel = zlib.crc32(np.r_[kept.ravel(), extracted.features["seconds"], number, seed].tobytes())
    return replace(extracted.take, channel=channel, regions=tuple((start, end) for start, end in kept.tolist()))


def window_spans(features: Features, seconds: float = WINDOW_SECONDS) -> np.ndarray:
    """Equal stretches of playing. A take with no audio is one window."""
    if "kept" not in features:
        return np.array([[0, np.inf]])
    total = playing_seconds(features)
    if not total:
        return np.empty((0, 2))
    edges = np.linspace(0, total, max(round(total / seconds), 1) + 1)
    return file_times(features["kept"], np.column_stack([edges[:-1], edges[1:]]))


def window_of(times: np.ndarray, spans: np.ndarray) -> np.ndarray:
    return (np.searchsorted(spans[:, 0], times, "right") - 1).clip(min=0)


def summed(values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """(count, width) sums of the rows of ``values`` by ``index``."""
    sums = np.zeros((count, values.shape[1]), np.float32)
    order = np.argsort(index, kind="stable")
    present, firsts = np.unique(index[order], return_index=True)
    for number, rows in zip(present, np.split(values[order], firsts[1:]), strict=False):
        sums[number] = rows.sum(0)
    return sums


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


class Identifier(ABC):
    kind: ClassVar[str]  # Names its class in a model file.
    classes: list[str]
    multi_label = False
    copies = 0  # How many channel copies of each take it learns from.
    reads_onsets = False  # Whether an annotation without audio is enough for it.
    by_clip = False  # Whether its windows are clips with scores worth reporting.
    pieces: Sequence[str] = ()  # Those whose timing it knows.

    @property
    @abstractmethod
    def extractors(self) -> list[Extractor]: ...

    @abstractmethod
    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]: ...

    @abstractmethod
    def scores(self, stats: np.ndarray) -> np.ndarray:
        """(rows, classes), higher where likelier; a tagger's are probabilities."""

    @abstractmethod
    def embeddings(self, stats: np.ndarray) -> np.ndarray:
        """(rows, width) unit vectors."""

    @abstractmethod
    def has_evidence(self, stats: np.ndarray) -> np.ndarray:
        """For each row, whether it holds anything to judge by."""

    def likeness(self, stats: np.ndarray) -> np.ndarray | None:
        """For each row, a resemblance to the known players that is low for a stranger; None if it cannot tell."""
        return None

    def likeness_as_strangers(self, stats: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """What ``likeness`` would be, for some or all of the rows, had their own player not been learned."""
        return np.empty(0)

    def used_timing(self, stats: np.ndarray) -> bool:
        return False

    def alternatives(self, stats: np.ndarray) -> dict[str, np.ndarray]:
        """The scores that its parts give alone, by name."""
        return {}

    def distributions(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """If it decides by distributions: for each feature, a grid and (classes, grid) densities."""
        return {}

    @abstractmethod
    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        """A copy that also knows ``name``."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Arrays, tensors and plain types."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: dict[str, Any], device: torch.device) -> Self: ...


class Method(ABC):
    needs_audio = True
    stops_early = False  # If not, it has no use for validation and is fitted on the whole training side.
    clip_seconds = 5.0  # For split.by=clip.
    source: dict[str, Any] | None = None  # The weights that it starts from.
    uses_test_onsets = False

    @property
    @abstractmethod
    def extractors(self) -> list[Extractor]: ...

    def prepare(self, extracted: Sequence[TakeFeatures]) -> None:  # noqa: B027
        """See every take of the run once, without labels."""

    @abstractmethod
    def fit(self, name: str, classes: list[str], train: Examples, valid: Examples | None) -> Identifier:
        """``valid`` is None for a refit, which takes its stopping point from the fits before it."""

    @property
    def histories(self) -> dict[str, list[dict[str, float]]]:
        return {}
