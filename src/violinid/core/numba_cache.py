"""A place for numba's compiled code where the install is read-only. With none, numba fails on import."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

from violinid.core.files import cache_home, can_write_in


def place_numba_cache() -> None:
    """Point numba at our cache folder or, if that is read-only too, at a folder that lasts as long as the process."""
    if can_write_in(Path(os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).with_name("__pycache__"))):
        return
    folder = str(cache_home() / "numba")
    if not can_write_in(Path(folder)):
        folder = tempfile.mkdtemp(prefix="violinid-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = folder
    if "numba" in sys.modules:  # It has read its environment already.
        sys.modules["numba"].config.reload_config()
