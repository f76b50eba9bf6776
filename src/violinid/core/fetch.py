"""Resumable, checked downloads."""

import http.client
import shutil
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from violinid.core.errors import ViolinidError
from violinid.core.parallel import progress


def _continue(url: str, partial: Path) -> None:
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        response = urllib.request.urlopen(request, timeout=30)
    except urllib.error.HTTPError as error:
        if error.code == http.client.REQUESTED_RANGE_NOT_SATISFIABLE:  # Nothing is left to send.
            return
        raise
    with response:
        have = have if response.status == http.client.PARTIAL_CONTENT else 0
        total = have + int(response.headers.get("Content-Length", 0))
        if total - have > shutil.disk_usage(partial.parent).free:
            raise OSError(f"{partial.parent} has too little free space")
        bar = progress(None, url.rpartition("/")[2], total=total, initial=have, unit="B", unit_scale=True)
        with bar, partial.open("ab" if have else "wb") as stream:
            while chunk := response.read(1 << 16):
                bar.update(stream.write(chunk))
    if partial.stat().st_size < total:
        raise OSError("the connection ended early")


def fetch(url: str, path: Path, is_sound: Callable[[Path], bool] | None = None) -> None:
    """Download to ``path`` unless it exists. It appears only when whole and, if ``is_sound`` is given, checked."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if path.exists():
                return
            _continue(url, partial)
            if is_sound and not is_sound(partial):
                partial.unlink()
                raise ViolinidError(f"{url} did not match its published hash and was discarded. Try again.")
            partial.replace(path)
    except (OSError, http.client.HTTPException) as error:
        raise ViolinidError(f"Cannot download {url}: {error}. Run the command again to carry on.") from error
