"""What an extractor is."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from violinid.analysis.section import Section


class Extractor(Protocol):
    """Named arrays from a section, joined along their first axis over a take. Its repr is its cache key."""

    @property
    def bytes_a_second(self) -> float: ...

    def __call__(self, section: Section) -> dict[str, np.ndarray]: ...


def distinct(extractors: Iterable[Extractor]) -> list[Extractor]:
    return list({repr(extractor): extractor for extractor in extractors}.values())
