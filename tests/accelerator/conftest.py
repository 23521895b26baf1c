import gc

import pytest

from tests.libraries import need

need("torch")


@pytest.fixture(autouse=True)
def gpu():
    """The state of the pretend device, with its counters at zero."""
    from tests.accelerator.pretend_gpu import state

    gc.collect()
    state.reset()
    yield state
    state.reset()


@pytest.fixture
def usage(gpu):
    """Runs a function. Gives its result, its peak and what stays in MiB, and its waits."""

    def measure(function):
        gc.collect()
        before, gpu.peak, gpu.waits = gpu.used, gpu.used, 0
        result = function()
        return result, (gpu.peak - before) / 2**20, (gpu.used - before) / 2**20, gpu.waits

    return measure
