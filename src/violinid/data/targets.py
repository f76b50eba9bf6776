"""From a manifest or a folder to checked rows."""

import logging
from dataclasses import replace
from pathlib import Path

from violinid.analysis.annotations import read_annotation, read_regions
from violinid.audio.decode import probe
from violinid.core.errors import ViolinidError, listing
from violinid.core.names import one_spelling, tidy
from violinid.core.take import Row, Take, is_curve, nested_value
from violinid.data.folder import read_folder
from violinid.data.manifest import Entry, column_name, read_manifest
from violinid.data.splits import with_own_sittings

log = logging.getLogger(__name__)
MANIFEST_NAMES = ("manifest.csv", "manifest.xlsx", "manifest.ods")
END_SLACK_SECONDS = 1.0  # People round the end of a track up.


def _entries(path: Path, pattern: str | None, label: str) -> list[Entry]:
    if not path.exists():
        raise ViolinidError(
            f"{path} does not exist. Give your folder or manifest as data.path, or set VIOLINID_DATA to its parent."
        )
    if pattern is None and (manifests := [path / name for name in MANIFEST_NAMES if (path / name).is_file()]):
        path = manifests[0]  # It knows of sessions that the folder names may not show.
        log.info("Reading %s.", path)
    entries = read_folder(path, pattern) if path.is_dir() else read_manifest(path, label)
    if not entries:
        raise ViolinidError(f"{path} holds no recordings. Check the path, or add some.")
    if not any(label in entry.columns for entry in entries):
        raise ViolinidError(f"The layout of {path} gives no '{label}'. Put {{{label}}} in data.pattern.")
    return entries


def _checked(entry: Entry, label: str, album_from_tags: bool, notes_format: str) -> Row:
    columns, files = dict(entry.columns), entry.files
    notes_format = columns.pop("notes_format", "").lower() or notes_format
    if not columns.get(label):
        raise ViolinidError(f"{entry.where}: '{label}' is empty. Fill it in, or remove the row.")
    if is_curve(files.get("path", "")):
        files = {"pitch": files["path"]} | {name: file for name, file in files.items() if name != "path"}
    if "pitch" in files and not files["pitch"].is_file():
        raise ViolinidError(f"{entry.where}: the pitch curve {files['pitch']} does not exist. Correct the path.")
    if not files.keys() & {"path", "pitch", "notes"}:
        raise ViolinidError(f"{entry.where}: 'path' is empty. Fill it in, or remove the row.")
    if entry.end <= entry.start:
        raise ViolinidError(f"{entry.where}: the end is not after the start. Correct the times.")
    if "path" in files:
        info = probe(files["path"])
        if entry.start >= info.seconds or info.seconds + END_SLACK_SECONDS < entry.end < float("inf"):
            raise ViolinidError(
                f"{entry.where}: the file lasts {info.seconds:.1f} s, "
                f"but {entry.start:g}–{entry.end:g} s is asked for. "
                "Correct the times (a spreadsheet turns 1:30 into 01:30:00, which is 90 minutes)."
            )
        if album_from_tags and not columns.get("album"):
            columns["album"] = tidy(info.album)
    for name in {"notes", "score"} & files.keys():
        read_annotation(files[name], notes_format if name == "notes" else "auto", files.get("path"))
    regions = read_regions(files["regions"], files.get("path")) if "regions" in files else None
    take = Take(
        files.get("path"),
        entry.start,
        entry.end,
        files.get("notes"),
        notes_format,
        files.get("score"),
        regions,
        pitch=files.get("pitch"),
    )
    return Row(take, columns[label], columns)


def survey_targets(
    path: Path,
    pattern: str | None = None,
    label: str = "performer",
    album_from_tags: bool = False,
    notes_format: str = "auto",
) -> tuple[list[Row], list[str]]:
    """The usable rows, and what is wrong with each of the others."""
    label = column_name(label)
    rows, problems = [], []
    seen: dict[Take, str] = {}
    for entry in _entries(path, pattern, label):
        try:
            row = _checked(entry, label, album_from_tags, notes_format)
        except ViolinidError as error:
            problems.append(str(error))
            continue
        if (first := seen.setdefault(row.take, entry.where)) != entry.where:
            problems.append(f"{entry.where} lists {row.take} again, after {first}. Remove one of them.")
        else:
            rows.append(row)
    names = dict.fromkeys(name for row in rows for name in row.columns)
    spellings = {name: one_spelling(name, (row.columns.get(name, "") for row in rows)) for name in names}
    unified = []
    for row in rows:
        columns = {name: spellings[name][row.columns.get(name, "")] for name in names}
        unified.append(Row(replace(row.take, piece=nested_value(columns, "excerpt")), columns[label], columns))
    return with_own_sittings(unified), list(dict.fromkeys(problems))


def read_targets(
    path: Path,
    pattern: str | None = None,
    label: str = "performer",
    album_from_tags: bool = False,
    notes_format: str = "auto",
) -> list[Row]:
    """The rows of a manifest or a folder. Raises ViolinidError, listing them, if any has a fault."""
    rows, problems = survey_targets(path, pattern, label, album_from_tags, notes_format)
    if problems:
        raise ViolinidError(
            problems[0] if len(problems) == 1 else f"{len(problems)} problems in {path}:{listing(problems)}"
        )
    return rows
