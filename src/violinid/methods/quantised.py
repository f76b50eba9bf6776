"""Large arrays in a byte a value, for the model file. Their error is about 1% of a row's usual size."""

from typing import Any

import numpy as np
import torch

LEVELS = 126


def quantised(array: np.ndarray) -> dict[str, Any]:
    """Bytes, and the step between them for each row along the last axis."""
    steps = torch.from_numpy(np.abs(array, dtype=np.float32).max(-1, keepdims=True, initial=1e-30) / LEVELS).bfloat16()
    return {"bytes": np.rint(array / steps.float().numpy()).astype(np.int8), "steps": steps}


def restored(stored: Any) -> Any:
    """The float32 array that gave ``quantised``. Anything else is left as it is."""
    return stored["bytes"] * stored["steps"].float().numpy() if isinstance(stored, dict) else stored
