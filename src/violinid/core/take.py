"""The table of recordings that every data set becomes."""

import math
from dataclasses import dataclass, field
from pathlib import Path

NESTING = ("piece", "movement", "excerpt")


@dataclass(frozen=True)
class Take:
    """What there is to hear. It holds no label, so nothing that scores a take can see the answer."""

    path: Path | None
    start: float = 0.0
    end: float = math.inf
    notes: Path | None = None
    notes_format: str = "auto"
    score: Path | None = None
    regions: tuple[tuple[float, float], ...] | None = None  # Where the violin plays, if the user said.
    piece: str = ""  # Takes with the same value play the same notes.
    channel: int | None = None  # The seed of a simulated room and microphone, for a training copy.

    @property
    def recording(self) -> str:
        return str(self.path or self.notes)

    def __str__(self) -> str:
        whole = self.start == 0 and self.end == math.inf
        return self.recording if whole else f"{self.recording} [{self.start:g}–{self.end:g} s]"


@dataclass(frozen=True)
class Row:
    take: Take
    label: str
    columns: dict[str, str] = field(default_factory=dict)

    def value(self, column: str) -> str:
        """The row's group under ``column``: empty where unknown, and with what it nests in."""
        if column == "recording":
            return self.take.recording
        return nested_value(self.columns, column) if self.columns.get(column) else ""


def nested_value(columns: dict[str, str], column: str) -> str:
    names = NESTING[: NESTING.index(column) + 1] if column in NESTING else (column,)
    return "/".join(columns[name] for name in names if columns.get(name))
