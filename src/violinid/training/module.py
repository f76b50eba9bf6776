"""The one LightningModule, for every backbone and for both kinds of task."""

import inspect
import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import pytorch_lightning as pl
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from violinid.accelerate.swap import accelerate
from violinid.core.errors import ViolinidError, require_choice
from violinid.core.settings import Recipe
from violinid.core.user_code import instantiate
from violinid.networks.network import Network
from violinid.training.augmentation import augment
from violinid.training.datamodule import Batch
from violinid.training.objective import Objective
from violinid.training.scores import track_scores

OPTIMIZERS = {
    name.lower(): kind
    for name, kind in vars(torch.optim).items()
    if inspect.isclass(kind) and issubclass(kind, torch.optim.Optimizer) and kind is not torch.optim.Optimizer
}


def build_optimizer(parameters: Iterable[nn.Parameter], recipe: Recipe, fused: bool = False) -> torch.optim.Optimizer:
    """The recipe's optimiser; ``fused`` where it is Adam or AdamW. Raises ViolinidError if it cannot be built."""
    target, arguments = recipe.optimizer, dict[str, Any](lr=recipe.learning_rate)
    if "." not in target:
        require_choice("training.optimizer", target.lower(), OPTIMIZERS)
        target = f"torch.optim.{OPTIMIZERS[target.lower()].__name__}"
    if recipe.weight_decay or target.endswith(".AdamW"):  # AdamW would otherwise decay by a default of its own.
        arguments["weight_decay"] = recipe.weight_decay
    if fused and target in ("torch.optim.Adam", "torch.optim.AdamW"):
        arguments["fused"] = True
    return instantiate("training.optimizer", {"_target_": target} | arguments | recipe.optimizer_arguments, parameters)


def _require_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise ViolinidError("Training diverged: the loss is not a number. Lower training.learning_rate.")


class NetworkModule(pl.LightningModule):
    """Trains ``network`` in place, on the batches of a ``ClipDataModule``, under any Trainer.

    It logs `train/loss` and `train/accuracy` by epoch, the same with `_step` and `learning_rate` by step, and for
    `valid/` and `test/` the `loss` and each score by `recording_` and by `clip_`. ``monitor`` and ``mode`` say which
    of them chooses the best epoch. The first ``frozen_stages`` keep their weights and their norms' statistics.
    """

    def __init__(
        self,
        network: Network,
        recipe: Recipe | None = None,
        objective: Objective | None = None,
        effects: Mapping[str, float] | None = None,
        frozen_stages: int = 0,
        fast_kernels: bool = True,
    ) -> None:
        super().__init__()
        self.network = accelerate(network) if fast_kernels else network
        self.recipe, self.objective = recipe or Recipe(), objective or Objective(network)
        self.effects, self.frozen_stages = dict(effects or {}), frozen_stages
        network.backbone.stages[:frozen_stages].requires_grad_(False)
        by_f1 = self.recipe.monitor == "f1" and not network.task.multi_label
        self.monitor, self.mode = ("valid/clip_macro_f1", "max") if by_f1 else ("valid/loss", "min")
        self.scores: dict[str, Any] = {}  # Of the latest validation or test, from ``track_scores``.
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.network.backbone.stages[: self.frozen_stages].eval()
        return self

    def forward(self, clips: Tensor) -> Tensor:
        """(batch, classes) float32 logits."""
        return self.network(clips).float()

    def _cosine(self, epoch: int) -> float:
        """The share of the rate that is left, by whichever of the Trainer's limits is nearer."""
        limits = ((epoch, self.trainer.max_epochs or -1), (self.trainer.global_step, self.trainer.max_steps))
        progress = max([0.0, *(done / limit for done, limit in limits if limit > 0)])
        return (1 + math.cos(math.pi * min(progress, 1))) / 2

    def configure_optimizers(self) -> Any:
        # Under mixed precision, Lightning refuses to clip the gradients of a fused optimiser.
        fused = self.device.type in ("cpu", "cuda") and not self.trainer.gradient_clip_val
        optimizer = build_optimizer([each for each in self.parameters() if each.requires_grad], self.recipe, fused)
        if not self.recipe.cosine:
            return optimizer
        return {"optimizer": optimizer, "lr_scheduler": torch.optim.lr_scheduler.LambdaLR(optimizer, self._cosine)}

    def on_train_start(self) -> None:
        self.train()

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        """Augment training clips on the device, and in float32."""
        if not self.trainer.training:
            return batch
        clips = batch.clips.float()
        if any(self.effects.values()):
            clips = augment(clips, self.network.backbone.rate, self.effects)
        return batch._replace(clips=self.objective.augment(clips).to(batch.clips.dtype))

    def training_step(self, batch: Batch) -> Tensor:
        embeddings = self.network.backbone(batch.clips)
        logits = self.network.head(embeddings).float()
        shares = batch.weights / batch.weights.sum().clamp(min=1)
        right = (
            ((logits > 0) == batch.targets).float().mean(1)
            if batch.targets.ndim > 1
            else logits.argmax(1) == batch.targets
        )
        metrics = {
            "train/loss": (self.objective(embeddings, logits, batch) * shares).sum(),
            "train/accuracy": (right * shares).sum(),
        }
        self.log_dict(metrics, on_step=False, on_epoch=True, batch_size=len(logits), sync_dist=True)
        self.log_dict({f"{name}_step": value for name, value in metrics.items()}, prog_bar=True)
        self.log("learning_rate", self.trainer.optimizers[0].param_groups[0]["lr"])
        return metrics["train/loss"]

    def on_train_epoch_end(self) -> None:
        _require_finite(float(self.trainer.callback_metrics.get("train/loss", 0)))  # At each step it would stall a GPU.

    def _start_scoring(self) -> None:
        loader: Any = self.trainer.test_dataloaders if self.trainer.testing else self.trainer.val_dataloaders
        self.targets = loader.dataset.data.targets
        if self.trainer.world_size > 1:  # Each rank has gathered norm statistics of its own.
            for buffer in self.network.buffers():
                distributed.broadcast(buffer, 0)
        shape = len(self.targets), len(self.network.task.classes)
        self.sums = {
            name: torch.zeros(size, dtype=torch.float32, device=self.device)
            for name, size in (("probabilities", shape), ("votes", shape), ("loss", (shape[0], 1)))
        }

    def _score(self, batch: Batch) -> None:
        logits = self(batch.clips)
        values = {
            "probabilities": logits.sigmoid() if self.network.task.multi_label else logits.softmax(1),
            "votes": functional.one_hot(logits.argmax(1), logits.shape[1]),
            "loss": self.objective.cross_entropy(logits, batch.targets)[:, None],
        }
        for name, value in values.items():
            self.sums[name].index_add_(0, batch.tracks, value * batch.weights.float()[:, None])

    def _finish_scoring(self) -> None:
        if self.trainer.world_size > 1:
            for each in self.sums.values():
                distributed.all_reduce(each)
        sums = {name: each.cpu().double().numpy() for name, each in self.sums.items()}
        loss = float(sums["loss"].sum() / sums["votes"].sum())
        _require_finite(loss)
        classes, side = self.network.task.classes, "test" if self.trainer.testing else "valid"
        self.scores = track_scores(classes, self.targets, sums["probabilities"], sums["votes"], self.recipe.vote)
        self.scores["loss"] = loss
        self.log(f"{side}/loss", loss, prog_bar=True, sync_dist=True)
        for level in ("recording", "clip"):
            scores = {name: value for name, value in self.scores.get(level, {}).items() if value is not None}
            self.log_dict({f"{side}/{level}_{name}": value for name, value in scores.items()}, sync_dist=True)

    on_validation_epoch_start = on_test_epoch_start = _start_scoring
    validation_step = test_step = _score
    on_validation_epoch_end = on_test_epoch_end = _finish_scoring

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["validation"] = self.scores.get("recording")
