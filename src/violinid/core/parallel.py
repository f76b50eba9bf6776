"""Work spread over the cores, with a progress bar."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

WORKER = "violinid-worker"


def cores() -> int:
    """How many CPU cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def progress(items: Iterable[Any] | None, title: str, **options: Any) -> tqdm:
    """A bar on stderr, shown only on a terminal and only for work that lasts."""
    return tqdm(items, desc=title, delay=1, leave=False, **{"disable": None} | options)


def threaded[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """``map`` on every core, in order, reading only a little ahead so that memory stays flat.

    Decoders, NumPy and torch release the GIL. Each worker keeps to one core, or they would fight.
    """
    import torch

    if threading.current_thread().name.startswith(WORKER):
        yield from map(work, items)
        return
    torch_threads = torch.get_num_threads()
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(cores(), WORKER, initializer=torch.set_num_threads, initargs=(1,))
    try:
        with threadpool_limits(1, user_api="blas"):
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 1.5 * cores():
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(torch_threads)
