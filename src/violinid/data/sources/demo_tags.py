"""The synthetic tagging set."""

import csv
from pathlib import Path

import numpy as np

from violinid.core.files import read_text
from violinid.core.task import Task
from violinid.data.sources.corpus import SIDES, Corpus, part


def read(manifest: Path, seed: int) -> Corpus:
    """The clips of the manifest, split 70:15:15."""
    header, *rows = csv.reader(read_text(manifest, "a manifest", 10).splitlines())
    sides = np.split(np.array(rows), [len(rows) * 7 // 10, len(rows) * 85 // 100])  # Every clip has its own player.
    parts = {
        side: part([str(manifest.resolve().parent / name) for name in own[:, 0]], list(own[:, 1:] == "1"))
        for side, own in zip(SIDES, sides, strict=True)
    }
    return Corpus(Task(header[1:], multi_label=True), parts, "recording")
