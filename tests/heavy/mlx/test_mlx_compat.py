"""One test for each thing that the recorder assumes of MLX's insides."""

import pytest

import graphwidget as gw
from graphwidget.capture.core.patching import Patcher
from tests.libraries import need

mx = need("mlx.core")
compat = need("graphwidget.capture.frameworks.mlx.compat")


def square(x):
    return (x * x).sum()


def test_transformed_functions_are_told_apart():
    transformed = [wrap(square) for wrap in (mx.compile, mx.checkpoint, mx.grad, mx.vmap)]
    assert {type(fn) for fn in transformed} == {compat.TRANSFORMED}
    assert {compat.inner_function(fn) for fn in transformed} == {square}
    assert [compat.only_calls(fn, square) for fn in transformed] == [True, True, False, False]
    assert [compat.is_compiled(fn) for fn in transformed[:2]] == [True, False]


def test_compiling_is_stopped_and_resumed():
    runs, x = [], mx.array(1.0)
    fn = mx.compile(lambda x: runs.append(1) or -x)
    with Patcher() as patcher:
        compat.stop_compiling(patcher)
        fn(x), fn(x)
    fn(x), fn(x)
    assert len(runs) == 3


@pytest.mark.parametrize("is_on", [False, True])
def test_a_trace_leaves_compiling_as_it_was(is_on):
    runs, x = [], mx.array(1.0)
    (mx.enable_compile if is_on else mx.disable_compile)()
    gw.trace(lambda x: mx.compile(mx.exp)(x), x)
    fn = mx.compile(lambda x: runs.append(1) or -x)
    fn(x), fn(x)
    mx.enable_compile()
    assert len(runs) == (1 if is_on else 2)


def test_any_state_of_the_generator_has_a_seed():
    mx.random.normal()
    seed = compat.seed_of(mx.random.state[0])
    drawn = mx.random.normal().item()
    mx.random.seed(seed)
    assert mx.random.normal().item() == drawn
