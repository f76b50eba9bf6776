"""What every source set becomes."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from violinid.audio.decode import SUFFIXES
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


@dataclass(frozen=True)
class Corpus:
    task: Task
    parts: dict[str, Part]
    split_by: str
    shared: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # Path to reason.


def part(paths: Sequence[str | None], targets: Sequence[object], dtype: type = bool) -> Part:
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
        for path in walk_files(root.resolve()):
            if os.path.splitext(path)[1].lower() in SUFFIXES:  # noqa: PTH122
                self._audio.setdefault(self._key(path), path)
            else:
                self._others.setdefault(path.rpartition(os.sep)[2], Path(path))

    def _key(self, path: str) -> str:
        key = "/".join(path.replace(os.sep, "/").rsplit("/", self.depth)[-self.depth :])
        return re.sub(r"(\.(low|clip))?\.\w{3,4}$", "", key)

    def audio(self, name: str) -> str | None:
        return self._audio.get(self._key(name))

    def all_audio(self) -> Iterable[str]:
        return self._audio

    def optional(self, name: str) -> Path | None:
        return self._others.get(name)

    def required(self, name: str, remedy: str) -> Path:
        if name not in self._others:
            raise ViolinidError(f"{name} is nowhere in {self.root}. {remedy}")
        return self._others[name]
