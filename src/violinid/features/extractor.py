"""What an extractor is."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from violinid.analysis.section import Section
from violinid.core.take import Take


class Extractor(Protocol):
    """Named arrays from a section, joined along their first axis over a take. Its repr is its cache key.

    One that needs no sound sets ``reads_curves = True``, and then runs on pitch curves too.
    """

    @property
    def bytes_a_second(self) -> float:
        """About how much of the cache a second of audio takes."""

    def __call__(self, section: Section) -> dict[str, np.ndarray]: ...


def applicable(extractors: Iterable[Extractor], take: Take) -> list[Extractor]:
    """Those that can run on the take: for a pitch curve, only the ones that need no sound."""
    return [each for each in extractors if not take.curve_only or getattr(each, "reads_curves", False)]


def distinct(extractors: Iterable[Extractor]) -> list[Extractor]:
    """Each extractor once, in order."""
    return list({repr(extractor): extractor for extractor in extractors}.values())
