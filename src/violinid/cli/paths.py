"""The files that a command's PATH arguments stand for."""

import os
from collections.abc import Sequence
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.core.files import cache_home
from violinid.data.folder import audio_files


def expand(paths: Sequence[Path]) -> list[Path]:
    """The paths, with the recordings in each folder in its place."""
    files = []
    for path in paths:
        found = audio_files(path) if path.is_dir() else [path]
        if not found:
            raise ViolinidError(f"{path} holds no audio files. Check the path.")
        files += found
    return files


def model_files(model: str) -> list[Path]:
    """The files that a MODEL argument may stand for, to protect as inputs."""
    weights = (folder for folder in (os.environ.get("VIOLINID_WEIGHTS"), cache_home() / "weights") if folder)
    published = [path for folder in weights for path in Path(folder).glob("*/*/best_model.pth")]
    return [Path(model), Path(model, "model.ckpt"), *published]
