"""One test for each thing that the recorder assumes of JAX's insides."""

import traceback

import pytest

from tests.libraries import need

jax = need("jax")
compat = need("graphwidget.capture.frameworks.jax.compat")
jnp = jax.numpy


def params_of(fn, *args):
    return jax.make_jaxpr(fn)(*args).eqns[0].params


def frames_behind(fn):
    with pytest.raises(TypeError) as caught:
        fn(jnp.ones((2, 3)))
    return [frame for frame, _ in traceback.walk_tb(caught.value.__traceback__)]


def test_a_traceback_names_the_op_and_tells_whether_it_was_staged():
    before = jax.config.jax_traceback_filtering
    jax.config.update("jax_traceback_filtering", "off")
    try:
        frames = frames_behind(jax.jit(lambda x: x @ x))
    finally:
        jax.config.update("jax_traceback_filtering", before)
    assert next(filter(None, map(compat.op_running_in, frames))) == "matmul"
    assert any(map(compat.is_staging, frames))


def test_the_current_trace_can_be_set():
    outer = compat.find_top_trace(())

    def staged():
        assert compat.find_top_trace(()) is not outer
        with compat.set_current_trace(outer):
            assert float(jnp.ones(()) + 1) == 2

    jax.make_jaxpr(staged)()


def test_a_recording_has_a_jit_cache_of_its_own():
    runs = []
    fn = jax.jit(lambda x: runs.append(1) or x)
    fn(1.0), fn(1.0)
    with compat.own_jit_cache():
        fn(1.0)
    assert len(runs) == 2


@pytest.mark.parametrize("inline", [False, True])
def test_an_inlined_jit_is_told(inline):
    seen = []

    class Listener(jax.core.Trace):
        def process_primitive(self, primitive, args, params):
            seen.append(compat.is_inlined(params))
            return args

    x = jnp.ones(2)
    with compat.set_current_trace(Listener()):
        jax.jit(lambda x: x, inline=inline)(x)
    assert seen == [inline]


def test_a_scans_operands_are_counted():
    def fn(w, a, b, xs):
        return jax.lax.scan(lambda c, x: ((c[0] * w, c[1] + x), None), (a, b), xs)

    assert compat.scan_counts(params_of(fn, *[jnp.ones(())] * 3, jnp.ones(4))) == (1, 2)


def test_an_nnx_variable_gives_and_takes_its_array():
    variable, array = need("flax.nnx").Param(jnp.ones(2)), jnp.zeros(2)
    compat.set_array(variable, array)
    assert compat.array_of(variable) is array
