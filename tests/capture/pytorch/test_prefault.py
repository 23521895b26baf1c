"""Mapping memory ahead changes no number, and its thread ends with the recording."""

import ctypes
import mmap
import os
import platform
import threading

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import torch

resource = pytest.importorskip("resource")
prefault = pytest.importorskip("graphwidget.capture.pytorch.prefault")
pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

MIB = 1 << 20


def helpers():
    return [thread for thread in threading.enumerate() if "prefault" in thread.name]


def spare_cores(monkeypatch, count):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(torch.get_num_threads() + count))


@pytest.fixture
def region(monkeypatch):
    """Untouched memory, in place of the heap's, whose state depends on the earlier tests."""
    with mmap.mmap(-1, 8 * MIB, flags=mmap.MAP_PRIVATE) as memory:
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        memory[:5] = b"older"
        if prefault._glibc().madvise(start, mmap.PAGESIZE, prefault.MADV_POPULATE_WRITE):
            pytest.skip("needs Linux 5.14")
        monkeypatch.setattr(prefault, "_unmapped_ahead", lambda _: range(start, start + 8 * MIB))
        yield memory


def test_mapped_pages_keep_their_bytes_and_no_longer_fault(monkeypatch, region):
    spare_cores(monkeypatch, 1)
    prefaulter = prefault.Prefaulter()
    prefaulter.note_kept(8 * MIB, 1 << 30)
    prefaulter._job.result()
    prefaulter.close()
    assert region[:] == b"older".ljust(8 * MIB, b"\0")
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for offset in range(0, 8 * MIB, mmap.PAGESIZE):
        region[offset] = 1
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 64


@pytest.mark.parametrize(
    ("spare", "max_bytes", "helped"),
    [(1, 1 << 30, True), (0, 1 << 30, False), (1, 16 * MIB, False)],
)
def test_the_thread_needs_a_core_and_a_budget_and_ends_with_a_failure(
    monkeypatch, region, spare, max_bytes, helped
):
    spare_cores(monkeypatch, spare)
    seen = []

    def run(x):
        for _ in range(12):
            x = x + 1
        seen.extend(helpers())
        raise KeyError

    with pytest.raises(KeyError):
        gw.trace(run, torch.zeros(MIB // 4), max_bytes=max_bytes)
    assert (bool(seen), helpers()) == (helped, [])


def test_results_on_the_real_heap_are_exact(monkeypatch):
    spare_cores(monkeypatch, 1)
    start = np.arange(MIB // 4, dtype=np.float32)

    def run(x):
        for _ in range(200):
            x = x + 1
        return x

    graph = gw.trace(run, torch.from_numpy(start))
    sums = graph.find(op="add")
    assert len(sums) == 200
    for count, node in enumerate(sums, 1):
        assert np.array_equal(node.output.data, start + count)
    assert not helpers()
