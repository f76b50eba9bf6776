"""`violinid notes`."""

from argparse import Namespace
from pathlib import Path

from violinid.analysis.annotations import audacity_labels
from violinid.analysis.section import Preparation
from violinid.audio.dsp import joined
from violinid.cli.paths import expand, output_stems
from violinid.cli.terminal import complain
from violinid.core.errors import ViolinidError
from violinid.core.files import csv_text, write_new, write_text
from violinid.core.overwrite import check_output
from violinid.core.parallel import progress
from violinid.core.take import CURVE_SUFFIX, Take
from violinid.features.measurements import Curves, Measurements
from violinid.features.note_table import COLUMNS, cells, curve_text, labels, note_table
from violinid.inference.extraction import AudioInput, extract

SUFFIXES = (".notes.txt", ".regions.txt", ".notes.csv", CURVE_SUFFIX)


def _suffixes(take: Path) -> tuple[str, ...]:
    return SUFFIXES[:-1] if take.name.lower().endswith(CURVE_SUFFIX) else SUFFIXES


def _write(stem: Path, suffix: str, text: str, replace: bool) -> Path:
    """Files that are there already may hold the user's corrections, so unasked they are never replaced."""
    path = stem.with_name(stem.name + suffix)
    if replace:
        write_text(path, text)
        return path
    if suffix == CURVE_SUFFIX:  # As "take (2).f0.csv", it would pass for another take of its folder.
        return write_new(path, text.encode(), lambda number: f"{path.stem} ({number}).csv")
    return write_new(path, text.encode(), lambda number: f"{stem.name} ({number}){suffix}")


def notes(options: Namespace) -> int:
    """Write each take's notes and playing regions as label files, its note table and its pitch curve."""
    paths = expand(options.paths)
    stems = output_stems(paths, options.out)
    for path, stem in zip(paths, stems, strict=True):
        for suffix in _suffixes(path):
            check_output(stem.with_name(stem.name + suffix), lambda path: True, paths, force=True)
    outcomes = extract(
        [AudioInput(Take(path)) for path in paths],
        Preparation(options.keep, True, options.tracker),
        [Measurements(), Curves()],
        whole=True,
    )
    status = 0
    for path, stem, (_, extracted) in zip(paths, stems, progress(outcomes, "Listening", total=len(paths)), strict=True):
        if isinstance(extracted, ViolinidError):
            complain(extracted)
            status = 1
            continue
        table, kept = note_table(extracted.features), joined(extracted.features["kept"])
        texts = (
            audacity_labels(extracted.features["measurements"][:, :2], labels(table)),
            audacity_labels(kept, ["playing"] * len(kept)),
            csv_text(list(COLUMNS), map(cells, table)),
            curve_text(extracted.features),
        )
        written, regions, *tables = (
            _write(stem, suffix, text, options.force) for suffix, text in zip(_suffixes(path), texts, strict=False)
        )
        print(f"{path}: {len(table)} notes in {written}; regions in {regions}")
        print(f"  Measurements: {', '.join(map(str, tables))}")
    return status
