"""Backbones from outside the package, small enough to train in a moment."""

import os
from pathlib import Path

import pytorch_lightning as pl
import torch
from torch import nn

import violinid
from violinid.networks.blocks import ConvNorm, TimeMax
from violinid.networks.front_ends import MelFrontEnd


class Small(violinid.Backbone):
    def __init__(self, samples=8_000):
        body = {"front": MelFrontEnd(32), "layer": ConvNorm(1, 12, pool=(2, 2)), "pool": TimeMax()}
        super().__init__(samples, 12, body, {"neck": nn.Linear(12, 12)})


class Slow(violinid.Backbone):
    rate = 8_000

    def __init__(self):
        super().__init__(4_000, 4, {"only": nn.Linear(4_000, 4)})


class Watch(pl.Callback):
    """Writes down what each rank trains on, and how each step moves the weights."""

    def __init__(self, folder):
        self.folder, self.steps = folder, []

    def on_train_batch_start(self, trainer, module, batch, index):
        self.step = {
            "epoch": trainer.current_epoch,
            "clips": batch.clips.sum(1)[batch.weights > 0].tolist(),
            "before": torch.nn.utils.parameters_to_vector(each.contiguous() for each in module.parameters()).detach(),
            "optimizer": type(trainer.optimizers[0]).__name__,
            "rate": trainer.optimizers[0].param_groups[0]["lr"],
            "bias": module.network.head.linear.bias.tolist(),
            "precision": str(trainer.precision),
        }

    def on_train_batch_end(self, trainer, module, *others):
        after = torch.nn.utils.parameters_to_vector(each.contiguous() for each in module.parameters()).detach()
        self.steps.append(self.step | {"moved": float((after - self.step.pop("before")).norm()), "before": None})

    def on_train_end(self, trainer, module):
        torch.save(self.steps, Path(self.folder, f"rank{trainer.global_rank}.pt"))


class Signal(pl.Callback):
    """Sends the process a signal at one step, if $SIGNAL_AT is `step number`."""

    def on_train_batch_start(self, trainer, *others):
        step, number = map(int, os.environ.get("SIGNAL_AT", "-1 0").split())
        if trainer.global_step == step:
            os.kill(os.getpid(), number)
