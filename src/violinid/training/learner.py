"""The one LightningModule, for every backbone and for both kinds of task."""

import bisect
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute, tune_gpu
from violinid.core.settings import Machine, Recipe
from violinid.core.tensor_files import save_tensors
from violinid.networks.network import Network
from violinid.training.augmentation import augment
from violinid.training.progress import Progress
from violinid.training.scores import track_scores

Batch = tuple[Tensor, Tensor, Tensor, Tensor]


def optimisers(parameters: list[nn.Parameter], recipe: Recipe, fused: bool = True) -> list[torch.optim.Optimizer]:
    decay = recipe.weight_decay
    return [
        torch.optim.Adam(parameters, recipe.learning_rate, weight_decay=decay, fused=fused),
        torch.optim.SGD(parameters, momentum=0.9, nesterov=True, weight_decay=decay, foreach=True),
    ]


class Learner(pl.LightningModule):
    """Trains the stages of ``network`` from ``depth`` on. With ``precomputed``, batches have passed the others."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        machine: Machine,
        seed: int,
        file: Path,
        progress: Progress,
        held_out: np.ndarray | None,
        depth: int = 0,
        precomputed: bool = False,
        probabilities: Mapping[str, float] | None = None,
        class_weights: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False  # The schedule changes optimiser part-way.
        frozen, self.tuned = network.divided(depth)
        self.frozen = nn.Sequential() if precomputed else frozen
        self.task, self.rate = network.task, network.backbone.rate
        self.recipe, self.machine, self.seed, self.probabilities = recipe, machine, seed, probabilities or {}
        self.file, self.progress, self.held_out = file, progress, held_out
        self.class_weights: Tensor | None
        self.register_buffer("class_weights", class_weights, persistent=False)
        self.scores: dict[str, Any] = {}

    def setup(self, stage: str) -> None:
        tune_gpu()
        self.frozen.requires_grad_(False)
        self.tuned.requires_grad_(True)
        if self.machine.compile:
            self.tuned.compile()

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        both = optimisers(list(self.tuned.parameters()), self.recipe, fused=self.device.type in ("cpu", "cuda"))
        for optimiser, state in zip(both, self.progress.optimisers, strict=False):
            optimiser.load_state_dict(state)
        return both

    def forward(self, clips: Tensor) -> Tensor:
        with Compute(self.device, self.machine.precision).autocast():
            return self.tuned(self.frozen(clips)).float()

    def _losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.task.multi_label:
            return functional.binary_cross_entropy_with_logits(logits, targets.float(), reduction="none").mean(1)
        return functional.cross_entropy(logits, targets, self.class_weights, reduction="none")

    def on_train_epoch_start(self) -> None:
        epoch = self.progress.epochs
        torch.manual_seed(int(np.random.SeedSequence([self.seed, epoch, self.global_rank]).generate_state(1)[0]))
        phase = bisect.bisect_right(self.recipe.sgd_from, epoch)
        if phase:
            self.trainer.optimizers[1].param_groups[0]["lr"] = self.recipe.sgd_rates[phase - 1]
        elif self.recipe.cosine:
            share = (1 + math.cos(math.pi * epoch / self.recipe.epochs)) / 2
            self.trainer.optimizers[0].param_groups[0]["lr"] = share * self.recipe.learning_rate
        if epoch in self.recipe.sgd_from and self.progress.best_weights:
            self.tuned.load_state_dict(self.progress.best_weights)
        self.optimiser = self.trainer.optimizers[min(phase, 1)]
        self.tuned.train()
        self.frozen.eval()  # Frozen norms keep their statistics.
        self.loss_sum = torch.zeros((), device=self.device)

    def training_step(self, batch: Batch) -> None:
        clips, targets, _, _ = batch
        if any(self.probabilities.values()):
            clips = augment(clips, self.rate, self.probabilities)
        loss = self._losses(self(clips), targets).mean()
        self.optimiser.zero_grad()
        self.manual_backward(loss)
        self.optimiser.step()
        self.loss_sum += loss.detach()  # Read once an epoch: reading it here would stall a GPU.

    def _start_scoring(self) -> None:
        assert self.held_out is not None
        if self.trainer.world_size > 1:  # Each rank has gathered norm statistics of its own.
            for buffer in self.tuned.buffers():
                distributed.broadcast(buffer, 0)
        self.totals = torch.zeros(len(self.held_out), 2 * len(self.task.classes) + 1, device=self.device)

    def _score(self, batch: Batch) -> None:
        clips, targets, tracks, weights = batch
        logits = self(clips)
        probabilities = logits.sigmoid() if self.task.multi_label else logits.softmax(1)
        votes = functional.one_hot(logits.argmax(1), logits.shape[1])
        sums = torch.cat([probabilities, votes, self._losses(logits, targets)[:, None]], 1)
        self.totals.index_add_(0, tracks, sums * weights[:, None])

    def _finish_scoring(self) -> None:
        assert self.held_out is not None
        if self.trainer.world_size > 1:
            distributed.all_reduce(self.totals)
        totals = self.totals.double().cpu().numpy()
        self._require_finite(totals.sum())
        probabilities, votes = np.split(totals[:, :-1], 2, axis=1)
        self.scores = track_scores(self.task.classes, self.held_out, probabilities, votes, self.recipe.vote)
        self.scores["loss"] = float(totals[:, -1].sum() / votes.sum())

    on_validation_epoch_start = on_test_epoch_start = _start_scoring
    validation_step = test_step = _score
    on_validation_epoch_end = _finish_scoring

    def on_test_epoch_end(self) -> None:
        self._finish_scoring()
        if self.trainer.is_global_zero:  # A spawned process has no other way back to its parent.
            save_tensors(self.file, self.scores)

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise ViolinidError("Training diverged: the loss is not a number. Lower training.learning_rate.")

    def _epoch_record(self) -> dict[str, float]:
        loss = float(self.trainer.strategy.reduce(self.loss_sum)) / self.trainer.num_training_batches
        self._require_finite(loss)
        record = {"train/loss": loss, "learning_rate": self.optimiser.param_groups[0]["lr"]}
        if self.scores:
            record["valid/loss"] = self.scores["loss"]
            for level in {"recording", "clip"} & self.scores.keys():
                record |= {
                    f"valid/{level}_{name}": value for name, value in self.scores[level].items() if value is not None
                }
        return record

    def on_train_epoch_end(self) -> None:
        progress, record = self.progress, self._epoch_record()
        progress.epochs += 1
        progress.history.append(record)
        progress.weights = {key: value.to("cpu", copy=True) for key, value in self.tuned.state_dict().items()}
        by_f1 = self.recipe.monitor == "f1" and "clip" in self.scores
        score = -self.scores["clip"]["macro_f1"] if by_f1 else self.scores.get("loss")
        if score is None or score < progress.best_score:  # With nothing held out, the last epoch is kept.
            progress.best_score = math.inf if score is None else score
            progress.best_epoch, progress.best_weights = progress.epochs, progress.weights
        stale = self.recipe.patience is not None and progress.epochs - progress.best_epoch >= self.recipe.patience
        progress.done = self.trainer.should_stop = stale or progress.epochs >= self.recipe.epochs
        progress.optimisers = [] if progress.done else [each.state_dict() for each in self.trainer.optimizers]
        if self.trainer.is_global_zero:
            assert self.logger
            self.logger.log_metrics(record, progress.epochs)
            progress.save(self.file)
