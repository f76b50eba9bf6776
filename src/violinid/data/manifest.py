"""CSV manifests, as spreadsheets really save them."""

import csv
import io
import math
from dataclasses import dataclass
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.core.files import read_text
from violinid.core.names import folded, tidy
from violinid.core.times import may_be_thousands, parse_seconds

MOST_MEGABYTES = 100
HEADER_SEARCH_LINES = 50
FILE_COLUMNS = ("path", "notes", "score", "regions")


@dataclass(frozen=True)
class Entry:
    """One take as the user gave it, before any check."""

    where: str  # For messages.
    columns: dict[str, str]
    files: dict[str, Path]
    start: float = 0.0
    end: float = math.inf


def column_name(text: str) -> str:
    return tidy(text).casefold()


def _find_header(path: Path, lines: list[str], label: str) -> tuple[int, str]:
    """The header's line and the delimiter. A title or blank rows may stand above it."""
    nearest: list[str] = []
    for number, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        for delimiter in ",;\t|":
            names = [
                column_name(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            ]
            has_files = "path" in names or "notes" in names
            if has_files and label in names:
                return number, delimiter
            if not nearest and (has_files or label in names):
                nearest = [name for name in names if name]
    missing = [name for name in ("path", label) if name not in nearest]
    found = f" Its columns are: {', '.join(nearest)}." if nearest else ""
    raise ViolinidError(
        f"{path} has no {' and no '.join(map(repr, missing))} column.{found} "
        f"A manifest needs a header row with 'path' and '{label}'."
    )


def _locate(folder: Path, text: str) -> Path:
    """The file meant, though the path was typed on a system that ignores case and Unicode form."""
    typed = folder / text.replace("\\", "/")
    if text.startswith("~/"):
        typed = Path(text).expanduser()
    if typed.exists():
        return typed.resolve()
    found = Path(typed.anchor)
    for part in typed.parts[len(found.parts) :]:
        if not (found / part).exists():
            alike = [entry.name for entry in found.glob("*") if folded(entry.name) == folded(part)]
            if len(alike) != 1:
                return typed
            part = alike[0]
        found /= part
    return found.resolve()


def _seconds(where: str, column: str, text: str, grouping_mark: str) -> float:
    seconds = parse_seconds(text)
    if seconds is None or seconds < 0:
        raise ViolinidError(f"{where}: {column} is '{text}', which is not a time. Write seconds or m:ss.")
    if may_be_thousands(text, grouping_mark):
        raise ViolinidError(f"{where}: {column} is '{text}', which could be thousands or decimals. Write it as m:ss.")
    return seconds


def _records(path: Path, label: str) -> tuple[list[tuple[str, dict[str, str]]], str]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise ViolinidError(f"{path} is a workbook. Export the sheet as 'CSV UTF-8' and give that file.")
    lines = list(io.StringIO(read_text(path, "a manifest", MOST_MEGABYTES)))
    records = []
    line = 1
    try:
        first, delimiter = _find_header(path, lines, label)
        reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
        header = [column_name(cell) for cell in next(reader)]
        if twice := {name for name in header if name and header.count(name) > 1}:
            raise ViolinidError(f"{path} has the column '{min(twice)}' twice. Rename or remove one.")
        line = first + reader.line_num + 1
        for cells in reader:
            where, line = f"{path}, line {line}", first + reader.line_num + 1
            if not "".join(cells).strip() or [column_name(cell) for cell in cells] == header:
                continue
            if "".join(cells[len(header) :]).strip():
                raise ViolinidError(
                    f"{where} has more cells than the header. Put quotes round text that holds '{delimiter}'."
                )
            if any(cell.count("\n") and cell.count(delimiter) >= len(header) - 1 for cell in cells):
                raise ViolinidError(f"{where} opens a quote that runs on into the next rows. Close it.")
            cells += [""] * (len(header) - len(cells))
            records.append((where, {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}))
    except csv.Error as error:
        raise ViolinidError(f"{path}, line {line} is not CSV: {error}. Check its quotes.") from error
    return records, delimiter


def read_manifest(path: Path, label: str) -> list[Entry]:
    records, delimiter = _records(path, label)
    times = "".join(record.get(name, "") for _, record in records for name in ("start", "end"))
    # The mark that this file would not use for decimals.
    grouping_mark = "." if delimiter != "," and "," in times else ","
    entries = []
    for where, record in records:
        files = {name: _locate(path.parent, text) for name in FILE_COLUMNS if (text := record.pop(name, ""))}
        span = {
            name: _seconds(where, name, text, grouping_mark)
            for name in ("start", "end")
            if (text := record.pop(name, ""))
        }
        entries.append(Entry(where, {name: tidy(text) for name, text in record.items()}, files, **span))
    return entries
