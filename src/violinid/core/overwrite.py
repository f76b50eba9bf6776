"""The one rule for outputs: replace only your own earlier output of the same kind, and never an input."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from violinid.core.errors import ViolinidError
from violinid.core.files import can_write_in

Recogniser = Callable[[Path], bool]
PEEK_BYTES = 1 << 16


def signature(command: str) -> str:
    """Words to put near the start or the end of an output, in a tag or a comment, for ``signed`` to find."""
    return f"Written by violinid {command}."


def head(path: Path) -> bytes:
    """The first bytes of a file, which are enough to recognise it by."""
    with path.open("rb") as file:
        return file.read(PEEK_BYTES)


def signed(command: str) -> Recogniser:
    """Recognises the files that carry ``signature(command)``."""

    def is_signed(path: Path) -> bool:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - PEEK_BYTES, 0))
            return any(signature(command).encode() in end for end in (head(path), file.read()))

    return is_signed


def is_recognised(path: Path, is_ours: Recogniser) -> bool:
    """Whether ``path`` is a file, and no link, that ``is_ours`` accepts."""
    try:
        return not path.is_symlink() and is_ours(path)
    except Exception:  # A foreign file may trip a reader in any way, and then it is not ours.
        return False


def check_output(
    path: Path, is_ours: Recogniser, inputs: Iterable[str | os.PathLike[str] | None], force: bool = False
) -> None:
    """Raise ViolinidError unless ``path`` may be written. Call it before the work starts.

    ``is_ours`` says whether an existing file is this command's own output. ``inputs`` are all that the command reads;
    those that name no file are ignored. ``force`` allows any file but an input to be replaced.
    """
    if not can_write_in(path.parent):
        raise ViolinidError(f"Cannot write {path}: {path.parent} is read-only, or no folder. Choose another place.")
    if not os.path.lexists(path):
        return
    if path.exists() and not path.is_file():
        raise ViolinidError(f"{path} is a folder or a device, and a file is to go there. Choose another name.")
    if path.exists() and any(each and Path(each).exists() and path.samefile(each) for each in inputs):
        raise ViolinidError(f"{path} is an input of this command, and is never overwritten. Choose another place.")
    if not (force or is_recognised(path, is_ours)):
        raise ViolinidError(
            f"{path} exists, and is not this command's earlier output. Other files are never overwritten unasked: "
            "choose another place, or add --force."
        )
