"""From a run's settings to its method."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from violinid.core.errors import ViolinidError, require_choice
from violinid.core.hardware import pick_device
from violinid.core.settings import FinetuneSettings
from violinid.features.cache import FeatureCache
from violinid.methods.base import Method
from violinid.methods.baselines import Baseline, BaselineSettings
from violinid.methods.fusion import VIEWS, Fusion
from violinid.methods.statistical import Statistical, StatisticalSettings
from violinid.methods.views.base import View
from violinid.methods.views.embedding import Embedding
from violinid.runs.pretrained import starting_network

Parsed = TypeVar("Parsed")


def _own_settings(kind: Callable[..., Parsed], settings: FinetuneSettings) -> Parsed:
    if settings.pretrained != "none":
        raise ViolinidError(f"model={settings.model['name']} uses no network, so it takes only pretrained=none.")
    try:
        return kind(
            **{key: value for key, value in settings.model.items() if key not in ("name", "method", "pretrained")}
        )
    except TypeError as error:
        raise ViolinidError(
            f"A setting of model={settings.model['name']} is unknown or of the wrong type: {error}."
        ) from error


def _transfer(settings: FinetuneSettings, cache: FeatureCache, folder: Path) -> Method:
    from violinid.methods.transfer import Transfer  # Lightning takes seconds to import.
    from violinid.training.loop import Loop

    network, source = starting_network(settings.model["name"], settings.model["network"], settings)
    return Transfer(
        network,
        source,
        settings.training,
        settings.augment,
        Loop(settings.trainer, settings.seed, folder, bool(settings.resume)),
    )


def _fusion(settings: FinetuneSettings, cache: FeatureCache, folder: Path) -> Method:
    weights: dict[str, Any] = {name: weight for name, weight in settings.model["views"].items() if weight}
    if settings.pretrained != "none" and "embedding" not in weights:
        raise ViolinidError(f"model={settings.model['name']} has no embedding view, so it takes only pretrained=none.")
    views: list[tuple[View, float]] = []
    source = None
    for name, weight in weights.items():
        require_choice("model.views", name, VIEWS)
        if name != "embedding":
            views.append((VIEWS[name](), float(weight)))
        elif settings.pretrained != "none":
            network, source = starting_network(settings.model["backbone"], {}, settings)
            views.append((Embedding(network, pick_device(settings.trainer.accelerator)), float(weight)))
    method = Fusion(views, int(settings.model["copies"]), cache, settings.seed)
    method.source = source
    return method


BUILDERS: dict[str, Callable[[FinetuneSettings, FeatureCache, Path], Method]] = {
    "network": _transfer,
    "views": _fusion,
    "statistical": lambda settings, *_: Statistical(_own_settings(StatisticalSettings, settings)),
    "baseline": lambda settings, *_: Baseline(_own_settings(BaselineSettings, settings)),
}


def build_method(settings: FinetuneSettings, cache: FeatureCache, folder: Path) -> Method:
    require_choice("model.method", settings.model["method"], BUILDERS)
    return BUILDERS[settings.model["method"]](settings, cache, folder)
