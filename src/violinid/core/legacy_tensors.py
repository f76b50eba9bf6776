"""State dicts in the layout before torch 1.6, such as the published taggers'. Torch itself reads them only unsafely.

Five pickles (a magic number, a version, the platform, the dict, the storages' keys) are followed by each storage's
length and values.
"""

import pickle
from collections import OrderedDict
from typing import IO, Any

import torch

MAGIC = 0x1950A86A20F9469CFC6C
DTYPES = {"Float": torch.float32, "Double": torch.float64, "Half": torch.float16, "Long": torch.int64}


class _Layout(pickle.Unpickler):
    """Gives each tensor as (storage, offset, shape, strides), and calls nothing that the file names."""

    def find_class(self, module: str, name: str) -> Any:
        known = {("torch", f"{kind}Storage"): dtype for kind, dtype in DTYPES.items()}
        tensor = {("torch._utils", "_rebuild_tensor_v2"): lambda *parts: parts[:4]}
        return (known | tensor | {("collections", "OrderedDict"): OrderedDict})[module, name]

    def persistent_load(self, saved: Any) -> tuple[str, torch.dtype]:
        _, dtype, key, *_ = saved
        return key, dtype


def read_legacy(stream: IO[bytes]) -> dict[str, torch.Tensor]:
    """The tensors by name. Anything but a whole state dict raises, with whatever error it trips."""
    magic, _, platform, layout, keys = (_Layout(stream, encoding="latin1").load() for _ in range(5))
    if magic != MAGIC or not platform["little_endian"]:
        raise pickle.UnpicklingError
    dtypes, storages = dict(storage for storage, *_ in layout.values()), {}
    for key in keys:
        count = int.from_bytes(stream.read(8), "little")
        values = bytearray(stream.read(count * dtypes[key].itemsize))
        storages[key] = torch.frombuffer(values, dtype=dtypes[key], count=count) if count else torch.empty(0)
    return {
        name: storages[key].as_strided(shape, strides, offset)
        for name, ((key, _), offset, shape, strides) in layout.items()
    }
