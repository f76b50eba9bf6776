"""`violinid notes`."""

import os
from argparse import Namespace
from pathlib import Path

from violinid.analysis.annotations import audacity_labels
from violinid.analysis.section import Preparation
from violinid.audio.dsp import joined
from violinid.cli.paths import expand
from violinid.cli.terminal import complain
from violinid.core.errors import ViolinidError
from violinid.core.files import write_new
from violinid.core.parallel import progress
from violinid.core.take import Take
from violinid.features.gestures import Gestures, note_names
from violinid.inference.extraction import AudioInput, extract


def _write_labels(folder: Path, stem: str, suffix: str, text: str) -> Path:
    """Labels that are there already may hold the user's corrections, so they are never replaced."""
    return write_new(folder / f"{stem}{suffix}", text.encode(), lambda number: f"{stem} ({number}){suffix}")


def notes(options: Namespace) -> int:

    paths = expand(options.paths)
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    outcomes = extract(
        [AudioInput(Take(path)) for path in paths],
        Preparation(options.keep, True, options.tracker),
        [Gestures()],
        whole=True,
    )
    status = 0
    for path, (_, extracted) in zip(paths, progress(outcomes, "Listening", total=len(paths)), strict=True):
        if isinstance(extracted, ViolinidError):
            complain(extracted)
            status = 1
            continue
        found, kept = extracted.features["notes"], joined(extracted.features["kept"])
        folder = options.out / path.absolute().parent.relative_to(root)
        written = _write_labels(
            folder, path.stem, ".notes.txt", audacity_labels(found, note_names(extracted.features["gestures"]))
        )
        regions = _write_labels(folder, path.stem, ".regions.txt", audacity_labels(kept, ["playing"] * len(kept)))
        print(f"{path}: {len(found)} notes in {written}; regions in {regions}")
    return status
