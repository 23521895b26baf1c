"""Odd tensors, and statistics against NumPy's in float64."""

import dataclasses
import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import graphwidget as gw
from tests.capture.pytorch.helpers import randn, torch
from tests.model.test_stats import assert_equals_numpy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ODD = {
    "bfloat16": lambda: randn(3, 5).bfloat16(),
    "float16": lambda: randn(3, 5).half(),
    "float8_e4m3fn": lambda: randn(3, 5).to(torch.float8_e4m3fn),
    "bool": lambda: randn(3, 5) > 0,
    "complex64": lambda: torch.complex(randn(4), randn(4, seed=2)).conj(),
    "int8": lambda: torch.tensor([-128, 0, 127], dtype=torch.int8),
    "int64": lambda: torch.tensor([2**53 + 1, -3]),
    "uint16": lambda: torch.tensor([65535, 0], dtype=torch.uint16),
    "float32 empty": lambda: torch.empty(0, 3),
    "float32 scalar": lambda: torch.tensor(-0.0),
    "float32 expanded": lambda: randn(1, 700).expand(300, 700),
    "float32 strided": lambda: randn(2, 600, 500)[:, 1:, ::2].transpose(0, 2),
    "float32 mask": lambda: torch.full((400, 400), torch.finfo(torch.float32).min).triu(1),
    "float32 offset": lambda: 100 + 0.01 * randn(200_000),
    "float32 constant": lambda: torch.full((70_000,), 0.1),
    "float32 odd numbers": lambda: torch.tensor([math.nan, math.inf, -math.inf, -0.0, 2]),
    "float32 all nan": lambda: torch.full((2,), math.nan),
    "float64": lambda: randn(50).double() * 1e-30,
    "float32 coo": lambda: randn(6, 7).relu().to_sparse(),
    "float32 csr": lambda: randn(6, 7).relu().to_sparse_csr(),
}


def as_numpy(tensor):
    dense = tensor.to_dense().resolve_conj()
    return (
        dense.float() if dense.dtype in (torch.bfloat16, torch.float8_e4m3fn) else dense
    ).numpy()


def numpy_stats(array):
    finite = array[np.isfinite(array)]
    finite = np.abs(finite.astype(complex)) if array.dtype.kind == "c" else finite.astype(float)
    measures = (np.min, np.max, np.mean, np.std, np.linalg.norm)
    counts = [np.isnan(array).sum(), np.isinf(array).sum(), (array == 0).sum()]
    expected = [measure(finite) if finite.size else None for measure in measures] + counts
    return [e if e is None else pytest.approx(e, rel=1e-11, abs=1e-45) for e in expected]


@pytest.mark.parametrize("max_bytes", [0, 1 << 30])
@pytest.mark.parametrize("kind", ODD)
def test_odd_tensors_show_correctly(kind, max_bytes):
    tensor = ODD[kind]()
    expected = as_numpy(tensor)
    graph = gw.trace(lambda x: x.clone(), tensor, max_bytes=max_bytes)
    for value in (graph.inputs[0], graph.outputs[0], gw.Graph().input("x", tensor)):
        assert (value.dtype, value.shape, value.device) == (kind.split()[0], expected.shape, "cpu")
        assert list(dataclasses.astuple(value.stats)) == numpy_stats(expected)
        preview = value.tensor.preview
        np.testing.assert_array_equal(preview, expected[tuple(map(slice, preview.shape))])
        if max_bytes:
            assert value.data.tobytes() == expected.tobytes()


def device_stats(tensor, chunk):
    from graphwidget.tensors.torch import device_stats as device

    with mock.patch.object(device, "DEVICE_CHUNK", chunk):
        return device.stats_from(*device.reduce_on_device(tensor))


def assert_equal_in_float32(stats, array):
    """Range and counts are exact. A mean is as precise as the elements' spread allows."""
    low, high, mean, std, norm, *counts = (getattr(e, "expected", e) for e in numpy_stats(array))
    if low is None:
        assert dataclasses.astuple(stats) == (None,) * 5 + tuple(counts)
        return
    assert [stats.nan, stats.inf, stats.zeros] == counts
    assert [stats.min, stats.max] == pytest.approx([low, high], rel=1e-7 * np.iscomplexobj(array))
    assert stats.mean == pytest.approx(mean, rel=1e-6, abs=1e-6 * std + 1e-45)
    assert [stats.std, stats.norm] == pytest.approx([std, norm], rel=1e-5, abs=1e-7 * abs(mean))


@pytest.mark.parametrize(
    "kind", [k for k in ODD if k.split()[-1] not in ("empty", "coo", "csr", "uint16", "int64")]
)
def test_the_reductions_for_accelerators(kind):
    tensor = ODD[kind]()
    assert_equal_in_float32(device_stats(tensor, 50_000), as_numpy(tensor))


def test_the_reductions_for_accelerators_keep_large_integers_apart():
    stats = device_stats(torch.tensor([2**62 + 1, 2**62 + 5]), 7)
    assert (stats.min, stats.max, stats.std) == (2**62 + 1, 2**62 + 5, 2)
    assert device_stats(torch.tensor([-(2**63), 2**63 - 1]), 7).std == pytest.approx(2.0**63)


@given(
    hnp.arrays(
        st.sampled_from([np.float16, np.float32, np.int32, np.bool_]),
        hnp.array_shapes(max_side=6),
    ),
    st.sampled_from([1, -1, 2]),
)
def test_statistics_equal_numpys_in_chunks_on_either_path(array, layout):
    from graphwidget.tensors.torch import stats as torch_stats

    array = array.T if layout == -1 else array[..., ::layout]
    tensor = torch.from_numpy(array)
    with mock.patch.object(torch_stats, "CPU_CHUNK", 7):
        assert_equals_numpy(array, torch_stats.host_summary(tensor))
    assert_equal_in_float32(device_stats(tensor, 7), array)


@pytest.mark.parametrize("convert", [torch.clone, torch.Tensor.to_sparse])
@pytest.mark.parametrize(
    "index", [(1,), (-1, 2), (slice(None, None, -2), slice(1, 4)), (slice(0, 0),)]
)
def test_windows(convert, index):
    dense = randn(5, 6).relu()
    window = gw.Graph().input("x", convert(dense)).tensor.read(index)
    np.testing.assert_array_equal(window, dense.numpy()[index], strict=True)


def test_quantized_tensors_show_their_real_numbers():
    graph = gw.trace(
        lambda x: torch.quantize_per_tensor(x, 0.5, 0, torch.qint8), torch.tensor([1.1])
    )
    assert (graph.outputs[0].dtype, graph.outputs[0].data.tolist()) == ("qint8", [1.0])


@pytest.mark.parametrize("layout", [torch.strided, torch.jagged])
def test_nested_tensors_are_padded(layout):
    nested = torch.nested.nested_tensor([torch.ones(1), torch.ones(2)], layout=layout)
    assert gw.trace(lambda x: x * 2, nested).outputs[0].data.tolist() == [[2, 0], [2, 2]]


def test_views_have_their_own_statistics():
    def function(x):
        h = x.exp()
        views = [h.t(), h[1:], h[:, :2], h.view(torch.int32), h[:1].expand(4, 4)]
        h.neg_()
        return [*views, h.view(-1)]

    for node in gw.trace(function, randn(4, 4)):
        assert list(dataclasses.astuple(node.output.stats)) == numpy_stats(node.output.data)
