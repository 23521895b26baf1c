import copy
import functools
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy import zeros

import graphwidget as gw
from graphwidget.capture.frameworks.numpy.compat import bit_generator_of
from tests.capture.contract import B1, W1, RecorderContract, X, Y, ancestors, assert_close, only
from tests.libraries import need

TABLE = np.arange(12.0).reshape(4, 3)


class Dense:
    def __init__(self, weight, bias):
        self.weight, self.bias = weight, bias

    def __call__(self, x):
        return x @ self.weight + self.bias


class MLP:
    def __init__(self, *weights):
        self.fc1, self.fc2 = Dense(*weights[:2]), Dense(*weights[2:])

    def __call__(self, x):
        return self.fc2(np.tanh(self.fc1(x)))


class TestNumpy(RecorderContract):
    ops = np
    has_gradients = False
    array = staticmethod(np.array)
    mlp = MLP

    def state(self, model):
        weights = [*vars(model.fc1).values(), *vars(model.fc2).values()]
        return [(type(w), w.tolist()) for w in weights], type(np)


def fill_rows(x, y):
    rows = np.zeros((2, 3))
    rows[0], rows[1] = x[0], y[0]
    return rows


def fill_imported(x, y):
    rows = zeros((2, 3))
    rows[0] += x[0]
    np.exp(y[0], out=rows[1])
    return rows


def write_through_view(x, y):
    doubled = x * 2
    doubled.T[1][:] = y[:, 0]
    return doubled


def view_sees_write(x, y):
    doubled = x * 2
    row = doubled[0]
    doubled += y
    return row


def other_writers(x, y):
    result = x.copy()
    np.add.at(result, [0, 0], y[0])
    np.fill_diagonal(result, 0)
    result.flat[::2] = 1
    result.sort()
    result.shape = (3, 5)
    return result


def imports_inside(x, y):
    import numpy

    rows = numpy.zeros((2, 3))
    rows[0] = x[0]
    first = x * rows[0]
    rows[1] = numpy.array(y)[0]
    return first + rows[1], numpy.asarray(x).T


def after(write):
    def f(x, y):
        product = np.where(x > 1, np.inf, x * y)
        write(product)
        return product

    return f


def in_threads(x, y):
    total = x.copy()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda i: np.add(total[i], y[i], out=total[i]), range(len(x))))
    return total


BOTH_REACH_THE_RESULT = {
    "shuffle": after(lambda a: np.random.default_rng(0).shuffle(a)),
    "permuted": after(lambda a: np.random.default_rng(0).permuted(a, axis=0, out=a)),
    "overwrite_input": after(lambda a: np.median(a, overwrite_input=True)),
    "nan_to_num": after(lambda a: np.nan_to_num(a, False, posinf=1)),
    "byteswap": after(lambda a: a.byteswap(True)),
    "out by position": after(lambda a: np.clip(a, 0, 1, a)),
    "a method's out by position": after(lambda a: a.clip(0, 1, a)),
    "dot's out": after(lambda a: abs(a).clip(0, 1).dot(np.eye(3, dtype=a.dtype), a)),
    "objects": lambda x, y: np.frompyfunc(max, 2, 1)(x, y).astype(float),
    "pickle": lambda x, y: pickle.loads(pickle.dumps(x)) * y,
    "threads": in_threads,
    "ufuncs": lambda x, y: np.maximum.accumulate(np.hypot(x, y)) // 2**-x,
    "functions": lambda x, y: np.einsum("ij,kj->ik", np.concatenate([x, x]), np.where(y > 0, y, 0)),
    "methods": lambda x, y: x.T.dot(y.clip(0).astype("float64")).reshape(-1).cumsum(),
    "indexing": lambda x, y: x[y > 0][: (y > 1).sum()],
    "several results": lambda x, y: np.split(x, 3, axis=1)[2] * np.linalg.svd(y)[1],
    "asarray": lambda x, y: np.asarray(x) + np.array(y, dtype=float),
    "lists": lambda x, y: np.mean([x, np.array([row * 2 for row in y])], axis=0),
    "ufunc of a list": lambda x, y: np.exp([x, y]),
    "scalars": lambda x, y: x.mean() * y.std() - 1,
    "builtins": lambda x, y: sum(x) * abs(max(y[0])) * round(x[0, 0], 1),
    "float": lambda x, y: x / float(y.max()),
    "item": lambda x, y: x / y.max().item(),
    "scalar type": lambda x, y: x * np.float64(y.max()),
    "math": lambda x, y: x / (math.sqrt(y.var()) + 1),
    "booleans": lambda x, y: np.logical_and(x.sum() < 99, y.sum() < 99),
    "callback": lambda x, y: np.apply_along_axis(lambda row: row * y[0], 1, x),
    "vectorize": lambda x, y: np.vectorize(max)(x, y),
    "copy": lambda x, y: copy.deepcopy(x) + copy.copy(y),
    "isinstance": lambda x, y: x + y if isinstance(x, np.ndarray) and np.isscalar(y[0, 0]) else 0,
    **{
        f.__name__: f
        for f in (fill_rows, fill_imported, write_through_view, view_sees_write, other_writers)
    },
    "imports_inside": lambda x, y: imports_inside(x, y)[0],
}


@pytest.mark.parametrize("name", BOTH_REACH_THE_RESULT)
def test_results_are_unchanged_and_no_edge_is_missing(name):
    f = BOTH_REACH_THE_RESULT[name]
    [result] = gw.trace(f, (X, Y)).outputs
    expected = f(X, Y)
    np.testing.assert_array_equal(result.data, expected)
    assert result.data.dtype == expected.dtype
    assert {"x", "y"} <= ancestors(result)


def test_compiled_code_keeps_its_edges_and_is_named_untraced():
    linalg, special = need("scipy.linalg"), need("scipy.special")

    def f(x, y):
        return linalg.solve(special.erf(x[:3]), y[:3])

    g = gw.trace(f, (X, Y))
    assert_close(g.outputs[0].data, f(X, Y))
    assert {"x", "y", "untraced", "erf"} <= ancestors(g.outputs[0])
    assert any("untraced" in note for note in g.notes)


def test_ops_have_their_names_and_arguments():
    g = gw.trace(lambda x: np.sum(x[1:, 0] * 2, axis=0), X)
    assert [node.op for node in g.nodes] == ["input", "getitem", "multiply", "sum"]
    assert only(g, "getitem").attrs["index"] == (slice(1, None), 0)
    assert only(g, "sum").attrs["axis"] == 0


def test_a_write_makes_a_new_value_and_spares_the_callers_array():
    def f(x):
        x[x < 0] = 0
        x *= 2
        return x

    x = X.copy()
    g = gw.trace(f, x)
    np.testing.assert_array_equal(x, X)
    assert_close(g.inputs[0].data, X)
    assert_close(only(g, "setitem").output.data, X.clip(0))
    assert only(g, "multiply").overwrites == 0


def test_a_write_beside_a_view_is_no_edge():
    def f(x, y):
        doubled = x * 2
        first = doubled[0]
        doubled[1][:] = y[1]
        return first

    assert "y" not in ancestors(gw.trace(f, (X, Y)).outputs[0])


def test_arguments_that_share_memory_still_do():
    def f(x, row):
        x += 1
        return row

    x = X.copy()
    [result] = gw.trace(f, (x, x[0])).outputs
    assert_close(result.data, X[0] + 1)
    assert "x" in ancestors(result)


def test_weights_in_globals_closures_and_containers_are_named():
    layers = [(W1, B1)]
    config = SimpleNamespace(gains={"out": B1 * 2})

    def layer(h):
        [(w, b)] = layers
        return w.T.dot(h.T).T + b

    g = gw.trace(lambda ids: layer(TABLE[ids]) * config.gains["out"], np.array([0, 2]))
    weights = {node.name for node in g.nodes if node.kind == "parameter"}
    assert weights == {"TABLE", "layers.0.0", "layers.0.1", "config.gains.out"}
    assert weights | {"ids"} <= ancestors(g.outputs[0])
    assert only(g, "dot").cluster.path == "layer"
    assert type(TABLE) is type(layers[0][0]) is type(config.gains["out"]) is np.ndarray


def test_partial_and_default_arguments_are_weights():
    def f(w, x, b=B1):
        return x @ w + b

    g = gw.trace(functools.partial(f, W1), X)
    assert {"x", "w", "b"} <= ancestors(g.outputs[0])


def test_a_training_step_leaves_weights_and_random_state_alone():
    class Model:
        def __init__(self):
            self.w, self.b, self.rng = W1.copy(), B1.copy(), np.random.default_rng(1)

        def step(self, x):
            self.cache = (x @ self.w, np.random.rand(2), x.sum(dtype=float))
            self.later = np.random.default_rng(2)
            self.w -= self.rng.normal(size=self.w.shape)
            self.b = self.b + 1
            return self.w

    model, state = Model(), np.random.get_state()[1:3]
    g = gw.trace(model.step, X)
    np.testing.assert_equal((model.w, model.b, np.random.get_state()[1:3]), (W1, B1, state))
    assert [type(array) for array in model.cache] == [np.ndarray, np.ndarray, np.float64]
    assert type(model.rng) is type(model.later) is np.random.Generator
    assert_close(g.outputs[0].data, model.step(X))


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_generator_draws_and_shuffles_as_in_a_plain_run(make):
    def f(x, rng):
        noisy = rng.normal(x)
        rng.shuffle(noisy)
        return noisy

    rng = make(0)
    g = gw.trace(f, (X, rng))
    assert [node.op for node in g.nodes] == ["input", "normal", "shuffle"]
    np.testing.assert_array_equal(g.outputs[0].data, f(X, rng))


def test_a_shuffle_that_would_go_wrong_is_refused():
    with pytest.raises(gw.GraphWidgetError, match=r"shuffle at .*default_rng"):
        gw.trace(lambda x: np.random.RandomState(0).shuffle(x), X)


def test_a_numpy_function_itself_can_be_traced():
    assert gw.trace(np.tanh, X).outputs[0].producer.op == "tanh"
    assert gw.trace(np.array, X).outputs[0].producer.op == "array"


def test_backward_is_refused():
    with pytest.raises(gw.GraphWidgetError, match="plain NumPy"):
        gw.trace(lambda x: x.sum(), X, backward=True)


def test_code_without_arrays_is_refused():
    with pytest.raises(gw.GraphWidgetError, match="used no array"):
        gw.trace(lambda x: x + 1, 2)


def test_both_kinds_of_generator_give_their_bit_generator():
    bits = np.random.MT19937(0)
    assert bit_generator_of(np.random.RandomState(bits)) is bits
    assert bit_generator_of(np.random.Generator(bits)) is bits
