"""An allocator that keeps its pages. That changes the whole process, so only our commands ask for it."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8


def keep_pages() -> None:
    """Have glibc reuse freed memory, where it would map and fault in each large activation afresh.

    Call it before torch makes its first tensor.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch then asks for huge pages.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)
        mallopt(M_ARENA_MAX, 1)  # Other arenas are capped at 64 MB and unmap what they free.
        # Spawned ranks and loader workers read the same settings from their environment.
        os.environ.setdefault("GLIBC_TUNABLES", f"glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**40}")


def return_free_pages() -> None:
    """Give the system the heap's gaps. Over a long file they would come to a third of the memory in use.

    It changes no setting, so the library may call it.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
