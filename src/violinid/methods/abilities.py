"""What only some identifiers can do. One has an ability if it inherits from it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from violinid.analysis.passages import Melody
from violinid.methods.base import Identifier, TakeFeatures
from violinid.methods.windows import Statistics


class Enrols(Identifier, ABC):
    """Takes a new performer with no retraining."""

    copies = 0  # How many channel copies of each take it learns from.

    @abstractmethod
    def enrolled(self, name: str, extracted: Sequence[TakeFeatures]) -> Self:
        """A copy that also knows ``name``."""


class DetectsStrangers(Identifier, ABC):
    """Tells a known performer from someone else."""

    @abstractmethod
    def likeness(self, stats: Statistics) -> np.ndarray:
        """For each row, a resemblance to the known players that is low for a stranger."""

    @abstractmethod
    def likeness_as_strangers(self, stats: Statistics, truth: np.ndarray) -> np.ndarray:
        """What ``likeness`` would be, for some or all of the rows, had their own player not been learned."""


class UsesTiming(Identifier, ABC):
    """Judges onsets against a piece's reference, so that an annotation without audio is enough."""

    pieces: Sequence[str]  # Those whose timing it knows.

    @abstractmethod
    def used_timing(self, stats: Statistics) -> bool:
        """Whether any row holds timing."""


class Contrasts(NamedTuple):
    """A take's unit embeddings: as it is, and less each of its references alone."""

    plain: np.ndarray  # (1, width)
    relative: np.ndarray  # (references, width)
    references: Sequence[Melody]
    copies: Collection[Melody]  # The take itself, as it may stand among another's references.


class UsesReferences(Identifier, ABC):
    """Judges what differs from other performances of the same music."""

    @abstractmethod
    def with_references(self, extracted: Sequence[TakeFeatures]) -> Self:
        """A copy that prefers these references to its own, wherever they match."""

    @abstractmethod
    def without_references(self) -> Self:
        """A copy that has only its training takes as references."""

    @abstractmethod
    def referenced(self, stats: Statistics) -> np.ndarray:
        """For each row, whether references other than the training takes served most of it."""

    @abstractmethod
    def contrasts(self, extracted: TakeFeatures) -> Contrasts:
        """What two takes are compared by, so that they never share a reference."""


class HasParts(Identifier, ABC):
    """Combines several kinds of evidence."""

    @abstractmethod
    def part_scores(self, stats: Statistics) -> dict[str, np.ndarray]:
        """The (rows, classes) scores that each part gives alone, by name."""


class HasDistributions(Identifier, ABC):
    """Decides by each performer's feature distributions."""

    @abstractmethod
    def distributions(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """For each feature, a grid and (classes, grid) densities."""


class ScoresClips(Identifier, ABC):
    """Its windows are clips, with scores worth reporting."""

    multi_label: bool  # Whether its scores are the probabilities of tags.
