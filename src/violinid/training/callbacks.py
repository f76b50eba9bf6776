"""What a run adds to Lightning's stock callbacks."""

import bisect
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.utilities.exceptions import SIGTERMException

from violinid.core.hardware import Compute
from violinid.core.tensor_files import save_tensors

RECORD = "violinid"  # Its key in a checkpoint.


def best_checkpoint(trainer: pl.Trainer) -> ModelCheckpoint | None:
    """The callback that keeps the best weights, once it has kept some."""
    watching = (each for each in trainer.checkpoint_callbacks if isinstance(each, ModelCheckpoint) and each.monitor)
    return next((each for each in watching if each.best_model_path), None)


class SwitchToSGD(pl.Callback):
    """Won et al.'s schedule: at each of ``epochs``, go on from the best weights, with Nesterov SGD at a new rate."""

    def __init__(self, epochs: Sequence[int], rates: Sequence[float], weight_decay: float = 0.0) -> None:
        self.epochs, self.rates, self.weight_decay = list(epochs), list(rates), weight_decay
        self.phase = 0  # How many of ``epochs`` have come.

    def state_dict(self) -> dict[str, Any]:
        return {"phase": self.phase}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.phase = state_dict["phase"]

    def _install(self, trainer: pl.Trainer) -> None:
        parameters = trainer.optimizers[0].param_groups[0]["params"]
        sgd = torch.optim.SGD(parameters, momentum=0.9, nesterov=True, weight_decay=self.weight_decay, foreach=True)
        trainer.strategy.optimizers, trainer.strategy.lr_scheduler_configs = [sgd], []

    def on_fit_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self.phase:  # A resumed run: the saved state that Lightning restores next is SGD's.
            self._install(trainer)

    def on_train_epoch_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        phase = bisect.bisect_right(self.epochs, trainer.current_epoch)
        if phase == self.phase:
            return
        if not self.phase:
            self._install(trainer)
        self.phase, trainer.optimizers[0].param_groups[0]["lr"] = phase, self.rates[phase - 1]
        if best := best_checkpoint(trainer):
            module.load_state_dict(trainer.strategy.load_checkpoint(best.best_model_path)["state_dict"])


class SeedEachEpoch(pl.Callback):
    """Makes dropout and augmentation depend only on the seed, the epoch and the rank, so that a resume is exact."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_epoch_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        entropy = [self.seed, trainer.current_epoch, trainer.global_rank]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))


class KeepRecord(pl.Callback):
    """Puts into each checkpoint what was trained, each epoch's metrics, and whether the fit is over.

    That is how a resumed run, or the parent of spawned ranks, learns how the fit went.
    """

    def __init__(self, signature: int) -> None:
        self.record: dict[str, Any] = {"signature": signature, "history": [], "finished": False, "best": None}

    def on_train_batch_end(self, trainer: pl.Trainer, *others: Any) -> None:
        if 0 < trainer.max_steps <= trainer.global_step:
            trainer.should_stop = True  # Lightning then validates the unfinished epoch, which may be the best.

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.record["history"].append({name: float(value) for name, value in trainer.callback_metrics.items()})

    def on_save_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: dict[str, Any]) -> None:
        epochs = len(self.record["history"])
        may_stop = epochs >= (trainer.min_epochs or 0) and trainer.global_step >= (trainer.min_steps or 0)
        self.record["finished"] = (trainer.should_stop and may_stop) or epochs == trainer.max_epochs
        if (best := best_checkpoint(trainer)) and best.best_model_score is not None:
            loss = float(best.best_model_score) * (1 if best.mode == "min" else -1)
            self.record["best"] = {"file": Path(best.best_model_path).name, "loss": loss}
        checkpoint[RECORD] = self.record

    def on_load_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: dict[str, Any]) -> None:
        self.record = checkpoint[RECORD]


class SaveScores(pl.Callback):
    """Writes the test's scores to a file, since a spawned process has no other way back to its parent."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def on_test_end(self, trainer: pl.Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            save_tensors(self.file, module.scores)
        trainer.strategy.barrier()


class TuneGpu(pl.Callback):
    """Sets TF32 and cuDNN's search in each rank's own process."""

    def __init__(self, compute: Compute) -> None:
        self.compute = compute

    def setup(self, trainer: pl.Trainer, module: pl.LightningModule, stage: str) -> None:
        searches = torch.backends.cudnn.benchmark
        self.compute.tune_gpu()
        if torch.are_deterministic_algorithms_enabled():
            torch.backends.cudnn.benchmark = searches


class FailOnSigterm(pl.Callback):
    """Lightning answers SIGTERM by exiting with status 0, as if training had finished."""

    def on_exception(self, trainer: pl.Trainer, module: pl.LightningModule, exception: BaseException) -> None:
        if isinstance(exception, SIGTERMException):
            exception.code = 128 + signal.SIGTERM
