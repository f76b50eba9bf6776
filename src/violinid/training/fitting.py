"""One fit of a network within a run: its callbacks, its resume, and the weights that it leaves."""

import copy
import logging
import math
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint

from violinid.accelerate.swap import running_copy
from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute
from violinid.core.settings import UNLIMITED, Recipe, Settings
from violinid.core.tensor_files import load_tensors
from violinid.core.user_code import instantiate
from violinid.data.tracks import covering
from violinid.networks.batches import infer
from violinid.networks.network import Network
from violinid.training.callbacks import RECORD, KeepRecord, SaveScores, SeedEachEpoch, SwitchToSGD
from violinid.training.datamodule import ClipDataModule
from violinid.training.loggers import open_logger
from violinid.training.module import NetworkModule, build_optimizer
from violinid.training.objective import build_objective
from violinid.training.sampler import LabelledTracks
from violinid.training.trainer import build_trainer, explained

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    """How one fit went."""

    history: list[dict[str, float]]  # The metrics of each epoch.
    best_epoch: int  # The one whose weights were kept, from 1; 0 if none beat the weights that it came with.
    best_loss: float = math.inf  # The monitored value, negated if higher is better.
    validation: dict[str, float] | None = None  # The kept epoch's scores by recording.


def _checksum(data: LabelledTracks | None) -> int:
    if not data:
        return 0
    checksum = zlib.crc32(np.r_[data.targets.ravel(), [track.positions for track in data.tracks]].tobytes())
    if data.checksum is not None:
        return checksum ^ data.checksum
    for track in data.tracks:
        for position in covering(track):
            checksum = zlib.crc32(track.clip(position).tobytes(), checksum)
    return checksum


def _signature(network: Network, data: ClipDataModule, settings: object) -> int:
    """Equal for two fits only if they start from the same weights, on the same audio, with the same settings."""
    signature = zlib.crc32(repr((settings, _checksum(data.train), _checksum(data.valid))).encode())
    for parameter in network.parameters():
        signature = zlib.crc32(parameter.detach().cpu().numpy().tobytes(), signature)
    return signature


def remember_neighbours(network: Network, train: LabelledTracks, compute: Compute) -> None:
    """Give a KNN network its training clips."""
    if network.backbone.neighbours:
        clips = (track.clip(position) for track in train.tracks for position in covering(track))
        labels = np.repeat(train.targets, [track.clips for track in train.tracks])
        network.head.remember(infer(running_copy(network.backbone, compute), clips, compute), torch.from_numpy(labels))


def lightning_modules(
    network: Network, settings: Settings, recipe: Recipe, frozen_stages: int = 0, **sides: LabelledTracks | None
) -> tuple[NetworkModule, ClipDataModule]:
    """The module that trains ``network`` in place, and the loaders of the ``train``, ``valid`` and ``test`` sides."""
    objective, trainer = build_objective(network, recipe, sides.get("train")), settings.trainer
    module = NetworkModule(network, recipe, objective, settings.augment, frozen_stages, trainer.fast_kernels)
    if trainer.compile:
        network.backbone.compile()
    train, valid, test = (sides.get(side) for side in ("train", "valid", "test"))
    return module, ClipDataModule(train, valid, test, recipe, settings.seed, trainer.workers, objective.draw_crops)


@dataclass(frozen=True)
class Fitter:
    """Trains and tests networks with a run's settings. Each fit keeps its checkpoints in ``folder``/state/NAME."""

    settings: Settings
    compute: Compute
    folder: Path

    def check(self, network: Network) -> None:
        """Refuse unusable settings now, and not after the audio has been read."""
        recipe, arguments = self.settings.training, self.settings.trainer.arguments
        ends = recipe.patience or arguments.get("max_time") or arguments.get("max_steps", UNLIMITED) != UNLIMITED
        if UNLIMITED in (recipe.epochs, recipe.head_epochs) and not ends:
            raise ViolinidError(
                "Training would never end. Give trainer.max_steps, trainer.max_time or a number of epochs."
            )
        if arguments.get("limit_test_batches") == 0:
            raise ViolinidError("trainer.limit_test_batches=0 would leave the run without a score. Allow one batch.")
        network.check()
        build_optimizer(network.parameters(), recipe)
        module = NetworkModule(copy.deepcopy(network), recipe, build_objective(network, recipe), fast_kernels=False)
        with open_logger(self.settings.logger, self.folder, "check") as logger:
            callbacks = self._callbacks(module, self.folder, validates=True)
            build_trainer(self.settings.trainer, self.compute, self.folder, logger, callbacks)

    def _callbacks(self, module: NetworkModule, state: Path, validates: bool) -> list[pl.Callback]:
        recipe, specs = module.recipe, {name: spec for name, spec in self.settings.callbacks.items() if spec}
        watched = {"monitor": module.monitor, "mode": module.mode}
        filled = {"best": watched | {"dirpath": state}, "early_stopping": watched | {"patience": recipe.patience}}
        if recipe.patience and "early_stopping" not in specs:
            raise ViolinidError("training.patience needs callbacks.early_stopping. Restore that, or set it to null.")
        specs = {name: filled.get(name, {}) | spec for name, spec in specs.items() if validates or name not in filled}
        if "early_stopping" in specs and specs["early_stopping"]["patience"] is None:
            del specs["early_stopping"]
        return [
            SeedEachEpoch(self.settings.seed),
            SwitchToSGD(recipe.sgd_from, recipe.sgd_rates, recipe.weight_decay),
            *(instantiate(f"callbacks.{name}", spec) for name, spec in specs.items()),
            # Last of all, so that it holds what the others have just decided.
            ModelCheckpoint(state, "last", save_on_train_epoch_end=True, enable_version_counter=False),
        ]

    def _record(self, last: Path, signature: int) -> dict[str, Any] | None:
        """That of the very same training, if ``last`` holds one."""
        record = load_tensors(last)[RECORD] if last.exists() else None
        if record and record["signature"] != signature and self.settings.resume:
            raise ViolinidError(
                f"{last.parent} was trained on other data or weights. Restore those, or delete it to train it anew."
            )
        return record if record and record["signature"] == signature else None

    def fit(
        self,
        name: str,
        network: Network,
        train: LabelledTracks,
        valid: LabelledTracks | None,
        recipe: Recipe,
        frozen_stages: int = 0,
        to_beat: float = math.inf,
    ) -> Fit:
        """Leave the best weights in ``network``; with nothing to validate on, the last.

        ``to_beat`` is the ``best_loss`` of the weights that it comes with. They stay if no epoch does better.
        Unfinished work on the very same training carries on unasked, so that repeating a command loses nothing.
        """
        settings, last = self.settings, self.folder / "state" / name / "last.ckpt"
        module, data = lightning_modules(
            copy.deepcopy(network), settings, recipe, frozen_stages, train=train, valid=valid
        )
        steering = (
            recipe,
            settings.seed,
            settings.augment,
            frozen_stages,
            settings.trainer.arguments,
            settings.callbacks,
        )
        keeper = KeepRecord(signature := _signature(network, data, steering))
        record = self._record(last, signature)
        if not (record and record["finished"] and settings.resume):
            unfinished = record is not None and not record["finished"]
            if record and unfinished:
                log.info("Resuming %s after epoch %d.", name, len(record["history"]))
            with open_logger(settings.logger, self.folder, name) as logger:
                validates = bool(valid and valid.tracks) and settings.trainer.arguments.get("limit_val_batches") != 0
                callbacks = [keeper, *self._callbacks(module, last.parent, validates)]
                trainer = build_trainer(
                    settings.trainer, self.compute, self.folder, logger, callbacks, max_epochs=recipe.epochs
                )
                with explained(trainer):
                    trainer.fit(module, data, ckpt_path=last if unfinished else None)
            record = self._record(last, signature)
        if record is None:  # Checkpoints are turned off.
            kept: dict[str, Any] = {"state_dict": module.state_dict(), "validation": module.scores.get("recording")}
            fit = Fit(keeper.record["history"], len(keeper.record["history"]) or recipe.epochs)
        elif best := record["best"]:
            if best["loss"] >= to_beat:
                return Fit(record["history"], 0, to_beat)
            kept = load_tensors(Path(settings.callbacks["best"].get("dirpath", last.parent), best["file"]))
            fit = Fit(record["history"], kept["epoch"] + 1, best["loss"])
        else:
            kept, fit = load_tensors(last), Fit(record["history"], len(record["history"]))
        weights = {key.removeprefix("network."): value for key, value in kept["state_dict"].items()}
        network.load_state_dict({key: weights[key] for key in network.state_dict()})
        return replace(fit, validation=kept["validation"])

    def test(self, network: Network, test: LabelledTracks) -> dict[str, Any]:
        """``track_scores`` over whole tracks, with the loss."""
        settings, file = self.settings, self.folder / "state" / "test.ckpt"
        module, data = lightning_modules(copy.deepcopy(network), settings, settings.training, test=test)
        with open_logger(settings.logger, self.folder, "test") as logger:
            trainer = build_trainer(settings.trainer, self.compute, self.folder, logger, [SaveScores(file)])
            with explained(trainer):
                trainer.test(module, data, verbose=False)
        return load_tensors(file)
