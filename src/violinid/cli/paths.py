"""The files that a command's PATH arguments stand for."""

from collections.abc import Sequence
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.data.folder import audio_files


def expand(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        found = audio_files(path) if path.is_dir() else [path]
        if not found:
            raise ViolinidError(f"{path} holds no audio files. Check the path.")
        files += found
    return files
