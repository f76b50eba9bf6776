"""The DataModule: random crops to learn from, and evenly spaced clips to score."""

import sys
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, Dataset

from violinid.core.parallel import cores
from violinid.core.settings import Recipe
from violinid.training.sampler import Crop, Crops, CropSampler, LabelledTracks, covering_crops, random_crops

VALIDATION_CLIPS = 16  # A track, as upstream. The test takes all of it.
MOST_WORKERS = 8


class Batch(NamedTuple):
    """Tensors with one row a clip."""

    clips: Any  # (batch, samples), or whatever else the network takes.
    targets: Any  # (batch,) class numbers, or (batch, tags) booleans.
    tracks: Any  # The number of each clip's track.
    groups: Any  # That of its piece, or -1.
    weights: Any  # 0 for a clip that must not count.


class Clips(Dataset):
    """The clip for a ``Crop``. A plain index counts through the sampler's crops, as `overfit_batches` needs."""

    def __init__(self, data: LabelledTracks, sampler: CropSampler) -> None:
        self.data, self.sampler = data, sampler

    @cached_property
    def _crops(self) -> list[Crop]:
        return list(self.sampler)

    def __len__(self) -> int:
        return len(self.sampler)

    def __getitem__(self, index: Crop | int) -> Batch:
        data = self.data
        track, position, weight = index if isinstance(index, Crop) else self._crops[index]
        group = -1 if data.groups is None else data.groups[track]
        return Batch(data.tracks[track].clip(position), data.targets[track], track, group, np.float32(weight))


class ClipDataModule(pl.LightningDataModule):
    """Loaders of ``Batch``es for the sides that are given. Training crops change with each epoch."""

    def __init__(
        self,
        train: LabelledTracks | None = None,
        valid: LabelledTracks | None = None,
        test: LabelledTracks | None = None,
        recipe: Recipe | None = None,
        seed: int = 0,
        workers: int | None = None,
        draw_crops: Callable[[LabelledTracks, np.ndarray, np.random.Generator], Crops] = random_crops,
    ) -> None:
        super().__init__()
        self.train, self.valid, self.test, self.recipe = train, valid, test, recipe or Recipe()
        self.seed, self.workers, self.draw_crops = seed, workers, draw_crops

    def _loader(self, data: LabelledTracks, crops: Callable[[int], Crops], learning: bool) -> DataLoader:
        trainer, batch_size = self.trainer, self.recipe.batch_size
        ranks, rank = (trainer.world_size, trainer.global_rank) if trainer else (1, 0)
        # Workers start loading before Lightning tells the sampler which epoch a resumed run is in.
        epoch = trainer.fit_loop.epoch_progress.current.processed if trainer else 0  # type: ignore[attr-defined]
        sampler = CropSampler(crops, ranks, rank, epoch, batch_size * learning)
        on_gpu = trainer is not None and trainer.strategy.root_device.type == "cuda"
        # A crop from the cache costs nothing beside a step on a CPU, so workers would only steal its cores.
        waits_for_data = on_gpu or getattr(data.tracks[0], "path", None)
        spare = cores() // (trainer.num_devices if trainer else 1) - 1 if waits_for_data else 0
        workers = min(max(spare, 0), MOST_WORKERS) if self.workers is None else self.workers
        return DataLoader(
            Clips(data, sampler),
            batch_size,
            sampler=sampler,
            num_workers=workers,
            persistent_workers=workers > 0,
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,  # Else each imports torch.
            pin_memory=on_gpu,
            generator=torch.Generator(),  # Or starting an epoch would draw from the stream that dropout uses.
        )

    def _training_crops(self, epoch: int) -> Crops:
        assert self.train
        counts = np.array([self.recipe.crops_per_track or track.clips for track in self.train.tracks])
        return self.draw_crops(self.train, counts, np.random.default_rng([self.seed, epoch]))

    def _covering_loader(self, data: LabelledTracks | None, most: int | None) -> DataLoader | list[DataLoader]:
        if not (data and data.tracks):
            return []
        return self._loader(data, partial(_in_every_epoch, covering_crops(data, most)), learning=False)

    def train_dataloader(self) -> DataLoader:
        assert self.train
        return self._loader(self.train, self._training_crops, learning=True)

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        return self._covering_loader(self.valid, VALIDATION_CLIPS)

    def test_dataloader(self) -> DataLoader | list[DataLoader]:
        return self._covering_loader(self.test, None)


def _in_every_epoch(crops: Crops, epoch: int) -> Crops:
    return crops
