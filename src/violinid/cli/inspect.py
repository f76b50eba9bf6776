"""The commands that look at recordings and at finished runs."""

import os
from argparse import Namespace
from pathlib import Path

from violinid.cli.terminal import complain, print_table
from violinid.errors import ViolinidError, listing
from violinid.files import write_new


def _write_labels(folder: Path, stem: str, suffix: str, text: str) -> Path:
    """Labels that are there already may hold the user's corrections, so they are never replaced."""
    return write_new(folder / f"{stem}{suffix}", text.encode(), lambda number: f"{stem} ({number}){suffix}")


def notes(options: Namespace) -> int:
    from violinid.audio.dsp import joined
    from violinid.audio.section import Preparation
    from violinid.cli.paths import expand
    from violinid.data.take import Take
    from violinid.listening import Sound, listen
    from violinid.notes.annotations import audacity_labels
    from violinid.notes.gestures import Gestures, note_names
    from violinid.parallel import progress

    paths = expand(options.paths)
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    outcomes = listen(
        [Sound(Take(path)) for path in paths],
        Preparation(options.keep, True, options.tracker),
        [Gestures()],
        whole=True,
    )
    status = 0
    for path, (_, heard) in zip(paths, progress(outcomes, "Listening", total=len(paths)), strict=True):
        if isinstance(heard, ViolinidError):
            complain(heard)
            status = 1
            continue
        found, kept = heard.features["notes"], joined(heard.features["kept"])
        folder = options.out / path.absolute().parent.relative_to(root)
        written = _write_labels(
            folder, path.stem, ".notes.txt", audacity_labels(found, note_names(heard.features["gestures"]))
        )
        regions = _write_labels(folder, path.stem, ".regions.txt", audacity_labels(kept, ["playing"] * len(kept)))
        print(f"{path}: {len(found)} notes in {written}; regions in {regions}")
    return status


def check(options: Namespace) -> int:
    from violinid.data.check import check as check_data
    from violinid.data.manifest import column_name

    findings = check_data(options.data, options.pattern, column_name(options.label), options.keep)
    rows = [
        [name, str(count), f"{minutes:.1f}", f"{playing:.1f}"]
        for name, (count, minutes, playing) in findings.performers.items()
    ]
    print_table([[options.label, "recordings", "minutes", "playing"], *rows])
    print()
    for column, possible in findings.splits.items():
        verdict = "possible" if possible else f"not possible for every {options.label}"
        print(f"split.by={column}: {verdict}" + " (the default)" * (column == findings.default_split))
    for title, items in (findings.cautions | findings.faults).items():
        if items:
            print(f"\n{title}:{listing(items, 200)}")
    faulty = any(findings.faults.values())
    print("\nMend these before training." if faulty else "\nReady to train.")
    return int(faulty)


def report(options: Namespace) -> int:
    from violinid.report.sweep import gather, markdown, write_sweep_report

    tables = gather(options.paths)
    write_sweep_report(tables, options.out)
    print(markdown(tables))
    print(f"Report: {options.out / 'comparison.html'}, with .csv and .md beside it")
    return 0
