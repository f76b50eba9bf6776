"""From the `trainer` and `callbacks` settings to a Lightning Trainer, on one device or many."""

import inspect
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.trainer.states import TrainerStatus
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from violinid.core.errors import ViolinidError
from violinid.core.hardware import Compute, launched_as_ranks
from violinid.core.parallel import cores
from violinid.core.quiet import quieten_libraries
from violinid.core.settings import TrainerSettings
from violinid.core.user_code import instantiate
from violinid.training.callbacks import FailOnSigterm, TuneGpu
from violinid.training.checkpoint_io import SafeCheckpointIO

LOG_EVERY_N_STEPS = 10


def _devices(settings: TrainerSettings, device: torch.device) -> int | list[int]:
    devices, cards = settings.devices, torch.cuda.device_count()
    if devices in ("auto", -1):
        devices = cards if device.type == "cuda" else 1
    if ":" in settings.accelerator and device.type == "cuda":
        if devices not in (1, [device.index]):
            raise ViolinidError(
                f"trainer.accelerator={settings.accelerator} is one card. List several as trainer.devices."
            )
        devices = [device.index]
    if not devices or not (isinstance(devices, list) or (isinstance(devices, int) and devices > 0)):
        raise ViolinidError(
            f"trainer.devices={devices} is not known. Give a number, a list of cards such as [0,2], or auto."
        )
    if device.type == "cuda" and (max(devices) + 1 if isinstance(devices, list) else devices) > cards:
        raise ViolinidError(f"trainer.devices={devices}, but there are {cards} GPUs.")
    return devices


class _QuietEnvironment(LightningEnvironment):
    def set_global_rank(self, rank: int) -> None:
        quieten_libraries()  # A spawned rank is a new process, which has had no chance to.
        super().set_global_rank(rank)


def _placement(settings: TrainerSettings, device: torch.device, strategy: Any) -> dict[str, Any]:
    if settings.num_nodes > 1 and not launched_as_ranks():
        raise ViolinidError("trainer.num_nodes is above 1, so start the command with srun or torchrun.")
    devices = _devices(settings, device)
    count = len(devices) if isinstance(devices, list) else devices
    if str(strategy).startswith("ddp") or (strategy == "auto" and count * settings.num_nodes > 1):
        # Spawned ranks run only this fit. Lightning's default would re-run the command, and so a whole sweep.
        strategy = DDPStrategy(
            start_method="popen" if launched_as_ranks() else "spawn",
            broadcast_buffers=False,
            find_unused_parameters=strategy.endswith("find_unused_parameters_true"),
        )
        if not launched_as_ranks():
            os.environ.setdefault("OMP_NUM_THREADS", str(max(cores() // count, 1)))
    elif isinstance(strategy, str) and count > 1 and not launched_as_ranks():
        raise ViolinidError(f"trainer.strategy={strategy} needs a process for each device. Start it with torchrun.")
    plugins: list[Any] = [SafeCheckpointIO()]
    if not launched_as_ranks():
        plugins.append(_QuietEnvironment())
    elif "TORCHELASTIC_RUN_ID" not in os.environ:
        plugins.append(SLURMEnvironment(auto_requeue=False))
    return {
        "accelerator": device.type,
        "devices": devices,
        "num_nodes": settings.num_nodes,
        "strategy": strategy,
        "plugins": plugins,
    }


def _built(setting: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_built(setting, each) for each in value]
    return instantiate(setting, value) if isinstance(value, Mapping) and "_target_" in value else value


def build_trainer(
    settings: TrainerSettings,
    compute: Compute,
    folder: Path,
    logger: Logger | None,
    callbacks: Sequence[pl.Callback],
    **defaults: Any,
) -> pl.Trainer:
    """The user's arguments win over ``defaults`` and ours. Raises ViolinidError for one that Lightning refuses."""
    given = {name: _built(f"trainer.{name}", value) for name, value in settings.arguments.items()}
    if unknown := given.keys() - inspect.signature(pl.Trainer).parameters.keys():
        raise ViolinidError(f"trainer.{min(unknown)} is no argument of Lightning's Trainer. Check its spelling.")
    bare = given.get("barebones", False)
    arguments: dict[str, Any] = {
        "precision": compute.lightning_precision,
        "default_root_dir": folder,
        "logger": logger if logger and not bare else False,
        "log_every_n_steps": 0 if bare else LOG_EVERY_N_STEPS,
        "num_sanity_val_steps": 0,
        "enable_model_summary": False,
        "enable_progress_bar": not bare
        and sys.stdout.isatty()
        and any(isinstance(each, ProgressBar) for each in callbacks),
        "enable_checkpointing": not bare and any(isinstance(each, ModelCheckpoint) for each in callbacks),
    }
    placement = _placement(settings, compute.device, given.pop("strategy", "auto"))
    more = {name: own if isinstance(own := given.pop(name, []), list) else [own] for name in ("callbacks", "plugins")}
    arguments |= defaults | placement | given | {"plugins": placement["plugins"] + more["plugins"]}
    off = [
        kind
        for kind, name in ((ProgressBar, "progress_bar"), (ModelCheckpoint, "checkpointing"))
        if not arguments[f"enable_{name}"]
    ]
    arguments["callbacks"] = [
        FailOnSigterm(),
        TuneGpu(compute),
        *more["callbacks"],
        *(each for each in callbacks if not isinstance(each, tuple(off))),
    ]
    quieten_libraries()  # Lightning resets its logger when it is imported.
    try:
        return pl.Trainer(**arguments)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise ViolinidError(f"Lightning refuses a trainer setting: {error}") from error


@contextmanager
def explained(trainer: pl.Trainer) -> Iterator[None]:
    """Around a Trainer's run: turn its ways of failing into our errors, and Ctrl+C back into an interrupt."""
    try:
        yield
    except MisconfigurationException as error:
        raise ViolinidError(f"Lightning refuses a setting: {error}") from error
    except torch.multiprocessing.ProcessRaisedException as error:
        _, ours, message = str(error).rpartition(f"{ViolinidError.__module__}.{ViolinidError.__name__}: ")
        if not ours:
            raise
        raise ViolinidError(message.strip()) from error
    except torch.multiprocessing.ProcessExitedException as error:
        raise ViolinidError(f"A training rank was stopped: {error}. Repeat the command to carry on.") from error
    except SystemExit as stop:
        if stop.code == 1 and trainer.state.status == TrainerStatus.INTERRUPTED:  # Lightning's answer to Ctrl+C.
            raise KeyboardInterrupt from stop
        raise
    finally:
        for rank in getattr(trainer.strategy.launcher, "procs", ()):  # A parent that was stopped leaves none behind.
            rank.kill()
