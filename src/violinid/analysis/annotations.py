"""Sonic Visualiser and Audacity files, as (notes, 2) start and end times. Instants have NaN ends."""

import csv
import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from violinid.audio.decode import probe
from violinid.audio.dsp import joined
from violinid.audio.frames import MOST_HOURS
from violinid.core.errors import ViolinidError, require_choice
from violinid.core.files import read_text
from violinid.core.times import may_be_thousands, parse_seconds

MOST_MEGABYTES = 50
FORMATS = ("auto", "instants", "regions", "audacity")
REMEDY = (
    "Set notes_format to 'audacity' (start, end), 'regions' (time, value, duration) or 'instants' (time), "
    "as a manifest column or as data.notes_format."
)
TIME_HEADS, END_HEADS = {"time", "frame", "start", "onset"}, {"end", "offset"}
IN_FRAMES = re.compile(r"(start|onset|end|offset|duration|time)[ _(\[]*(?:frames?|samples?)[)\]]?")
END_SLACK_SECONDS = 1.0


@dataclass(frozen=True)
class _Line:
    number: int
    cells: list[str]
    values: list[float]  # The leading cells that are numbers.


def _delimiter(lines: list[str]) -> str:
    """Tabs come before commas, which Audacity also wrote as decimal marks."""
    follows_a_time = (r"[\d.,eE+-]+?\"? *([\t;|/])", r"[\d.eE+-]+\"? *(,)", r"\d+\.\d{9}(:)", r"[\d.]+( )+\S")
    found = {
        match[1]
        for line in lines
        for pattern in follows_a_time
        if (match := re.match(rf"\s*\"?(?=[\d.]){pattern}", line))
    }
    found = found or {mark for mark in "\t;" if all(mark in line for line in lines if line.strip())}
    return next((mark for mark in "\t;|/,: " if mark in found), ",")


def _column(cell: str) -> str:
    """A heading without its unit: STARTFRAME and "Start (s)" are both "start"."""
    if in_frames := IN_FRAMES.fullmatch(cell.lower()):
        return in_frames[1]
    return re.sub(r"([ _(\[]+(s|secs?|seconds|time)[)\]]?|(?<=start|onset)time|(?<=end)time)$", "", cell.lower())


def _decimals(cell: str) -> int:
    """How many digits follow the decimal mark. A number with an exponent has been through another program."""
    return len(match[1]) if (match := re.fullmatch(r"[^eE]*[.,](\d*)", cell)) else 0


def _table(path: Path, text: str) -> tuple[list[str], list[_Line], str]:
    """The header, if any, the data lines and the delimiter. With a header, the time is moved to the front."""
    # Lines with a backslash are Audacity's frequency ranges.
    numbered = [
        (number, line) for number, line in enumerate(text.split("\n"), 1) if not line.lstrip('"').startswith("\\")
    ]
    delimiter = _delimiter([line[:200] for _, line in numbered[:200]])
    header: list[str] = []
    lines: list[_Line] = []
    time_column, stray = 0, None
    for number, line in numbered:
        if not line.strip(' \t,;"\u00a0\x1a'):
            stray = None  # Text that a blank line or a header parts from the data is a title, not a broken row.
            continue
        cells = [
            cell.strip()
            for cell in next(csv.reader([line.lstrip(" ")[:1000]], delimiter=delimiter, skipinitialspace=True))
        ]
        cells = cells[time_column : time_column + 1] + cells[:time_column] + cells[time_column + 1 :]
        values = [
            value
            for value in takewhile(lambda value: value is not None, map(parse_seconds, cells))
            if value is not None
        ]
        names = [_column(cell) for cell in cells]
        if values and not stray:
            lines.append(_Line(number, cells, values))
        elif not (values or lines or header) and TIME_HEADS & set(names):
            time_column, stray = next(index for index, name in enumerate(names) if name in TIME_HEADS), None
            first = names.pop(time_column)
            header = ["frame" if IN_FRAMES.fullmatch(cells[time_column].lower()) else first, *names]
        else:
            stray = stray or f"{path}, line {number}: '{cells[0][:40]}' is not a time. Correct or remove the line."
            if values or lines or header or re.match(r"\d", cells[0]):
                raise ViolinidError(stray)
    if stray:
        raise ViolinidError(stray)
    return header, lines, delimiter


def _guess_format(path: Path, lines: list[_Line], delimiter: str) -> str:
    where = f"{path}, line {lines[0].number}"
    if delimiter == "," and all(len(line.cells) == 2 and "".join(line.cells).isdigit() for line in lines):
        raise ViolinidError(
            f"{where}: '{','.join(lines[0].cells)}' is one number or two. Write times with a decimal point."
        )
    width = int(np.median([len(line.values) for line in lines]))
    if width == 1:
        return "instants"
    table = np.array([line.values[:width] for line in lines if len(line.values) >= width])
    decimals = [_decimals(line.cells[0]) for line in lines]
    ascends = table[:, 1] >= table[:, 0]
    if width == 4 and ascends.all() and (table[:, 3] > np.maximum(table[:, 2], 1)).all():
        return "audacity"  # Boxes: start, end, low Hz, high Hz. A note's fourth column is a level up to 1.
    if min(decimals) == 9:  # Sonic Visualiser's own precision.
        has_duration = width >= 3 and all(re.search(r"[.,]\d{9}$", line.cells[2]) for line in lines if line.cells[2:])
        return "regions" if has_duration else "instants"
    # An end lies near the next start; a pitch or a region's number does not.
    overrun = np.median(table[:-1, 1] - table[1:, 0]) if len(table) > 1 else 0.0
    could_be_ends = ascends.mean() > 0.5 and overrun <= 0.5 * np.median(table[:, 1] - table[:, 0])
    if delimiter == "\t" and (could_be_ends or set(decimals) == {6}):
        return "audacity"
    if could_be_ends or (delimiter == "\t" and width < 4):
        raise ViolinidError(f"{where}: the second column could be an end time or a value. {REMEDY}")
    return "regions" if width >= 3 else "instants"


def _read_table(path: Path, text: str, layout: str, audio: Path | None) -> tuple[np.ndarray, list[str]]:
    header, lines, delimiter = _table(path, text)
    if not lines:
        return np.empty((0, 2)), []
    column = {"instants": 0, "audacity": 1, "regions": 2}
    ends = [index for index, name in enumerate(header) if name in END_HEADS]
    if layout == "auto" and ends:
        layout, column["audacity"] = "audacity", ends[0]
    elif layout == "auto" and "duration" in header:
        layout, column["regions"] = "regions", header.index("duration")
    elif layout == "auto":
        layout = "instants" if header else _guess_format(path, lines, delimiter)
    spans = []
    for line in lines:
        other = parse_seconds(line.cells[column[layout]]) if column[layout] < len(line.cells) else None
        if other is None and (layout == "regions" or len(line.cells) > 2):
            raise ViolinidError(f"{path}, line {line.number} has no readable end or duration. Correct the line.")
        start = line.values[0]
        spans.append(
            (
                start,
                np.nan if other is None or layout == "instants" else other + start * (layout == "regions"),
            )
        )
    rate = 1
    if header[:1] == ["frame"]:
        if audio is None:
            raise ViolinidError(
                f"{path}, line 1: times are in frames, and there is no audio to give the rate. Export seconds."
            )
        for line in lines:
            cells = line.cells[:1] + line.cells[column[layout] :][:1]
            if grouped := [cell for cell in cells for mark in ",." if may_be_thousands(cell, mark)]:
                raise ViolinidError(f"{path}, line {line.number}: write the frame '{grouped[0]}' with digits only.")
        rate = probe(audio).rate
    elif all(line.cells[0].isdigit() for line in lines) and np.median(np.diff([0, *np.array(spans)[:, 0]])) > 500:
        raise ViolinidError(
            f"{path}, line {lines[0].number}: the times look like sample frames. Export seconds, or add the header row."
        )
    return np.array(spans) / rate, [f"line {line.number}" for line in lines]


def _read_svl(path: Path, text: str) -> tuple[np.ndarray, list[str]]:
    try:
        root = ElementTree.fromstring(text.lstrip())
        (model,) = root.findall("data/model[@dataset]")
        (points,) = (each for each in root.findall("data/dataset") if each.get("id") == model.get("dataset"))
        frames = np.array([(float(point.attrib["frame"]), float(point.get("duration", "nan"))) for point in points])
        spans = frames.reshape(-1, 2).cumsum(1) * (1 / float(model.attrib["sampleRate"]))
    except ElementTree.ParseError as error:
        raise ViolinidError(f"{path}, line {error.position[0]} is broken XML. Export the layer again.") from error
    except (ValueError, KeyError, ZeroDivisionError) as error:
        raise ViolinidError(f"{path} does not hold one Sonic Visualiser layer. Export the layer again.") from error
    return spans, [f"point {number + 1}" for number in range(len(spans))]


def read_annotation(
    path: Path, layout: str = "auto", audio: Path | None = None, may_be_empty: bool = False
) -> np.ndarray:
    """(notes, 2) seconds, in the file's order. ``audio`` gives the rate of frame counts and bounds the times."""
    require_choice("notes_format", layout, FORMATS)
    if path.suffix.lower() == ".sv":
        raise ViolinidError(f"{path} is a whole session. In Sonic Visualiser, use File > Export Annotation Layer.")
    text = read_text(path, "an annotation file", MOST_MEGABYTES)
    spans, places = _read_svl(path, text) if text.lstrip().startswith("<") else _read_table(path, text, layout, audio)
    if not (len(spans) or may_be_empty):
        raise ViolinidError(f"{path} holds no times. Export it again, with nothing selected.")
    last = probe(audio).seconds + END_SLACK_SECONDS if audio else MOST_HOURS * 3600
    faults = {
        "the time is negative": ~(spans[:, 0] >= 0),
        "the end is before the start": spans[:, 1] < spans[:, 0],
        "the time is past the end of the audio, so it is not in seconds or belongs to another take": spans[:, 0] > last,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise ViolinidError(f"{path}, {places[rows.argmax()]}: {fault}. Correct it.")
    spans[spans[:, 1] == spans[:, 0], 1] = np.nan  # Audacity's point labels.
    return spans


def read_regions(path: Path, audio: Path | None) -> tuple[tuple[float, float], ...]:
    """The (start, end) seconds in a label file, sorted, with overlapping ones joined."""
    spans = read_annotation(path, "auto", audio, may_be_empty=True)
    if np.isnan(spans).any():
        raise ViolinidError(f"{path} holds a point where a region is needed. Give every label a start and an end.")
    return tuple((start, end) for start, end in joined(spans).tolist())


def audacity_labels(spans: np.ndarray, labels: list[str]) -> str:
    """A label track that Audacity and Sonic Visualiser import."""
    return "".join(f"{start:.6f}\t{end:.6f}\t{label}\n" for (start, end), label in zip(spans, labels, strict=True))
