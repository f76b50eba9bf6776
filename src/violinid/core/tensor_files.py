"""Files of tensors and plain types. Writing one is atomic, and reading one runs none of its code."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from violinid.core.errors import ViolinidError
from violinid.core.files import write_bytes
from violinid.core.legacy_tensors import read_legacy


def save_tensors(path: Path, content: dict[str, Any]) -> None:
    """Raises ViolinidError if the file cannot be written, and then leaves an older one as it was."""
    buffer = io.BytesIO()  # Writing to the file itself, torch would hide a full disk behind its own error.
    torch.save(content, buffer)
    write_bytes(path, buffer.getvalue())


def load_tensors(path: Path) -> dict[str, Any]:
    """The content, on the CPU. Raises ViolinidError for a damaged file, or one that holds other objects."""
    try:
        if not zipfile.is_zipfile(path):
            with path.open("rb") as stream:
                return read_legacy(stream)
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise zipfile.BadZipFile
        with warnings.catch_warnings(action="ignore"):
            return dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # The unpickler raises whatever the damage happens to trip.
        raise ViolinidError(
            f"{path} is not a model file, or it is cut short or damaged. Copy it again, or use a run's model.ckpt."
        ) from error
