"""The gradient of a convolution whose responses matter only at a few peaks."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from violinid.accelerate.compiled import compiled, loaded

LANES = 8


def _vector_code(_: Any, out: Any, source: Any, factor: Any, start: Any) -> Any:
    """``out += factor * source`` on one vector from ``start``. By itself, numba vectorises only long loops."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        arrays = (context.make_array(out)(context, builder, array) for array in arguments[:2])
        target, origin = (
            builder.bitcast(builder.gep(each.data, [arguments[3]]), vector.as_pointer()) for each in arrays
        )
        factors = vector(None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(origin, align=4, typ=vector))
        builder.store(builder.fadd(builder.load(target, align=4, typ=vector), product), target, align=4)

    return types.void(types.float32[::1], types.float32[::1], types.float32, types.intp), generate


_add_multiple: Any = intrinsic(_vector_code)


def whole_vectors(taps: int) -> int:
    """Room for the taps and at least one more input, which is 1 and carries the shift."""
    return taps + LANES - taps % LANES


@compiled
def through_peaks(
    runs: int,
    length: int,
    step: int,
    frames: np.ndarray,
    filters: np.ndarray,
    pool: tuple[int, int],
    grad_peaks: np.ndarray,
    places: np.ndarray,
    grad_frames: np.ndarray,
    start: int,
    stop: int,
) -> np.ndarray:
    """Add to the frames' gradient, and return that of the filters, which are padded to whole vectors.

    Frames are (clips, time, bands × channels), with ``step`` values to a band. A patch is ``runs`` of ``length``.
    """
    room = filters.shape[1]
    grad_filters = np.zeros_like(filters)
    patches = np.ones((pool[0] * pool[1], room), np.float32)
    grad_patches, live = np.empty_like(patches), np.empty(len(filters), np.uint32)
    for clip in range(start, stop):
        for column in range(places.shape[2]):
            for row in range(places.shape[1]):
                grad_patches[:] = 0
                for y in range(pool[0]):
                    for x in range(pool[1]):
                        for run in range(runs):
                            seen = frames[clip, column * pool[1] + x + run, (row * pool[0] + y) * step :]
                            for tap in range(length):
                                patches[y * pool[1] + x, run * length + tap] = seen[tap]
                count = 0
                for c in range(len(filters)):  # Listed first, as a branch would be mispredicted.
                    live[np.uint64(count)] = c
                    count += places[clip, row, column, c] >= 0
                for index in range(count):
                    c = live[index]
                    gradient = loaded(grad_peaks[clip, row, column, c])
                    place = np.uint16(places[clip, row, column, c])
                    for at in range(0, room, LANES):
                        _add_multiple(grad_filters[c], patches[place], gradient, at)
                        _add_multiple(grad_patches[place], filters[c], gradient, at)
                for y in range(pool[0]):
                    for x in range(pool[1]):
                        for run in range(runs):
                            seen = grad_frames[clip, column * pool[1] + x + run, (row * pool[0] + y) * step :]
                            for tap in range(length):
                                seen[tap] += grad_patches[y * pool[1] + x, run * length + tap]
    return grad_filters
