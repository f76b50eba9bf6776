"""Work on every core in forked processes, for loops that threads would spend waiting for the interpreter."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence

from threadpoolctl import threadpool_limits

from violinid.core.parallel import cores, progress


def left_after_forks[Item](work: Callable[[Item], bool], items: Sequence[Item], title: str) -> list[Item]:
    """The items for which ``work`` did not succeed. Only Linux forks safely; elsewhere all are left.

    Only what ``work`` writes to disk outlasts it, and it must use neither a GPU nor torch's threads.
    """
    if sys.platform != "linux" or multiprocessing.current_process().daemon or min(cores(), len(items)) < 2:
        return list(items)
    context, parent = multiprocessing.get_context("fork"), os.getpid()
    done, taken = context.RawArray("b", len(items)), context.Value("q", 0)

    def turns() -> Iterator[int]:
        while parent in (os.getpid(), os.getppid()):  # A helper stops if its parent was killed.
            with taken.get_lock():
                number, taken.value = taken.value, taken.value + 1
            if number >= len(items):
                return
            done[number] = work(items[number])
            yield number

    def help_out() -> None:
        try:
            list(turns())
        finally:
            os._exit(0)  # The caller meets any error again, and reports it.

    helpers = [context.Process(target=help_out, daemon=True) for _ in range(min(cores(), len(items)) - 1)]
    try:
        with threadpool_limits(1, user_api="blas"):
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of threads, which are idle.
                for helper in helpers:
                    helper.start()
            with progress(None, title, total=len(items)) as bar:
                for number in turns():
                    bar.update(number + 1 - bar.n)
        for helper in helpers:
            helper.join()
    finally:
        for helper in helpers:
            if helper.is_alive():
                helper.kill()
    return [item for item, finished in zip(items, done, strict=True) if not finished]
