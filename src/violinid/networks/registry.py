"""Finding a backbone by name. A name never causes an import from outside the package."""

import importlib
import pkgutil
from typing import Any

from violinid.core.errors import ViolinidError, unknown_code
from violinid.networks import backbones
from violinid.networks.backbone import USER_BACKBONES, Backbone
from violinid.networks.huggingface import HUGGING_FACE, HuggingFaceEncoder


def backbone_names() -> list[str]:
    """The package's own architectures."""
    return [module.name for module in pkgutil.iter_modules(backbones.__path__)]


def backbone_class(name: str) -> type[Backbone]:
    """One of the package's, or a class that the user's code has defined. Raises ViolinidError otherwise."""
    if name in backbone_names():
        return importlib.import_module(f"{backbones.__name__}.{name}").BACKBONE
    known = USER_BACKBONES | {HUGGING_FACE: HuggingFaceEncoder}
    if name not in known:
        raise unknown_code("backbone", name)
    return known[name]


def build_backbone(name: str, arguments: dict[str, Any]) -> Backbone:
    """With random weights. Raises ViolinidError if the arguments do not fit."""
    try:
        return backbone_class(name)(**arguments)
    except TypeError as error:
        raise ViolinidError(f"{name} cannot be built from {arguments}: {error}.") from error
