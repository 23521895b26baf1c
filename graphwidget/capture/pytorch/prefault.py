"""Lets a spare core map the memory that the next results will be written to.

A plain pass reuses its memory. A recording keeps every result, so its ops write to pages that the
process has never touched, and in a virtual machine those faults can outlast the pass itself.
"""

import ctypes
import mmap
import os
import platform
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import torch

# Under glibc's largest mmap threshold, 32 MiB, so that a block of this size comes from the heap.
AHEAD_BYTES = 24 << 20
STEP_BYTES = 4 << 20
# Mapping holds a lock that a growing heap waits for.
PIECE_BYTES = 2 << 20
MADV_HUGEPAGE = 14
# Linux 5.14. It maps pages as a write would and changes no byte, so it cannot race with an op.
MADV_POPULATE_WRITE = 23


class Prefaulter:
    """Only a hint: under another allocator or an older kernel, ops meet their own faults."""

    def __init__(self) -> None:
        self._due = STEP_BYTES
        self._pool: ThreadPoolExecutor | None = None
        self._job: Future[None] | None = None
        self._closed = False

    def note_kept(self, size: int, remaining: int) -> None:
        """Call for each result that is kept on the CPU, with what is left of the budget."""
        self._due -= size
        if self._due > 0 or (self._job is not None and not self._job.done()):
            return
        self._due = STEP_BYTES
        if remaining < AHEAD_BYTES or not _has_spare_core() or (libc := _glibc()) is None:
            return
        if pages := _unmapped_ahead(libc):
            self._pool = self._pool or ThreadPoolExecutor(1, "graphwidget-prefault")
            with suppress(RuntimeError):  # No more threads can be started.
                self._job = self._pool.submit(self._map, libc, pages)

    def close(self) -> None:
        self._closed = True
        if self._pool is not None:
            self._pool.shutdown()

    def _map(self, libc: ctypes.CDLL, pages: range) -> None:
        # As NumPy does for its large arrays: one fault then maps 2 MiB.
        libc.madvise(pages.start, pages.stop - pages.start, MADV_HUGEPAGE)
        for start in range(pages.start, pages.stop, PIECE_BYTES):
            size = min(PIECE_BYTES, pages.stop - start)
            if self._closed or libc.madvise(start, size, MADV_POPULATE_WRITE):
                return


def _has_spare_core() -> bool:
    return sys.platform == "linux" and bool(len(os.sched_getaffinity(0)) > torch.get_num_threads())


def _unmapped_ahead(libc: ctypes.CDLL) -> range | None:
    """A block that is freed at once shows where the heap will put the next large ones."""
    block = libc.malloc(AHEAD_BYTES)
    libc.free(block)
    # Past the heap's end, the address could soon belong to a mapped file.
    if not block or block + AHEAD_BYTES > libc.sbrk(0):
        return None
    start = block - block % mmap.PAGESIZE
    resident = ctypes.create_string_buffer(AHEAD_BYTES // mmap.PAGESIZE)
    if libc.mincore(start, AHEAD_BYTES, resident) or (first := resident.raw.find(0)) < 0:
        return None
    return range(start + first * mmap.PAGESIZE, start + AHEAD_BYTES)


@cache
def _glibc() -> ctypes.CDLL | None:
    if platform.libc_ver()[0] != "glibc":
        return None
    libc = ctypes.CDLL(None)
    address, size = ctypes.c_void_p, ctypes.c_size_t
    libc.malloc.argtypes, libc.malloc.restype = [size], address
    libc.free.argtypes, libc.free.restype = [address], None
    libc.sbrk.argtypes, libc.sbrk.restype = [ctypes.c_ssize_t], address
    libc.mincore.argtypes = [address, size, address]
    libc.madvise.argtypes = [address, size, ctypes.c_int]
    return libc
