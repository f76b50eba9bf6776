"""Running the learner under Lightning, on one device or many."""

import copy
import logging
import math
import os
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import TensorBoardLogger
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.strategies import DDPStrategy

from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute, launched_as_ranks, pick_device
from violinid.core.parallel import cores
from violinid.core.parallel import progress as progress_bar
from violinid.core.quiet import quieten_libraries
from violinid.core.settings import Machine, Recipe
from violinid.core.tensor_files import load_tensors
from violinid.data.tracks import covering
from violinid.networks.batches import infer
from violinid.networks.network import Network
from violinid.training.clips import ClipData, Labelled
from violinid.training.learner import Learner
from violinid.training.progress import Progress

log = logging.getLogger(__name__)
quieten_libraries()  # Here too, because Lightning resets its logger on import, and ranks are new processes.


class Bar(pl.Callback):
    def __init__(self, title: str) -> None:
        self.title = title

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        steps = (trainer.max_epochs or 0) * trainer.num_training_batches
        self.bar = progress_bar(
            None,
            self.title,
            total=steps,
            unit="step",
            **({} if trainer.is_global_zero else {"disable": True}),
        )

    def on_train_batch_end(self, *arguments: Any) -> None:
        self.bar.update()

    def on_validation_end(self, trainer: pl.Trainer, module: Any) -> None:
        self.bar.set_postfix(epoch=module.progress.epochs + 1, valid_loss=module.scores["loss"], refresh=False)

    def on_train_end(self, *arguments: Any) -> None:
        self.bar.close()


@dataclass(frozen=True)
class Loop:
    machine: Machine
    seed: int
    folder: Path
    resume: bool = False

    def _trainer(self, name: str, **options: Any) -> pl.Trainer:
        machine = self.machine
        if machine.num_nodes > 1 and not launched_as_ranks():
            raise ViolinidError("trainer.num_nodes is above 1, so start the command with srun or torchrun.")
        strategy: DDPStrategy | str = "auto"
        if machine.devices * machine.num_nodes > 1:
            # Spawned ranks run only this fit. Lightning's default would re-run the command, and so a whole sweep.
            strategy = DDPStrategy(start_method="popen" if launched_as_ranks() else "spawn", broadcast_buffers=False)
            if not launched_as_ranks():
                os.environ.setdefault("OMP_NUM_THREADS", str(max(cores() // machine.devices, 1)))
        plugins: list[Any] = [] if launched_as_ranks() else [LightningEnvironment()]
        if launched_as_ranks() and "TORCHELASTIC_RUN_ID" not in os.environ:
            plugins = [SLURMEnvironment(auto_requeue=False)]
        device = pick_device(machine.accelerator)
        if device.type == "cuda" and machine.devices > torch.cuda.device_count():
            raise ViolinidError(f"trainer.devices={machine.devices}, but there are {torch.cuda.device_count()} GPUs.")
        return pl.Trainer(
            accelerator=device.type,
            devices=machine.devices,
            num_nodes=machine.num_nodes,
            strategy=strategy,
            plugins=plugins,
            default_root_dir=self.folder,
            logger=TensorBoardLogger(self.folder, "tensorboard", name, default_hp_metric=False),
            callbacks=[Bar(f"Training {name}")],
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
            num_sanity_val_steps=0,
            reload_dataloaders_every_n_epochs=1,
            **options,
        )

    def _progress(self, file: Path, signature: int) -> Progress:
        """Unfinished work on the very same training carries on unasked: repeating a command loses nothing."""
        saved = Progress.load(file) if file.exists() else Progress(signature)
        if self.resume and saved.signature != signature:
            raise ViolinidError(
                f"{file} was trained on other data or weights. Restore those, or delete it to train that part anew."
            )
        return saved if saved.signature == signature and (self.resume or not saved.done) else Progress(signature)

    def fit(
        self,
        name: str,
        network: Network,
        train: Labelled,
        valid: Labelled | None,
        recipe: Recipe,
        probabilities: Mapping[str, float],
        depth: int = 0,
        precomputed: bool = False,
        to_beat: float = math.inf,
    ) -> Progress:
        """Train from stage ``depth`` on, and leave the best weights in ``network``.

        ``to_beat`` is the validation score of the weights that it comes with. They stay if no epoch does better.
        """
        file = self.folder / "state" / f"{name}.ckpt"
        progress = self._progress(file, _signature(network, train, (recipe, self.seed, dict(probabilities), depth)))
        weights = _class_weights(train, len(network.task.classes)) if recipe.balance else None
        held_out = valid.targets if valid else None
        learner = Learner(
            network,
            recipe,
            self.machine,
            self.seed,
            file,
            progress,
            held_out,
            depth,
            precomputed,
            probabilities,
            weights,
        )
        if not progress.epochs and to_beat < math.inf:
            progress.best_score, progress.best_weights = to_beat, copy.deepcopy(learner.tuned.state_dict())
        if not progress.done:
            if progress.epochs:
                log.info("Resuming %s after epoch %d.", name, progress.epochs)
                learner.tuned.load_state_dict(progress.weights)
            trainer = self._trainer(
                name, max_epochs=recipe.epochs - progress.epochs, limit_val_batches=1.0 if valid else 0
            )
            trainer.fit(learner, ClipData(train, valid, recipe, self.machine, self.seed, progress.epochs))
            if not progress.done:  # It ran in spawned processes.
                progress = Progress.load(file)
        learner.tuned.load_state_dict(progress.best_weights)
        network.eval()
        return progress

    def remember_neighbours(self, network: Network, train: Labelled) -> None:
        """Give a KNN network its training clips."""
        if network.backbone.neighbours:
            clips = (track.clip(position) for track in train.tracks for position in covering(track))
            embeddings = infer(
                network.backbone, clips, Compute(pick_device(self.machine.accelerator), self.machine.precision)
            )
            labels = np.repeat(train.targets, [track.clips for track in train.tracks])
            network.head.remember(embeddings, torch.from_numpy(labels))

    def test(self, network: Network, data: Labelled, recipe: Recipe) -> dict[str, Any]:
        """Scores over whole tracks."""
        file = self.folder / "state" / "test.ckpt"
        learner = Learner(network, recipe, self.machine, self.seed, file, Progress(), data.targets)
        self._trainer("test").test(learner, ClipData(None, data, recipe, self.machine, self.seed), verbose=False)
        return learner.scores or load_tensors(file)


def _signature(network: Network, train: Labelled, settings: object) -> int:
    arrays = [train.targets, np.array([track.positions for track in train.tracks])]
    signature = zlib.crc32(repr(settings).encode())
    for array in arrays + [parameter.detach().cpu().numpy() for parameter in network.parameters()]:
        signature = zlib.crc32(array.tobytes(), signature)
    return signature


def _class_weights(train: Labelled, classes: int) -> torch.Tensor | None:
    """Weights that make every class count alike, however much audio it has."""
    if train.targets.ndim > 1:
        return None
    clips = np.bincount(train.targets, [track.clips for track in train.tracks], classes)
    return torch.tensor(clips.mean() / clips.clip(min=1), dtype=torch.float32)
