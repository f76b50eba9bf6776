"""Recordings described by where they lie in a folder tree."""

import logging
import os
import re
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from violinid.audio.decode import is_recording
from violinid.core.errors import ViolinidError, listing
from violinid.core.names import tidy
from violinid.core.take import CURVE_SUFFIX, MIDI_SUFFIXES, is_curve
from violinid.data.manifest import Entry, column_name

log = logging.getLogger(__name__)
DEFAULT_PATTERN = "{performer}/{session}/…"
CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
SIDECARS = ("notes", "regions")


def _identity(folder: str | Path) -> tuple[int, int]:
    stat = os.stat(folder)  # noqa: PTH116
    return stat.st_dev, stat.st_ino


def walk_files(folder: Path) -> Iterator[str]:
    """Every file below ``folder``, without hidden files and system clutter.

    Links are followed last, and only to folders not yet seen: each is read once, in its own place if it has one.
    """
    seen, waiting, repeats = set(), deque([str(folder)]), []

    def unreadable(error: OSError) -> None:
        log.info("Passed over %s: %s.", error.filename, error.strerror)

    while waiting:
        for parent, folders, names in os.walk(waiting.popleft(), onerror=unreadable):
            if _identity(parent) in seen:
                repeats.append(parent)
                folders.clear()
                continue
            seen.add(_identity(parent))
            folders[:] = sorted(name for name in folders if name[0] != "." and name not in CLUTTER)
            for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
                leads_back = any(each.resolve().is_relative_to(link.resolve()) for each in (folder, link.parent))
                (repeats if leads_back else waiting).append(str(link))
            yield from (f"{parent}{os.sep}{name}" for name in sorted(names) if name[0] != ".")
    if repeats:
        log.info("Passed over links to folders that are read already:%s", listing(repeats, 5))


def audio_files(folder: Path) -> list[Path]:
    """The recordings below ``folder``, and pitch curves that have none, sorted. A notice says what else is there."""
    found, curves, passed_over = [], [], Counter[str]()
    for path in sorted(map(Path, walk_files(folder))):
        if path.name.endswith(tuple(f".{name}.txt" for name in SIDECARS)):
            continue
        if is_curve(path):
            curves.append(path)
        elif is_recording(path):
            found.append(path)
        else:
            passed_over[path.suffix.lower() or "without a suffix"] += 1
    tracked = {path.with_suffix(CURVE_SUFFIX) for path in found}
    # Among recordings, a MIDI file is a score.
    beside = {path for path in curves if path in tracked or (found and path.suffix.lower() in MIDI_SUFFIXES)}
    passed_over.update(path.suffix.lower() for path in sorted(beside))
    if count := passed_over.total():
        kinds = ", ".join(f"{number} {kind}" for kind, number in passed_over.most_common())
        log.info("Passed over %d file%s with no sound in %s: %s.", count, "s" * (count > 1), folder, kinds)
    return sorted({*found, *curves} - beside)


def _expression(pattern: str) -> re.Pattern[str]:
    def translate(token: str) -> str:
        if token.startswith("{"):
            return f"(?P<{column_name(token[1:-1])}>[^/]+)"
        return {"*": "[^/]*", "**": ".*", "…": ".*", "...": ".*"}.get(token, re.escape(token))

    try:
        return re.compile(
            "".join(map(translate, re.split(r"(\{\w+\}|\*\*?|…|\.\.\.)", pattern))), re.IGNORECASE | re.DOTALL
        )
    except re.error as error:
        raise ViolinidError(f"data.pattern={pattern} is not usable. Name each {{column}} once.") from error


def read_folder(folder: Path, pattern: str | None) -> list[Entry]:
    """An entry for each recording, with the columns that ``pattern`` finds in its path."""
    patterns = [pattern] if pattern else [DEFAULT_PATTERN, "{performer}/*"]
    expressions = [_expression(each) for each in patterns]
    entries, strays = [], []
    for path in audio_files(folder):
        relative = path.relative_to(folder).as_posix()
        match = next(filter(None, (expression.fullmatch(relative) for expression in expressions)), None)
        if not match:
            strays.append(relative)
            continue
        # take.flac.notes.txt comes second and wins: it tells take.flac's labels from take.mp3's.
        sidecars = [
            (name, path.with_name(f"{stem}.{name}.txt")) for stem in (path.stem, path.name) for name in SIDECARS
        ]
        files = {"path": path.resolve()} | {name: file.resolve() for name, file in sidecars if file.exists()}
        entries.append(Entry(str(path), {name: tidy(text) for name, text in match.groupdict().items()}, files))
    if strays:
        raise ViolinidError(
            f"These files in {folder} do not fit the layout {' or '.join(patterns)}. "
            f"Move them, set data.pattern, or write a manifest:{listing(strays)}"
        )
    return entries
