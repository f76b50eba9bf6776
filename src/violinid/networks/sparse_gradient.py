"""The gradient of a convolution whose responses matter only at a few peaks.

Frames are (clips, time, bands × channels), so a patch is a few runs of neighbouring values. Each shape of
patch gets a loop of its own, so that the compiler can turn a whole patch into a few vectors.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from violinid.networks.compiled import compiled, loaded


def _vector_code(_: Any, out: Any, source: Any, factor: Any, length: Any) -> Any:
    """``out[:length] += factor * source[:length]`` in vector instructions, which numba keeps for longer loops."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), length.literal_value)
        target, origin = (
            builder.bitcast(context.make_array(kind)(context, builder, array).data, vector.as_pointer())
            for kind, array in zip(signature.args[:2], arguments[:2], strict=True)
        )
        first = ir.Constant(ir.VectorType(ir.IntType(32), vector.count), None)
        factors = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        factors = builder.shuffle_vector(factors, factors, first)
        product = builder.fmul(factors, builder.load(origin, align=4, typ=vector))
        builder.store(builder.fadd(builder.load(target, align=4, typ=vector), product), target, align=4)

    return types.void(out, source, types.float32, length), generate


_add_multiple: Any = intrinsic(prefer_literal=True)(_vector_code)


@cache
def through_peaks(runs: int, length: int, step: int) -> Callable[..., np.ndarray]:
    """``step`` values lie between one band and the next."""
    taps = runs * length
    room = taps + 8 - taps % 8  # Whole vectors. An input of 1 after the taps carries the shift.

    @compiled
    def loop(
        frames: np.ndarray,
        filters: np.ndarray,
        pool: tuple[int, int],
        of_peaks: np.ndarray,
        places: np.ndarray,
        of_frames: np.ndarray,
        start: int,
        stop: int,
    ) -> np.ndarray:
        padded, of_filters = np.zeros((2, len(filters), room), np.float32)
        padded[:, :taps] = filters
        patches, of_patches = np.ones((2, pool[0] * pool[1], room), np.float32)
        live = np.empty(len(filters), np.uint32)
        for clip in range(start, stop):
            for column in range(places.shape[2]):
                for row in range(places.shape[1]):
                    of_patches[:] = 0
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
                        gradient, place = (
                            loaded(of_peaks[clip, row, column, c]),
                            np.uint16(places[clip, row, column, c]),
                        )
                        _add_multiple(of_filters[c], patches[place], gradient, room)
                        _add_multiple(of_patches[place], padded[c], gradient, room)
                    for y in range(pool[0]):
                        for x in range(pool[1]):
                            for run in range(runs):
                                seen = of_frames[clip, column * pool[1] + x + run, (row * pool[0] + y) * step :]
                                for tap in range(length):
                                    seen[tap] += of_patches[y * pool[1] + x, run * length + tap]
        return of_filters[:, : taps + 1]

    return loop
