"""Recordings described by where they lie in a folder tree."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from violinid.audio.decode import SUFFIXES
from violinid.core.errors import ViolinidError, listing
from violinid.core.names import tidy
from violinid.data.manifest import Entry, column_name

DEFAULT_PATTERN = "{performer}/{session}/…"
CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
SIDECARS = ("notes", "regions")


def walk_files(folder: Path) -> Iterator[str]:
    """Every file below ``folder``, without hidden files and system clutter. Links are followed, but not in circles."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = sorted(
            name
            for name in folders
            if name[0] != "."
            and name not in CLUTTER
            and not ((here / name).is_symlink() and here.resolve().is_relative_to((here / name).resolve()))
        )
        yield from (f"{parent}{os.sep}{name}" for name in sorted(names) if name[0] != ".")


def audio_files(folder: Path) -> list[Path]:
    return sorted(path for path in map(Path, walk_files(folder)) if path.suffix.lower() in SUFFIXES)


def _expression(pattern: str) -> re.Pattern[str]:
    def translate(token: str) -> str:
        if token.startswith("{"):
            return f"(?P<{column_name(token[1:-1])}>[^/]+)"
        return {"*": "[^/]*", "**": ".*", "…": ".*", "...": ".*"}.get(token, re.escape(token))

    try:
        return re.compile("".join(map(translate, re.split(r"(\{\w+\}|\*\*?|…|\.\.\.)", pattern))), re.IGNORECASE)
    except re.error as error:
        raise ViolinidError(f"data.pattern={pattern} is not usable. Name each {{column}} once.") from error


def read_folder(folder: Path, pattern: str | None) -> list[Entry]:
    patterns = [pattern] if pattern else [DEFAULT_PATTERN, "{performer}/*"]
    expressions = [_expression(each) for each in patterns]
    entries, strays = [], []
    for path in audio_files(folder):
        relative = path.relative_to(folder).as_posix()
        match = next(filter(None, (expression.fullmatch(relative) for expression in expressions)), None)
        if not match:
            strays.append(relative)
            continue
        sidecars = {name: path.with_suffix(f".{name}.txt") for name in SIDECARS}
        files = {"path": path.resolve()} | {name: file.resolve() for name, file in sidecars.items() if file.exists()}
        entries.append(Entry(str(path), {name: tidy(text) for name, text in match.groupdict().items()}, files))
    if strays:
        raise ViolinidError(
            f"These files in {folder} do not fit the layout {' or '.join(patterns)}. "
            f"Move them, set data.pattern, or write a manifest:{listing(strays)}"
        )
    return entries
