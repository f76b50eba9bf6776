"""The one idea: a method is fitted on takes and yields an identifier.

An identifier turns audio into windows of statistics that add up. Summing them pools a passage, a
recording or a group, so scoring any of those, at any length, is the same call. What only some
identifiers can do is in ``abilities``.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute
from violinid.core.lineage import Lineage
from violinid.core.parallel import threaded
from violinid.core.protocols import Features
from violinid.core.settings import FinetuneSettings
from violinid.core.take import Take
from violinid.features.cache import FeatureCache
from violinid.features.extractor import Extractor
from violinid.features.overview import playing_seconds
from violinid.methods.windows import Statistics, Windows
from violinid.networks.network import Network

EMBEDDING_WIDTH = 512
THREADED_SECONDS = 60


class TakeFeatures(NamedTuple):
    """A take, and what the extractors made of it."""

    take: Take
    features: Features


@dataclass(frozen=True)
class Examples:
    """Takes to learn from, with a class number for each."""

    extracted: Sequence[TakeFeatures]
    labels: np.ndarray

    def __add__(self, other: "Examples") -> "Examples":
        return Examples([*self.extracted, *other.extracted], np.r_[self.labels, other.labels])


def channel_copy(extracted: TakeFeatures, number: int, seed: int) -> Take:
    """The same playing through a random channel, drawn from the audio and not from the file's name or label."""
    kept = extracted.features["kept"]
    channel = zlib.crc32(np.r_[kept.ravel(), extracted.features["seconds"], number, seed].tobytes())
    return replace(extracted.take, channel=channel, regions=tuple((start, end) for start, end in kept.tolist()))


def map_for(
    extracted: Sequence[TakeFeatures],
) -> Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]:
    """The quicker ``map`` over the features of these takes. On short ones, threads only wait for the interpreter."""
    seconds = sum(playing_seconds(each.features) for each in extracted[:8])
    return threaded if seconds > THREADED_SECONDS * len(extracted[:8]) else map


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors along the last axis, scaled to length 1."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def compact(vectors: np.ndarray) -> np.ndarray:
    """(rows, width) vectors as unit vectors of at most 512 values, with nearly the same cosines (a count sketch)."""
    rows, width = vectors.shape
    if width > EMBEDDING_WIDTH:
        signs = np.random.RandomState(0).choice(
            np.array([-1, 1], np.float32), width
        )  # NumPy keeps this stream as it is.
        padded = np.pad(vectors * signs, ((0, 0), (0, -width % EMBEDDING_WIDTH)))
        vectors = padded.reshape(rows, padded.shape[1] // EMBEDDING_WIDTH, EMBEDDING_WIDTH).sum(1)
    return unit(vectors).astype(np.float32)


@dataclass(frozen=True)
class RunReferences:
    """What ``data.references`` lists. None of it has a label."""

    outside: Sequence[TakeFeatures] = ()  # No part of the data set. They serve every take, and the model keeps them.
    inside: frozenset[Take] = frozenset()  # Takes of the data set. Each serves only its own side of a split.

    def among(self, side: Sequence[TakeFeatures]) -> list[TakeFeatures]:
        """Those takes of one side that serve as its references."""
        return [each for each in side if each.take in self.inside]


class Identifier(ABC):
    """What a fitted method is: from features to statistics, and from statistics to scores."""

    classes: list[str]

    @property
    @abstractmethod
    def extractors(self) -> list[Extractor]:
        """Those whose arrays ``summarise`` reads."""

    @abstractmethod
    def summarise(self, extracted: Sequence[TakeFeatures]) -> list[Windows]:
        """The windows of each take."""

    @abstractmethod
    def scores(self, stats: Statistics) -> np.ndarray:
        """(rows, classes), higher where likelier; a tagger's are probabilities."""

    def embeddings(self, stats: Statistics) -> np.ndarray:
        """(rows, width) unit vectors. By default, the direction of the scores."""
        scores = self.scores(stats)
        return unit(scores - scores.mean(1, keepdims=True))

    def has_evidence(self, stats: Statistics) -> np.ndarray:
        """For each row, whether it holds anything to judge by. By default, whether its ``count`` is above 0."""
        return stats["count"] > 0

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Arrays, tensors and plain types, for the model file."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        """The identifier that gave ``state``."""


@dataclass(frozen=True)
class Context:
    """What a run gives a method to build itself from."""

    settings: FinetuneSettings
    cache: FeatureCache
    folder: Path
    compute: Compute
    # From a backbone's name and arguments to the network that `pretrained` asks for, and a record of its source.
    # Other `settings=` may name other weights.
    starting_network: Callable[..., tuple[Network, dict[str, Any] | None]]
    has_audio: bool = True  # False for a set of pitch curves or onsets.

    def own_settings[Parsed](self, kind: Callable[..., Parsed]) -> Parsed:
        """The settings under ``model`` as ``kind``, for a method that uses no network."""
        model = self.settings.model
        if self.settings.pretrained != "none":
            raise ViolinidError(f"model={model['name']} uses no network, so it takes only pretrained=none.")
        try:
            return kind(**{key: value for key, value in model.items() if key not in ("name", "method", "pretrained")})
        except TypeError as error:
            raise ViolinidError(
                f"A setting of model={model['name']} is unknown or of the wrong type: {error}."
            ) from error


class Method(ABC):
    """A way to learn performers from takes."""

    needs_audio = True
    stops_early = False  # If not, it has no use for validation and is fitted on the whole training side.
    clip_seconds = 5.0  # For split.by=clip.
    source: dict[str, Any] | None = None  # The weights that it starts from…
    lineage = Lineage()  # …and the recordings that they were trained on.
    uses_test_onsets = False
    takes_references = False
    references = RunReferences()  # The run sets them before it fits.

    @classmethod
    def build(cls, context: Context) -> Self:
        """The method for a run. By default, the settings under ``model`` are its keyword arguments."""
        return context.own_settings(cls)

    @property
    @abstractmethod
    def extractors(self) -> list[Extractor]:
        """Those whose arrays ``fit`` reads."""

    def prepare(self, extracted: Sequence[TakeFeatures]) -> None:  # noqa: B027
        """See every take of the run once, without labels."""

    @abstractmethod
    def fit(self, name: str, classes: list[str], train: Examples, valid: Examples | None) -> Identifier:
        """``valid`` is None for a refit, which takes its stopping point from the fits before it."""

    @property
    def histories(self) -> dict[str, list[dict[str, float]]]:
        """Each fit's metrics by epoch, for a method that has epochs."""
        return {}
