"""Manifests, as spreadsheets really save them."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from pathlib import Path

from violinid.core.errors import ViolinidError, listing
from violinid.core.files import read_text
from violinid.core.names import folded, tidy
from violinid.core.times import may_be_thousands, parse_seconds
from violinid.data import workbook

MOST_MEGABYTES = 100
HEADER_SEARCH_LINES = 50
LONGEST_HEADER = 100_000
TAKE_COLUMNS = ("path", "pitch", "notes")  # A row needs one of these.
FILE_COLUMNS = ("path", "pitch", "notes", "score", "regions")

Rows = list[tuple[str, list[str]]]  # Each with its place, for messages.


@dataclass(frozen=True)
class Entry:
    """One take as the user gave it, before any check."""

    where: str  # For messages.
    columns: dict[str, str]
    files: dict[str, Path]
    start: float = 0.0
    end: float = math.inf


def column_name(text: str) -> str:
    """A heading as settings and code refer to it."""
    return tidy(text).casefold()


def _is_header(cells: list[str], label: str) -> bool:
    names = set(map(column_name, cells))
    return (not label or label in names) and not names.isdisjoint(TAKE_COLUMNS)


def _no_header(path: Path, rows: Iterable[list[str]], label: str) -> ViolinidError:
    named = ([name for cell in cells if (name := column_name(cell))] for cells in rows)
    nearest = next((names for names in named if {label, *TAKE_COLUMNS} & set(names)), [])
    wanted = ["path", label] if label else ["path"]
    missing = [name for name in wanted if name not in nearest]
    found = f" Its columns are: {', '.join(nearest)}." if nearest else ""
    return ViolinidError(
        f"{path} has no {' and no '.join(map(repr, missing))} column.{found} "
        f"A manifest needs a header row with {' and '.join(map(repr, wanted))}."
    )


def _csv_rows(path: Path, label: str) -> tuple[Rows, str]:
    """The rows from the header on, and the delimiter. A title or blank rows may stand above the header."""
    lines = list(io.StringIO(read_text(path, "a manifest", MOST_MEGABYTES)))
    rows: Rows = []
    line = 1
    try:
        tried = {
            (number, delimiter): next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            for number, text in enumerate(text[:LONGEST_HEADER] for text in lines[:HEADER_SEARCH_LINES])
            for delimiter in ",;\t|"
        }
        if not (headers := [place for place, cells in tried.items() if _is_header(cells, label)]):
            raise _no_header(path, tried.values(), label)
        first, delimiter = headers[0]
        reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
        line, width = first + 1, len(tried[headers[0]])
        for cells in reader:
            where, line = f"{path}, line {line}", first + reader.line_num + 1
            if "".join(cells[width:]).strip():
                raise ViolinidError(
                    f"{where} has more cells than the header. Put quotes round text that holds '{delimiter}'."
                )
            if any(cell.count("\n") and cell.count(delimiter) >= width - 1 for cell in cells):
                raise ViolinidError(f"{where} opens a quote that runs on into the next rows. Close it.")
            rows.append((where, cells))
    except csv.Error as error:
        raise ViolinidError(f"{path}, line {line} is not CSV: {error}. Check its quotes.") from error
    return rows, delimiter


def _workbook_rows(path: Path, label: str) -> Rows:
    """The rows from the header on, of the one sheet that has such a header."""
    sheets, tables = workbook.read_sheets(path, MOST_MEGABYTES), {}
    for name, rows in sheets.items():
        if headers := [at for at, cells in enumerate(rows[:HEADER_SEARCH_LINES]) if _is_header(cells, label)]:
            tables[name] = [(f"{path}, row {at}", cells) for at, cells in enumerate(rows, 1)][headers[0] :]
    if not tables:
        raise _no_header(path, (cells for rows in sheets.values() for cells in rows[:HEADER_SEARCH_LINES]), label)
    if len(tables) > 1:
        raise ViolinidError(f"Several sheets of {path} list takes. Join them, or hide all but one:{listing(tables)}")
    return next(iter(tables.values()))


def _records(path: Path, rows: Rows) -> list[tuple[str, dict[str, str]]]:
    header = [column_name(cell) for cell in rows[0][1]]
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise ViolinidError(f"{path} has the column '{min(twice)}' twice. Rename or remove one.")
    return [
        (where, {name: cell.strip() for name, cell in zip_longest(header, cells, fillvalue="") if name})
        for where, cells in rows[1:]
        if "".join(cells).strip() and [column_name(cell) for cell in cells] != header
    ]


def _spellings(folder: Path) -> dict[str, list[str]]:
    """The names in a folder, by their folded form."""
    found = defaultdict(list)
    for entry in folder.glob("*"):
        found[folded(entry.name)].append(entry.name)
    return found


def _locate(folder: Path, text: str, spellings: Callable[[Path], dict[str, list[str]]]) -> Path:
    """The file meant, though the path was typed on a system that ignores case and Unicode form."""
    typed = folder / text.replace("\\", "/")
    if text.startswith("~/"):
        typed = Path(text).expanduser()
    if typed.exists():
        return typed.resolve()
    found = Path(typed.anchor)
    for part in typed.parts[len(found.parts) :]:
        if not (found / part).exists():
            alike = spellings(found).get(folded(part), [])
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


def read_manifest(path: Path, label: str) -> list[Entry]:
    """The rows of a CSV file or a workbook. The header must have ``label``, the column to predict, if one is given."""
    if path.suffix.lower() == ".numbers":
        raise ViolinidError(f"{path} is a Numbers file. Export it to Excel or as CSV, and give that file.")
    is_workbook = path.suffix.lower() in workbook.SUFFIXES
    rows, delimiter = (_workbook_rows(path, label), ",") if is_workbook else _csv_rows(path, label)
    records, spellings = _records(path, rows), cache(_spellings)  # Each folder is listed once.
    times = "".join(record.get(name, "") for _, record in records for name in ("start", "end"))
    # The mark that this file would not use for decimals.
    grouping_mark = "." if delimiter != "," and "," in times else ","
    entries = []
    for where, record in records:
        files = {name: _locate(path.parent, text, spellings) for name in FILE_COLUMNS if (text := record.pop(name, ""))}
        span = {
            name: _seconds(where, name, text, grouping_mark)
            for name in ("start", "end")
            if (text := record.pop(name, ""))
        }
        entries.append(Entry(where, {name: tidy(text) for name, text in record.items()}, files, **span))
    return entries
