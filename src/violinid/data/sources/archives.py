"""Unpacking a downloaded archive into a folder that may hold the user's files."""

import filecmp
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from gzip import BadGzipFile
from pathlib import Path, PureWindowsPath
from typing import IO

from violinid.core.errors import ViolinidError
from violinid.core.overwrite import check_output
from violinid.core.parallel import progress


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The plain files. Links and devices, which could lead anywhere, are left out."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            yield from ((each.filename, zipped.open(each)) for each in zipped.infolist() if not each.is_dir())
    else:
        with tarfile.open(archive) as tar:
            yield from ((each.name, file) for each in tar if each.isfile() and (file := tar.extractfile(each)))


def _extract(archive: Path, folder: Path) -> list[str]:
    names = []
    for name, source in progress(_members(archive), "Unpacking"):
        as_path = PureWindowsPath(name)  # It knows both kinds of slash, and drives.
        if as_path.anchor or ".." in as_path.parts:
            raise tarfile.TarError(f"{name} lies outside its folder")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with source, (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)
        names.append(name)
    return list(dict.fromkeys(names))


def unpack(archive: Path, folder: Path, force: bool = False) -> None:
    """Put the archive's files below ``folder``, each whole. A damaged archive is deleted.

    Raises ViolinidError, with nothing changed, if a file that differs is in the way and ``force`` is not given.
    """
    draft = archive.with_name(f".{archive.name}.unpacking")
    try:
        names = _extract(archive, draft)
        for name in names:
            check_output(folder / name, partial(filecmp.cmp, draft / name, shallow=False), [], force)
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft / name, folder / name)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, BadGzipFile) as error:
        archive.unlink()
        raise ViolinidError(f"{archive.name} is damaged or unsafe ({error}), and was discarded. Try again.") from error
    except OSError as error:
        raise ViolinidError(
            f"Cannot unpack {archive}: {error.strerror}. Free some space and run the command again."
        ) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
