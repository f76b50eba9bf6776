"""Running the user's own Python, only ever at their request."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from violinid.core.errors import ViolinidError


def import_files(files: Iterable[str | PathLike[str]]) -> None:
    """Import each file under its own name, so that spawned ranks and loader workers find its classes too."""
    for file in map(Path, files):
        if not (file.is_file() and file.suffix == ".py" and "." not in file.stem):
            raise ViolinidError(f"{file} is no Python file. Give a file such as my_networks.py.")
        if (folder := str(file.absolute().parent)) not in sys.path:
            sys.path.append(folder)  # Last, so that its neighbours hide no library.
        importlib.invalidate_caches()
        found = importlib.import_module(file.stem).__file__
        if not (found and file.samefile(found)):
            raise ViolinidError(f"{file} has the name of another module, {file.stem}. Rename it.")


def instantiate(setting: str, spec: Mapping[str, Any], *arguments: Any) -> Any:
    """Call the class that ``spec["_target_"]`` names, with the other entries. ``setting`` names it in errors."""
    keywords = {
        key: instantiate(f"{setting}.{key}", value) if isinstance(value, Mapping) and "_target_" in value else value
        for key, value in spec.items()
    }
    if not (target := keywords.pop("_target_", None)):
        raise ViolinidError(f"{setting} needs a _target_: the import path of a class.")
    try:
        return resolve_name(target)(*arguments, **keywords)
    except Exception as error:  # Libraries refuse arguments with exceptions of their own.
        raise ViolinidError(f"{setting}: {target} cannot be built. {error}") from error
