"""A C++ extension writes to a tensor with no call that a mode hears, and with no new version."""

import contextlib
import ctypes

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import ancestors, assert_equals, ops, randn, torch

sizes = pytest.mark.parametrize("size", [3, 10_000])


def square_into(out, x):
    with torch._C.DisableTorchFunction():
        squares = x.detach() ** 2
        ctypes.memmove(out.data_ptr(), squares.data_ptr(), squares.nbytes)


def assert_true_or_withheld(value, expected):
    if value.data is None:
        assert (value.tensor.state, value.stats) == ("changed", None)
    else:
        assert_equals(value.data, expected)


@sizes
@pytest.mark.parametrize("make", [torch.zeros_like, torch.neg])
@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
@pytest.mark.parametrize("read", ["add", "add_"])
def test_the_next_op_reads_what_was_written(size, make, mode, read):
    def f(x):
        with mode():
            square_into(out := make(x), x)
            return getattr(out, read)(1)

    x = randn(size)
    graph = gw.trace(f, x)
    assert ops(graph) == [make.__name__, "external_write", read]
    assert_equals(graph[read].inputs[0].data, x**2)
    assert_equals(graph[read].output.data, x**2 + 1)
    assert_true_or_withheld(graph[make.__name__].output, make(x))
    [note] = graph.notes
    assert "custom kernel wrote" in note


@sizes
@pytest.mark.parametrize("options", [{}, {"max_bytes": 0}, {"keep": "external_write*"}])
def test_a_view_from_before_and_a_returned_buffer_show_the_write(size, options):
    def f(x):
        out = x.new_zeros(size)
        row = out[None]
        square_into(out, x)
        return out, row

    x = randn(size)
    for value in gw.trace(f, x, **options).outputs:
        assert value.producer.op == "external_write"
        assert value.stats.max == (x**2).max()


@sizes
def test_a_write_after_the_last_use_is_not_shown_as_the_ops_result(size):
    def f(x):
        h = x.neg()
        y = h + 1
        square_into(h, x)
        return y

    x = randn(size)
    graph = gw.trace(f, x)
    assert_true_or_withheld(graph["neg"].output, -x)
    assert_equals(graph["add"].output.data, 1 - x)


@sizes
def test_a_buffer_that_is_filled_twice(size):
    def f(x):
        square_into(out := torch.zeros_like(x), x)
        first = out + 1
        square_into(out, first)
        return out * 2

    x = randn(size)
    graph = gw.trace(f, x)
    assert_equals(graph["add"].inputs[0].data, x**2)
    assert_equals(graph["mul"].inputs[0].data, (x**2 + 1) ** 2)


@sizes
def test_inside_a_function_the_write_has_edges_and_gradients(size):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x, shaped):
            context.save_for_backward(x)
            square_into(out := torch.full_like(shaped, torch.nan), x)
            return out

        @staticmethod
        def backward(context, grad):
            return 2 * context.saved_tensors[0] * grad, None

    x = randn(size, grad=True)
    graph = gw.trace(lambda x, y: Square.apply(x, y).sum(), (x, torch.ones(size)), backward=True)
    assert_equals(graph["Square"].output.data, x**2)
    assert "x" in ancestors(graph.outputs[0])
    assert_equals(graph["x"].output.grad, 2 * x)
    assert graph.notes == []


def test_rows_that_were_not_written_get_no_node():
    def f(x):
        first, second = torch.zeros(2, 3)
        square_into(first, x)
        return first + 1, second + 1

    written, untouched = gw.trace(f, randn(3)).outputs
    assert [v.producer.inputs[0].producer.op for v in (written, untouched)] == [
        "external_write",
        "unbind",
    ]
    np.testing.assert_array_equal(untouched.data, 1)


@sizes
@pytest.mark.parametrize("keep", [None, "sin"])
def test_a_gradient_in_memory_that_held_another_is_kept(size, keep):
    def f(x):
        y = x.sin() + 1
        y.grad_fn.register_hook(lambda sent, _: (sent[0].mul_(2), None))
        return y.cos().sum()

    x = randn(size, grad=True)
    graph = gw.trace(f, x, backward=True, keep=keep)
    assert_equals(graph["sin"].output.grad, -2 * (x.sin() + 1).sin())
