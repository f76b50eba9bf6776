"""What every source set becomes."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from violinid.analysis.section import AS_RECORDED, Preparation
from violinid.audio.decode import SUFFIXES, VIDEO_SUFFIXES, is_recording
from violinid.core.errors import ViolinidError
from violinid.core.task import Task
from violinid.data.folder import walk_files

SIDES = ("train", "valid", "test")


@dataclass(frozen=True)
class Part:
    """One side of the split: the tracks that are on disk, out of ``listed``."""

    paths: list[str]
    targets: np.ndarray
    listed: int
    pieces: np.ndarray | None = None  # A number for each track, where several play the same music.


@dataclass(frozen=True)
class Corpus:
    """A source set: its classes, and the three sides of its split."""

    task: Task
    parts: dict[str, Part]
    split_by: str
    shared: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # Path to reason.
    curves: bool = False  # Whether its files are pitch curves, and no audio.

    @property
    def preparation(self) -> Preparation:
        """Audio is used as it was published. A curve loses its pauses, as a user's take does."""
        return Preparation() if self.curves else AS_RECORDED


def part(paths: Sequence[str | None], targets: Sequence[object], dtype: type = bool) -> Part:
    """The side made of those ``paths`` that are on disk, which the others are not, being None."""
    found = [index for index, path in enumerate(paths) if path]
    return Part([path for path in paths if path], np.array([targets[index] for index in found], dtype), len(paths))


class Files:
    """Every file below a folder, by the last parts of its path. One walk beats asking for each of 240,000."""

    def __init__(self, root: Path, depth: int) -> None:
        """Files are keyed by their last ``depth`` parts, less all suffixes, wherever the user unpacked them."""
        if not root.is_dir():
            raise ViolinidError(
                f"{root} does not exist. Get the set with `violinid download`, or set data.path or VIOLINID_DATA."
            )
        self.root, self.depth = root, depth
        self._audio: dict[str, str] = {}
        self._others: dict[str, Path] = {}
        self._unknown: dict[str, Path] = {}  # Opened only if a list asks for them: there may be one for each track.
        for path in walk_files(root.resolve()):
            if (suffix := os.path.splitext(path)[1].lower()) in SUFFIXES or suffix in VIDEO_SUFFIXES:  # noqa: PTH122
                self._audio.setdefault(self._key(path), path)
            else:
                self._unknown.setdefault(self._key(path), Path(path))
                self._others.setdefault(path.rpartition(os.sep)[2], Path(path))

    def _key(self, path: str) -> str:
        key = "/".join(path.replace(os.sep, "/").rsplit("/", self.depth)[-self.depth :])
        return re.sub(r"(\.(low|clip))?\.(\w{3,4}|wv|au)$", "", key)

    def audio(self, name: str) -> str | None:
        """The file for a name in a list, whatever its format."""
        key = self._key(name)
        if key not in self._audio and key in self._unknown and is_recording(self._unknown[key]):
            return str(self._unknown[key])
        return self._audio.get(key)

    def all_audio(self) -> Iterable[str]:
        """The keys of all recordings."""
        return self._audio

    def optional(self, name: str) -> Path | None:
        """The list or table of this name, if it is there."""
        return self._others.get(name)

    def required(self, name: str, remedy: str) -> Path:
        """The list or table of this name. If it is missing, the ViolinidError ends with ``remedy``."""
        if name not in self._others:
            raise ViolinidError(f"{name} is nowhere in {self.root}. {remedy}")
        return self._others[name]
