"""Python 2 pickles of lists, dicts and NumPy arrays, read without running anything else that they name."""

import importlib
import pickle
from pathlib import Path
from typing import Any

from violinid.core.errors import ViolinidError

_ARRAYS = [
    ("numpy.core.multiarray", "_reconstruct"),
    ("numpy.core.multiarray", "scalar"),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
]
ALLOWED = {(module.replace(".core", "._core"), name) for module, name in _ARRAYS} | {("_codecs", "encode")}


class _Restricted(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) not in ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return getattr(importlib.import_module(module), name)


def read_pickle(path: Path) -> Any:
    """Raises ViolinidError if the file is damaged, or asks for anything but an array."""
    try:
        with path.open("rb") as stream:
            return _Restricted(stream, encoding="latin1").load()
    except Exception as error:  # The unpickler raises whatever the damage happens to trip.
        raise ViolinidError(f"{path} is not a pickle of plain data: {error}. Get the file again.") from error
