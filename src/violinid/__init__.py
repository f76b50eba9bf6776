"""Tells which violinist is playing, from audio."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from violinid.core.errors import ViolinidError
from violinid.core.numba_cache import place_numba_cache

if TYPE_CHECKING:
    from violinid.accelerate.swap import accelerate as with_fast_kernels
    from violinid.core.settings import DataSettings, EvaluateSettings, Recipe, SplitSettings, TrainerSettings
    from violinid.inference.loading import open_model as load
    from violinid.inference.notes import notes
    from violinid.methods.base import Identifier, Method
    from violinid.methods.registry import register_method
    from violinid.methods.views import View
    from violinid.networks.backbone import Backbone
    from violinid.runs.api import finetune, setup, train
    from violinid.runs.cluster import cluster
    from violinid.training.callbacks import SwitchToSGD
    from violinid.training.datamodule import ClipDataModule
    from violinid.training.module import NetworkModule

# Each is imported when first used, so that importing the package does not import torch.
_HOMES = {
    "cluster": "runs.cluster:cluster",
    "load": "inference.loading:open_model",
    "notes": "inference.notes:notes",
    "with_fast_kernels": "accelerate.swap:accelerate",
    **{name: f"runs.api:{name}" for name in ("finetune", "train", "setup")},
    **{
        name: f"core.settings:{name}"
        for name in ("DataSettings", "EvaluateSettings", "Recipe", "SplitSettings", "TrainerSettings")
    },
    "NetworkModule": "training.module:NetworkModule",
    "ClipDataModule": "training.datamodule:ClipDataModule",
    "SwitchToSGD": "training.callbacks:SwitchToSGD",
    "Backbone": "networks.backbone:Backbone",
    "View": "methods.views:View",
    "Method": "methods.base:Method",
    "Identifier": "methods.base:Identifier",
    "register_method": "methods.registry:register_method",
}
__all__ = [
    "Backbone", "ClipDataModule", "DataSettings", "EvaluateSettings", "Identifier", "Method", "NetworkModule", "Recipe",
    "SplitSettings", "SwitchToSGD", "TrainerSettings", "View", "ViolinidError", "cluster", "finetune", "load",
    "notes", "register_method", "setup", "train", "with_fast_kernels",
]  # fmt: skip

place_numba_cache()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'violinid' has no attribute '{name}'")
    return resolve_name(f"violinid.{_HOMES[name]}")
