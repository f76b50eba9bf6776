"""The DataModule: random crops to learn from, and evenly spaced clips to score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, Dataset

from violinid.core.parallel import cores
from violinid.core.protocols import Track
from violinid.core.settings import Machine, Recipe
from violinid.data.tracks import covering

VALIDATION_CLIPS = 16  # A track, as upstream. The test hears all of it.


@dataclass(frozen=True)
class Labelled:
    tracks: Sequence[Track]
    targets: np.ndarray  # A class number, or a row of 0s and 1s, for each track.


class Clips(Dataset):
    """Rows of ``plan`` are (track, position, weight). Weight 0 marks a clip that only evens out the ranks."""

    def __init__(self, data: Labelled, plan: np.ndarray) -> None:
        self.data, self.plan = data, plan

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray, int, float]:
        track, position, weight = self.plan[index].tolist()
        return self.data.tracks[track].clip(position), self.data.targets[track], track, weight


class ClipData(pl.LightningDataModule):
    def __init__(
        self,
        train: Labelled | None,
        held_out: Labelled | None,
        recipe: Recipe,
        machine: Machine,
        seed: int,
        first_epoch: int = 0,
    ) -> None:
        super().__init__()
        self.train, self.held_out, self.recipe, self.machine = train, held_out, recipe, machine
        self.seed, self.first_epoch = seed, first_epoch

    def _loader(self, data: Labelled, tracks: np.ndarray, positions: np.ndarray, learning: bool) -> DataLoader:
        assert self.trainer
        ranks = self.trainer.world_size
        share = max(-(-len(tracks) // ranks), 1 + learning)
        share += learning and share % self.recipe.batch_size == 1  # A last batch of one breaks batch norm.
        plan = np.resize(np.column_stack([tracks, positions, np.ones_like(tracks)]), (share * ranks, 3))
        plan[len(tracks) :, 2] = 0
        on_gpu = self.trainer.strategy.root_device.type == "cuda"
        # A crop from the cache costs nothing beside a step on a CPU, so workers would only steal its cores.
        waits_for_data = on_gpu or getattr(data.tracks[0], "path", None)
        workers = min(cores() // self.machine.devices - 1, 8) if waits_for_data else 0
        return DataLoader(
            Clips(data, plan[self.trainer.global_rank :: ranks]),
            self.recipe.batch_size,
            num_workers=max(workers, 0) if self.machine.workers is None else self.machine.workers,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # Or starting an epoch would draw from the stream that dropout uses.
        )

    def train_dataloader(self) -> DataLoader:
        """Crops depend only on the seed and the epoch, so a resumed run sees what an unbroken one would."""
        assert self.trainer and self.train
        rng = np.random.default_rng([self.seed, self.first_epoch + self.trainer.current_epoch])
        crops = [self.recipe.crops_per_track or track.clips for track in self.train.tracks]
        tracks = rng.permutation(np.repeat(np.arange(len(crops)), crops))
        positions = rng.integers(np.array([track.positions for track in self.train.tracks])[tracks])
        return self._loader(self.train, tracks, positions, learning=True)

    def _covering_loader(self, most: int | None) -> DataLoader:
        assert self.held_out
        positions = [covering(track, most) for track in self.held_out.tracks]
        tracks = np.repeat(np.arange(len(positions)), [len(each) for each in positions])
        return self._loader(self.held_out, tracks, np.concatenate(positions), learning=False)

    def val_dataloader(self) -> DataLoader:
        return self._covering_loader(VALIDATION_CLIPS)

    def test_dataloader(self) -> DataLoader:
        return self._covering_loader(None)
