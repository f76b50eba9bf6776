"""Reading and writing users' files so that nothing is lost."""

import csv
import hashlib
import io
import itertools
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from violinid.core.errors import ViolinidError


def cache_home() -> Path:
    return Path(os.environ.get("VIOLINID_CACHE") or platformdirs.user_cache_dir("violinid"))


def data_home() -> Path:
    return Path(os.environ.get("VIOLINID_DATA") or "data")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of ``path`` only once it is whole and on disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ViolinidError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another place."
        ) from error


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as stream:
        stream.write(content)


def write_new(path: Path, content: bytes, numbered: Callable[[int], str]) -> Path:
    """Write without replacing anything: to ``path``, or else to the first free ``numbered(n)`` beside it.

    A file that has this content already is reused. Returns where the content is.
    """
    for number in itertools.count(2):
        if not path.exists():
            write_bytes(path, content)
        if path.read_bytes() == content:
            break
        path = path.with_name(numbered(number))
    return path


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table for spreadsheets: with a BOM, and with no text that they would run as a formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = io.StringIO()
    csv.writer(text).writerows([inert(cell) for cell in row] for row in [header, *rows])
    write_text(path, "\ufeff" + text.getvalue())


def read_text(path: Path, kind: str, most_megabytes: int) -> str:
    """The text of a UTF-8 file. ``kind`` names it in errors."""
    try:
        if path.stat().st_size > most_megabytes * 10**6:
            raise ViolinidError(f"{path} is over the limit of {most_megabytes} MB for {kind}. Split it up.")
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except UnicodeError as error:
        raise ViolinidError(
            f"{path} is not UTF-8 text, which {kind} must be. Save it as UTF-8 (in Excel: 'CSV UTF-8')."
        ) from error
    except OSError as error:
        raise ViolinidError(f"Cannot read {path} as {kind}: {error.strerror}. Check the path.") from error
    return text


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
