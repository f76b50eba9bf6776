"""What a network's weights were trained on, by content, so that no run tests them on it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from violinid.core.protocols import Features
from violinid.core.take import Take

SAMPLED_BYTES, SAMPLES = 16_384, 3
MOST_FRAMES = 1_000_000  # Of fingerprints in one generation: 4 MB, for five and a half hours.
EXCERPT_FRAMES = 250  # Beyond that, evenly spaced excerpts of five seconds stand for each take.


def file_digest(path: Path) -> int:
    """64 bits from a file's size and a few stretches of its bytes. A source set is too large to read whole."""
    size = path.stat().st_size
    digest = hashlib.blake2b(str(size).encode(), digest_size=8)
    with path.open("rb", buffering=0) as stream:
        for start in np.linspace(0, max(size - SAMPLED_BYTES, 0), SAMPLES).astype(int).tolist():
            stream.seek(start)
            digest.update(stream.read(SAMPLED_BYTES))
    return int.from_bytes(digest.digest(), signed=True)


def name_digest(path: str) -> int:
    """64 bits from a file's name, for a set whose names tell the recording whatever form its copy has."""
    return int.from_bytes(hashlib.blake2b(Path(path).name.encode(), digest_size=8).digest(), signed=True)


def _excerpts(fingerprint: np.ndarray, share: float) -> list[np.ndarray]:
    count = max(round(share * len(fingerprint) / EXCERPT_FRAMES), 1)
    if share >= 1 or count * EXCERPT_FRAMES >= len(fingerprint):
        return [np.array(fingerprint)]
    return [
        np.array(part[max(len(part) - EXCERPT_FRAMES, 0) // 2 :][:EXCERPT_FRAMES])
        for part in np.array_split(fingerprint, count)
    ]


@dataclass(frozen=True)
class Lineage:
    """The recordings of every generation of training. It holds no name or path, and no audio can be had from it."""

    files: frozenset[int] = frozenset()  # From ``file_digest``.
    fingerprints: tuple[bytes, ...] = field(default=(), repr=False)  # uint32 codes, which outlive trimming and MP3.

    @classmethod
    def of(cls, extracted: Iterable[tuple[Take, Features]]) -> Self:
        """Of takes with their features, among which a ``fingerprint`` is used if it is there."""
        takes = list(extracted)
        prints = [features["fingerprint"] for _, features in takes if "fingerprint" in features]
        share = MOST_FRAMES / max(sum(map(len, prints)), 1)
        return cls(
            frozenset(file_digest(Path(name)) for name in {take.recording for take, _ in takes}),
            tuple(excerpt.tobytes() for each in prints for excerpt in _excerpts(each, share) if len(excerpt)),
        )

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It never changes, and may be large.

    def __or__(self, other: "Lineage") -> "Lineage":
        return Lineage(self.files | other.files, tuple(dict.fromkeys(self.fingerprints + other.fingerprints)))

    def state(self) -> dict[str, Any]:
        """Tensors and plain types, for the model file."""
        return {
            "files": torch.tensor(sorted(self.files), dtype=torch.int64),
            "codes": torch.from_numpy(np.frombuffer(b"".join(self.fingerprints), np.int32).copy()),
            "lengths": [len(each) // 4 for each in self.fingerprints],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The lineage that gave ``state``."""
        parts = state["codes"].split(state["lengths"]) if state["lengths"] else []
        return cls(frozenset(state["files"].tolist()), tuple(part.numpy().tobytes() for part in parts))
