"""`violinid notes`."""

import os
from argparse import Namespace
from collections import Counter
from itertools import product
from pathlib import Path

from violinid.analysis.annotations import audacity_labels
from violinid.analysis.section import Preparation
from violinid.audio.dsp import joined
from violinid.cli.paths import expand
from violinid.cli.terminal import complain
from violinid.core.errors import ViolinidError
from violinid.core.files import write_new, write_text
from violinid.core.overwrite import check_output
from violinid.core.parallel import progress
from violinid.core.take import Take
from violinid.features.gestures import Gestures, note_names
from violinid.inference.extraction import AudioInput, extract

SUFFIXES = (".notes.txt", ".regions.txt")


def _write_labels(stem: Path, suffix: str, text: str, replace: bool) -> Path:
    """Labels that are there already may hold the user's corrections, so unasked they are never replaced."""
    path = stem.with_name(stem.name + suffix)
    if replace:
        write_text(path, text)
        return path
    return write_new(path, text.encode(), lambda number: f"{stem.name} ({number}){suffix}")


def notes(options: Namespace) -> int:
    """Write each take's notes and playing regions as label files."""
    paths = expand(options.paths)
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    stems = [options.out / path.absolute().parent.relative_to(root) / path.stem for path in paths]
    alike = Counter(stems)  # take.wav and take.mp3 must not get each other's labels.
    stems = [stem if alike[stem] == 1 else stem.with_name(path.name) for stem, path in zip(stems, paths, strict=True)]
    for stem, suffix in product(stems, SUFFIXES):
        check_output(stem.with_name(stem.name + suffix), lambda path: True, paths, force=True)
    outcomes = extract(
        [AudioInput(Take(path)) for path in paths],
        Preparation(options.keep, True, options.tracker),
        [Gestures()],
        whole=True,
    )
    status = 0
    for path, stem, (_, extracted) in zip(paths, stems, progress(outcomes, "Listening", total=len(paths)), strict=True):
        if isinstance(extracted, ViolinidError):
            complain(extracted)
            status = 1
            continue
        found, kept = extracted.features["notes"], joined(extracted.features["kept"])
        names = note_names(extracted.features["gestures"])
        texts = audacity_labels(found, names), audacity_labels(kept, ["playing"] * len(kept))
        written, regions = (
            _write_labels(stem, suffix, text, options.force) for suffix, text in zip(SUFFIXES, texts, strict=True)
        )
        print(f"{path}: {len(found)} notes in {written}; regions in {regions}")
    return status
