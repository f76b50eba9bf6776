"""The files that a command's PATH arguments stand for."""

import os
from collections import Counter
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


def output_stems(paths: Sequence[Path], folder: Path) -> list[Path]:
    """For each take, its name without a suffix in ``folder``, in the subfolders that keep the takes apart."""
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    stems = [folder / path.absolute().parent.relative_to(root) / path.stem for path in paths]
    alike = Counter(stems)  # take.wav and take.mp3 must not get each other's labels.
    return [stem if alike[stem] == 1 else stem.with_name(path.name) for stem, path in zip(stems, paths, strict=True)]


def model_files(model: str) -> list[Path]:
    """The files that a MODEL argument may stand for, to protect as inputs."""
    weights = (folder for folder in (os.environ.get("VIOLINID_WEIGHTS"), cache_home() / "weights") if folder)
    published = [path for folder in weights for path in Path(folder).glob("*/*/best_model.pth")]
    return [Path(model), Path(model, "model.ckpt"), *published]
