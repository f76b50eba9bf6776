"""Resumable, checked downloads."""

import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from violinid.core.errors import ViolinidError
from violinid.core.files import require_space
from violinid.core.parallel import progress

STALL_SECONDS = 30
PAUSES_SECONDS = (0, 1, 4)  # Before each further try that follows one which brought nothing.
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def _size(partial: Path) -> int:
    return partial.stat().st_size if partial.exists() else 0


def _continue(url: str, partial: Path) -> None:
    have = _size(partial)
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=STALL_SECONDS)
    except urllib.error.HTTPError as error:
        if have and error.code == http.client.REQUESTED_RANGE_NOT_SATISFIABLE:  # Nothing is left to send.
            return
        raise
    with response:
        have = have if response.status == http.client.PARTIAL_CONTENT else 0
        total = have + int(response.headers.get("Content-Length", 0))
        require_space(partial.parent, total - have, url, "Free some space, and run the command again to carry on.")
        bar = progress(None, url.rpartition("/")[2], total=total, initial=have, unit="B", unit_scale=True)
        with bar, partial.open("ab" if have else "wb") as stream:
            while chunk := response.read1(1 << 16):
                bar.update(stream.write(chunk))
    if _size(partial) < total:
        raise ConnectionError("the connection ended early")


def _may_pass(error: Exception) -> bool:
    """Whether trying again could help. It cannot where there is no network, no such file or no disk."""
    if isinstance(error, urllib.error.HTTPError):
        return error.code in PASSING_STATUSES
    return isinstance(error, TimeoutError | ConnectionError | http.client.HTTPException)


def _transfer(url: str, partial: Path) -> None:
    """Carry on after every stall, for as long as the file grows."""
    pauses, most = list(PAUSES_SECONDS), _size(partial)
    while True:
        try:
            return _continue(url, partial)
        except (OSError, http.client.HTTPException) as error:
            if _size(partial) > most:
                pauses, most = list(PAUSES_SECONDS), _size(partial)
            if not (pauses and _may_pass(error)):
                raise
        time.sleep(pauses.pop(0))


def is_no_web_page(path: Path) -> bool:
    """The least that a download with no published hash must be: not empty, and not a server's page in its place."""
    with path.open("rb") as file:
        start = file.read(256).lstrip().lower()
    return bool(start) and not start.startswith((b"<!doctype html", b"<html"))


def fetch(url: str, path: Path, is_sound: Callable[[Path], bool] = is_no_web_page) -> None:
    """Download to ``path``, unless a sound copy is there. It appears only when it is whole and has been checked."""
    partial = path.with_name(f"{path.name}.partial")
    by_hand = f"get the file in a browser or from its publisher, and put it at {path}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if path.exists() and is_sound(path):
                return
            for _ in range(1 + partial.exists()):  # What an earlier run left may be what is wrong.
                _transfer(url, partial)
                if is_sound(partial):
                    partial.replace(path)
                    return
                partial.unlink()
            fault = "is empty or a web page" if is_sound is is_no_web_page else "did not match its published hash"
            raise ViolinidError(f"{url} {fault}, and was discarded. Try again, or {by_hand}.")
    except (OSError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError) and not _may_pass(error):
            answer = "has no such file" if error.code in (404, 410) else "refuses to give it out"
            raise ViolinidError(
                f"Cannot download {url}: the server {answer} (HTTP {error.code}). Instead, {by_hand}; "
                "then run the command again."
            ) from error
        raise ViolinidError(
            f"Cannot download {url}: {error}. Run the command again to carry on, or {by_hand}."
        ) from error
