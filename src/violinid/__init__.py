"""Tells which violinist is playing, from audio."""

from __future__ import annotations

from typing import TYPE_CHECKING

from violinid.core.errors import ViolinidError
from violinid.core.numba_cache import place_numba_cache

if TYPE_CHECKING:
    from os import PathLike

    from violinid.inference.model import Model

__all__ = ["ViolinidError", "load"]

place_numba_cache()


def load(model: str | PathLike[str], device: str = "auto") -> Model:
    """Open a model file, a published tagger such as ``mtat/musicnn``, or one of upstream's ``.pth`` files.

    ``device`` is ``auto``, ``cpu`` or a torch device name. Raises ViolinidError if the file is unusable.
    """
    from violinid.inference.loading import open_model  # Importing the package must not import torch.

    return open_model(model, device)
