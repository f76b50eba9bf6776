"""Reading and writing users' files so that nothing is lost."""

import csv
import hashlib
import io
import itertools
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import platformdirs

from violinid.core.errors import ViolinidError
from violinid.core.names import printable


def cache_home() -> Path:
    """$VIOLINID_CACHE, else the system's place for caches."""
    return Path(os.environ.get("VIOLINID_CACHE") or platformdirs.user_cache_dir("violinid"))


def data_home() -> Path:
    """$VIOLINID_DATA, else data/."""
    return Path(os.environ.get("VIOLINID_DATA") or "data")


def can_write_in(folder: Path) -> bool:
    """Whether files can be made in ``folder``, which need not exist yet."""
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(place))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


@contextmanager
def utf8_alias(folder: Path) -> Iterator[Path]:
    """A way to ``folder`` for libraries that take only UTF-8 paths: itself, or else a temporary link."""
    if printable(str(folder.absolute())) == str(folder.absolute()):
        yield folder
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as place:
        Path(place, "folder").symlink_to(folder.absolute(), target_is_directory=True)
        yield Path(place, "folder")


def size_text(count: float) -> str:
    """A number of bytes in the unit that suits it, such as ``1.25 GB`` or ``40 kB``."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def require_space(folder: Path, needed: float, what: str, remedy: str) -> None:
    """Raise ViolinidError unless the disk of ``folder`` has ``needed`` bytes free."""
    if needed > (free := shutil.disk_usage(folder).free):
        raise ViolinidError(
            f"{what} needs {size_text(needed)}, and {folder} has {size_text(free)} free: "
            f"{size_text(needed - free)} too little. {remedy}"
        )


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
    """Write a file whole or not at all."""
    with replacing(path) as stream:
        stream.write(content)


def write_new(path: Path, content: bytes, numbered: Callable[[int], str]) -> Path:
    """Write without replacing anything: to ``path``, or else to the first free ``numbered(n)`` beside it.

    A file that has this content already is reused. Returns where the content is.
    """
    for number in itertools.count(2):
        if not os.path.lexists(path):
            write_bytes(path, content)
        if path.is_file() and path.read_bytes() == content:
            break
        path = path.with_name(numbered(number))
    return path


def write_text(path: Path, text: str) -> None:
    """Write UTF-8. Bytes of a file's name that are no text are escaped, so that two names stay two."""
    write_bytes(path, text.encode(errors="backslashreplace"))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table for spreadsheets: with a BOM, and with no text that they would run as a formula."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    text = io.StringIO()
    csv.writer(text).writerows([inert(cell) for cell in row] for row in [header, *rows])
    return "\ufeff" + text.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write ``csv_text``."""
    write_text(path, csv_text(header, rows))


def require_size(path: Path, kind: str, most_megabytes: int) -> None:
    """Refuse a file that is too large to be ``kind``, unread."""
    if path.stat().st_size > most_megabytes * 10**6:
        raise ViolinidError(f"{path} is over the limit of {most_megabytes} MB for {kind}. Split it up.")


def read_text(path: Path, kind: str, most_megabytes: int) -> str:
    """The text of a UTF-8 file. ``kind`` names it in errors."""
    try:
        require_size(path, kind, most_megabytes)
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
    """The hash of a file's content, in hexadecimal."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
