"""Our own loops on torch's threads.

Those threads spin for some milliseconds after each operation, so a second pool would fight them for the cores.
"""

import ctypes
from collections.abc import Callable
from concurrent.futures import Future
from itertools import pairwise

import torch

from violinid.core.parallel import threaded

# OpenMP's entry point for a parallel region, from whichever runtime torch is linked to. Windows has none.
_parallel_region = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def even_spans(start: int, stop: int, parts: int) -> list[tuple[int, int]]:
    """``parts`` consecutive (start, stop) pairs of nearly equal length."""
    return list(pairwise(start + (stop - start) * part // parts for part in range(parts + 1)))


def spread[Result](work: Callable[[int, int], Result], count: int) -> list[Result]:
    """``work(start, stop)`` on an equal part of ``range(count)`` for each thread. It must release the GIL.

    Torch keeps to one core inside, but does not carry ``no_grad`` or autocast there.
    """
    spans = even_spans(0, count, max(min(torch.get_num_threads(), count), 1))
    if len(spans) == 1:
        return [work(0, count)]
    if _parallel_region is None:
        return list(threaded(lambda span: work(*span), spans))
    results: list[Future[Result]] = [Future() for _ in spans]
    waiting = zip(spans, results, strict=True)

    def take_spans(_: object) -> None:
        for span, result in waiting:
            try:
                result.set_result(work(*span))
            except BaseException as error:  # Nothing can be raised through C.
                result.set_exception(error)

    _parallel_region(_Callback(take_spans), None, torch.get_num_threads(), 0)
    return [result.result(timeout=0) for result in results]
