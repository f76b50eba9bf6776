"""What a view is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute
from violinid.core.lineage import Lineage
from violinid.features.extractor import Extractor, applicable
from violinid.methods.base import Examples, TakeFeatures
from violinid.methods.discriminant import Angular, Gaussian
from violinid.methods.windows import Statistics, summed, window_of

VIEWS: dict[str, type["View"]] = {}


class View(ABC):
    """Sums of something over each window, with their ``count``, and the vector that such sums stand for.

    Defining a subclass with a ``name`` makes it known as ``model.views.NAME``.
    """

    name: ClassVar[str]
    discriminant: ClassVar[type[Angular] | type[Gaussian]] = Angular
    standardise: ClassVar[bool] = True
    whole_takes: ClassVar[bool] = False  # Whether it learns from takes, because a window says too little.
    timing_only: ClassVar[bool] = False  # Whether onsets without audio are enough for it.
    is_relative: ClassVar[bool] = False  # Whether it measures against other performances by itself.
    in_known_music: ClassVar[float] = 1.0  # A factor on its weight where the training takes play the same notes.
    pieces: Sequence[str] = ()  # Those whose timing it knows.
    lineage = Lineage()  # What its pretrained weights, if any, were trained on.

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            if cls.name in VIEWS and VIEWS[cls.name].__module__.startswith(f"{__package__}."):
                raise ViolinidError(f"violinid has a view named '{cls.name}' already. Choose another name.")
            VIEWS[cls.name] = cls

    def __init__(self, **fitted: Any) -> None:
        self.fitted = fitted

    @property
    @abstractmethod
    def extractors(self) -> list[Extractor]:
        """Those whose arrays ``stats`` reads."""

    def serves(self, extracted: TakeFeatures) -> bool:
        """Whether the take has what this view needs: sound, a pitch curve, or only onsets."""
        measured = "kept" in extracted.features and applicable(self.extractors, extracted.take) == self.extractors
        return measured or self.timing_only

    def prepare(self, extracted: Sequence[TakeFeatures]) -> Self:
        """A copy that has seen every take of the run once, without labels. Called only where timing is all there is."""
        return self

    def learn(self, extracted: Sequence[TakeFeatures], rng: np.random.Generator) -> Self | None:
        """A copy fitted to these takes, without labels; None if they hold nothing of its kind."""
        return self

    def tuned(self, train: Examples, rng: np.random.Generator) -> Self:
        """A copy that has also learned from these takes' labels. It is called after ``learn``."""
        return self

    @abstractmethod
    def stats(self, extracted: TakeFeatures, spans: np.ndarray) -> Statistics:
        """One row for each of the (windows, 2) spans, which are in seconds.

        References are subtracted from what ``counted_sums`` and ``cluster_sums`` give.
        """

    def alike(self, stats: Statistics) -> np.ndarray:
        """For each row, the share of it that this view has anything to compare with. It scales the view's weight."""
        return np.ones(stats.rows)

    def vectors(self, stats: Statistics) -> np.ndarray:
        """(rows, width), for the classifier."""
        return stats.mean("sum")

    def state(self) -> dict[str, Any]:
        """Arrays, tensors and plain types, for the model file."""
        return self.fitted

    @classmethod
    def from_state(cls, state: dict[str, Any], compute: Compute) -> Self:
        """The view that gave ``state``."""
        return cls(**state)


def counted_sums(values: np.ndarray, times: np.ndarray, spans: np.ndarray) -> Statistics:
    """Each window's ``count`` and ``sum`` of the (n, width) values, which lie at ``times`` seconds."""
    window = window_of(times, spans)
    count = np.bincount(window, minlength=len(spans)).astype(np.float32)
    return Statistics(len(spans), count=count, sum=summed(values, window, len(spans)))


def cluster_sums(
    shares: np.ndarray, values: np.ndarray, means: np.ndarray, times: np.ndarray, spans: np.ndarray
) -> Statistics:
    """Each window's ``count``, each cluster's ``share`` of it, and that share's summed ``offset`` from its mean.

    ``shares`` are (n, clusters), ``values`` (n, width) and ``means`` (clusters, width); ``times`` rise.
    """
    edges = np.searchsorted(window_of(times, spans), np.arange(len(spans) + 1))
    share, offset = np.zeros((len(spans), len(means)), np.float32), np.zeros((len(spans), *means.shape), np.float32)
    for window, (first, last) in enumerate(pairwise(edges)):
        share[window] = shares[first:last].sum(0)
        offset[window] = shares[first:last].T @ values[first:last] - share[window, :, None] * means
    return Statistics(len(spans), count=np.diff(edges).astype(np.float32), share=share, offset=offset)


def cluster_offsets(stats: Statistics, relevance: float) -> np.ndarray:
    """Each cluster's mean offset, which ignores how often it occurs, drawn to 0 where it has few members."""
    return (stats["offset"] / (stats["share"][:, :, None] + relevance)).reshape(stats.rows, -1)
