"""`violinid cache`."""

import shutil
from argparse import Namespace
from pathlib import Path

from violinid.cli.terminal import print_table
from violinid.core.files import cache_home, size_text

HEX = "[0-9a-f]"
# Only what has our own names counts: VIOLINID_CACHE may be a folder that holds other things.
FEATURES = (f"features/{HEX * 2}/{HEX * 30}", f"features/drafts/{HEX * 32}")
KEPT = {"published weights": ("weights",), "synthetic sets": ("demo-[0-9]", "demo_tags-[0-9]")}


def _folders(patterns: tuple[str, ...]) -> list[Path]:
    return [folder for pattern in patterns for folder in cache_home().glob(pattern)]


def _size(patterns: tuple[str, ...]) -> str:
    files = (path for folder in _folders(patterns) for path in folder.rglob("*") if path.is_file())
    return size_text(sum(path.stat().st_size for path in files))


def cache(options: Namespace) -> int:
    """Print where the cache is and how large. With --clear, first delete the features, which any run builds anew."""
    if options.clear:
        freed = _size(FEATURES)
        for folder in _folders(FEATURES):
            shutil.rmtree(folder)
        print(f"Cleared {freed} of features.")
    print(cache_home())
    print_table([[title, _size(patterns)] for title, patterns in ({"features": FEATURES} | KEPT).items()])
    return 0
