"""The table of recordings that every data set becomes."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from violinid.core.remix import Remix

NESTING = ("piece", "movement", "excerpt")
MIDI_SUFFIXES = (".mid", ".midi")
CURVE_SUFFIX = ".f0.csv"


def is_curve(path: Path | str) -> bool:
    """Whether the file's name makes it a pitch curve, which can stand for a take."""
    return str(path).lower().endswith((*MIDI_SUFFIXES, CURVE_SUFFIX))


@dataclass(frozen=True)
class Take:
    """A stretch of one recording. It holds no label, so nothing that scores a take can see the answer.

    It has audio at ``path``, or else a pitch curve, or else only the onsets in ``notes``.
    """

    path: Path | None
    start: float = 0.0
    end: float = math.inf
    notes: Path | None = None
    notes_format: str = "auto"
    score: Path | None = None
    regions: tuple[tuple[float, float], ...] | None = None  # Where the violin plays, if the user said.
    piece: str = ""  # Takes with the same value play the same notes.
    channel: int | None = None  # The seed of a simulated room and microphone, for a training copy.
    pitch: Path | None = None  # A pitch curve. With audio it replaces the tracker.
    remix: Remix | None = None  # Makes a training copy one with an accompaniment.

    def __post_init__(self) -> None:
        if self.path and not self.pitch and is_curve(self.path):
            object.__setattr__(self, "pitch", self.path)
            object.__setattr__(self, "path", None)

    @property
    def has_pitch(self) -> bool:
        """Whether a file gives its pitch, by audio or by a curve."""
        return bool(self.path or self.pitch)

    @property
    def curve_only(self) -> bool:
        """Whether it is a pitch curve with no audio."""
        return bool(self.pitch and not self.path)

    @property
    def recording(self) -> str:
        """The file that it is a part of."""
        return str(self.path or self.pitch or self.notes)

    def __str__(self) -> str:
        whole = self.start == 0 and self.end == math.inf
        return self.recording if whole else f"{self.recording} [{self.start:g}–{self.end:g} s]"


@dataclass(frozen=True)
class Row:
    """A take with its label, and the other columns of its manifest."""

    take: Take
    label: str
    columns: dict[str, str] = field(default_factory=dict)

    def value(self, column: str) -> str:
        """The row's group under ``column``: empty where unknown, and with what it nests in."""
        if column == "recording":
            return self.take.recording
        return nested_value(self.columns, column) if self.columns.get(column) else ""


def nested_value(columns: dict[str, str], column: str) -> str:
    """The column's value, after those of the columns that it nests in: ``Concerto/I``."""
    names = NESTING[: NESTING.index(column) + 1] if column in NESTING else (column,)
    return "/".join(columns[name] for name in names if columns.get(name))
