"""Which clips an epoch takes, and which rank takes each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch.utils.data import DistributedSampler

from violinid.core.protocols import Track
from violinid.core.take import Take
from violinid.data.splits import codes
from violinid.data.tracks import covering

Crops = tuple[np.ndarray, np.ndarray]  # A track number and a position for each clip, in order.


@dataclass(frozen=True)
class LabelledTracks:
    """One side of a split."""

    tracks: Sequence[Track]
    targets: np.ndarray  # A class number, or a row of 0s and 1s, for each track.
    groups: np.ndarray | None = None  # A number for each track's piece, or -1, for an objective that compares them.
    checksum: int | None = None  # Of the content, where it is too large to read again at every fit.


def piece_numbers(takes: Sequence[Take]) -> np.ndarray:
    """``groups`` for these takes."""
    pieces = [take.piece for take in takes]
    return np.where([bool(piece) for piece in pieces], codes(pieces), -1)


class Crop(NamedTuple):
    """What a sampler asks of the data set."""

    track: int
    position: int
    weight: int  # 0 for a repeat that only evens out the ranks, or fills a batch of one.


def random_crops(data: LabelledTracks, counts: np.ndarray, rng: np.random.Generator) -> Crops:
    """``counts`` crops of each track at random positions, shuffled."""
    tracks = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    return tracks, rng.integers(np.array([track.positions for track in data.tracks])[tracks])


def covering_crops(data: LabelledTracks, most: int | None) -> Crops:
    """Up to ``most`` evenly spaced clips of each track."""
    positions = [covering(track, most) for track in data.tracks]
    return np.repeat(np.arange(len(positions)), [len(each) for each in positions]), np.concatenate(positions)


class CropSampler(DistributedSampler):
    """One rank's share of ``crops(epoch)``. Being a DistributedSampler, it is left alone by any Trainer.

    Crops depend only on the epoch, so a resumed run sees what an unbroken one would. With ``batch_size``, no batch
    is left with a single clip, which would break batch norm.
    """

    def __init__(
        self, crops: Callable[[int], Crops], ranks: int, rank: int, epoch: int = 0, batch_size: int = 0
    ) -> None:
        super().__init__(range(len(crops(epoch)[0])), ranks, rank)  # type: ignore[arg-type]
        self.crops, self.epoch = crops, epoch
        self.num_samples += bool(batch_size and self.num_samples % batch_size == 1)

    def __iter__(self) -> Iterator[Crop]:
        plan = np.column_stack(self.crops(self.epoch))
        share = np.array_split(plan, self.num_replicas)[self.rank]  # Neighbours stay together, for paired crops.
        padded = np.resize(share if len(share) else plan, (self.num_samples, 2)).tolist()
        return (Crop(track, position, int(index < len(share))) for index, (track, position) in enumerate(padded))
