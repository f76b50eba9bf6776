"""The model file: everything needed to use a model, as tensors and plain types."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from violinid.core.errors import ViolinidError
from violinid.core.tensor_files import save_tensors

FORMAT, VERSION = "violinid", 3  # Formats 1 and 2 lack only things that are optional, so they open as they are.


def _packed(value: Any) -> Any:
    """NumPy arrays, which the safe loader refuses, become marked tensors."""
    if isinstance(value, np.ndarray):
        return ("array", torch.tensor(np.ascontiguousarray(value)))
    if isinstance(value, dict):
        return {key: _packed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_packed(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(value: Any) -> Any:
    if isinstance(value, tuple):
        return value[1].numpy()
    if isinstance(value, dict):
        return {key: _unpacked(each) for key, each in value.items()}
    return [_unpacked(each) for each in value] if isinstance(value, list) else value


def write_model_file(path: Path, content: dict[str, Any]) -> None:
    """Write arrays, tensors and plain types under the current format."""
    save_tensors(path, _packed({"format": FORMAT, "version": VERSION} | content))


def model_content(path: Path, stored: dict[str, Any]) -> dict[str, Any]:
    """What was given to ``write_model_file``. Raises ViolinidError for a foreign or newer file."""
    if stored.get("format") != FORMAT or not isinstance(stored.get("version"), int):
        raise ViolinidError(
            f"{path} is not a violinid model file. Use a run's model.ckpt, or a published tagger's .pth file."
        )
    if stored["version"] > VERSION:
        raise ViolinidError(
            f"{path} has format {stored['version']}, and this violinid reads up to {VERSION}. Upgrade violinid."
        )
    return _unpacked(stored)
