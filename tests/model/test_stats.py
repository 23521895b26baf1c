import math
import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from graphwidget import Graph
from graphwidget.tensors import Stats, summarize
from graphwidget.tensors.stats import CHUNK_ELEMENTS


def assert_equals_numpy(array, stats=None):
    stats = stats or summarize(array)
    finite = array[np.isfinite(array)]
    wide = np.abs(finite.astype(complex)) if array.dtype.kind == "c" else finite.astype(float)
    counts = np.isnan(array).sum(), (np.isinf(array) & ~np.isnan(array)).sum(), (array == 0).sum()
    assert (stats.nan, stats.inf, stats.zeros) == counts
    if not finite.size:
        assert (stats.min, stats.max, stats.mean, stats.std, stats.norm) == (None,) * 5
        return
    exact = wide if array.dtype.kind == "c" else finite
    assert (stats.min, stats.max) == (exact.min().item(), exact.max().item())
    expected = wide.mean(), wide.std(), np.linalg.norm(wide)
    rounding = 1e-14 * np.abs(wide).max()
    assert (stats.mean, stats.std, stats.norm) == pytest.approx(expected, rel=1e-12, abs=rounding)


@given(
    hnp.arrays(
        hnp.boolean_dtypes()
        | hnp.integer_dtypes()
        | hnp.unsigned_integer_dtypes()
        | hnp.floating_dtypes(sizes=(16, 32))
        | hnp.complex_number_dtypes(sizes=64),
        hnp.array_shapes(min_dims=0, min_side=0),
    )
)
def test_statistics_equal_numpys(array):
    assert_equals_numpy(array)
    assert_equals_numpy(array.T)


@given(hnp.arrays(np.float64, hnp.array_shapes(max_dims=1), elements=st.floats(-1e307, 1e307)))
def test_float64_extremes_equal_exact_arithmetic(array):
    stats, numbers = summarize(array), array.tolist()
    peak = max(map(abs, numbers))
    scale = math.ldexp(1, math.frexp(peak)[1] - 1)
    spread = statistics.pstdev(number / scale for number in numbers) * scale
    expected = statistics.mean(numbers), spread, math.hypot(*numbers)
    assert (stats.mean, stats.std, stats.norm) == pytest.approx(
        expected, rel=1e-12, abs=max(1e-14 * peak, 1e-322)
    )


def test_a_causal_mask_and_a_small_spread_around_a_large_mean():
    assert_equals_numpy(np.triu(np.full((600, 600), np.finfo(np.float32).min), 1))
    assert_equals_numpy(np.random.default_rng(0).normal(100, 0.01, 400_000).astype(np.float32))


def test_chunks_that_differ_merge():
    parts = np.repeat([np.nan, 1.0, -np.inf, 1e6], CHUNK_ELEMENTS)
    assert_equals_numpy(np.append(parts, [0.0, 3.0]))


def test_a_value_offers_the_statistics_of_its_data_and_gradient():
    x = Graph().input("x", [3.0, 3.0, np.nan], grad=[0.0, 0.0, np.inf])
    assert x.stats == Stats(3.0, 3.0, 3.0, 0.0, pytest.approx(math.sqrt(18)), 1, 0, 0)
    assert x.grad_stats == Stats(0.0, 0.0, 0.0, 0.0, 0.0, 0, 1, 2)
    assert Graph().input("words", ["a"]).stats is None
