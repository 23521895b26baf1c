"""What every recorder must do. A library's test file subclasses `RecorderContract`."""

import copy
import dataclasses
import gc
import random
import weakref

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.rerun_contract import RerunContract

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 5, 3)).astype("float32")
W1, B1, W2, B2 = (RNG.normal(size=s).astype("float32") for s in ((3, 4), (4,), (4, 2), (2,)))


def assert_close(actual, expected):
    assert actual is not None
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def ancestors(value):
    """The names of the nodes from which edges lead to `value`."""
    seen, pending = set(), [value.producer]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending.extend(operand.producer for operand in node.inputs)
            pending.extend(v.producer for body in node.bodies for v in body.outputs)
    return {node.name for node in seen}


def outline(graph):
    return [
        (n.name, n.kind, n.cluster and n.cluster.path, [v.name for v in n.inputs], dict(n.attrs))
        for n in graph.nodes
    ]


def only(graph, op):
    [node] = graph.find(op=op)
    return node


@dataclasses.dataclass
class Report:
    scores: dict
    label: str


class ForeignArray:
    __module__ = "cupy"
    shape = (2,)

    def __dlpack__(self):
        raise AssertionError("it must not be read")


class RecorderContract(RerunContract):
    """A subclass supplies `ops`, `array`, `gradients`, `mlp` and `state`."""

    ops = None
    """The module that holds `exp`, `log`, `sqrt` and `tanh`."""
    has_gradients = True
    device = "cpu"

    def array(self, data):
        """The library's array with the numbers and dtype of a NumPy array."""
        raise NotImplementedError

    def gradients(self, fn, *data):
        """The library's own gradients of a scalar function, from and to NumPy arrays."""
        raise NotImplementedError

    def mlp(self, w1, b1, w2, b2):
        """A module for `fc2(tanh(fc1(x)))`, whose layers compute `x @ w + b`."""
        raise NotImplementedError

    def state(self, model):
        """Whatever a recorder might change in the model or the library, comparable by `==`."""
        raise NotImplementedError

    def noise(self):
        """An array like `X` from the library's global generator, or NumPy's if it has none."""
        return self.array(np.random.normal(size=X.shape).astype("float32"))

    def seed(self, number):
        np.random.seed(number)

    def to_numpy(self, array):
        return np.array(array)

    @pytest.fixture
    def model(self):
        return self.mlp(W1.copy(), B1.copy(), W2.copy(), B2.copy())

    @pytest.fixture
    def total(self):
        if not self.has_gradients:
            pytest.skip("this library has no gradients")
        return lambda y: y.sum()

    def test_edges_follow_the_data_in_operand_order(self):
        def f(x, y):
            return self.ops.tanh(y) - self.ops.exp(x)

        g = gw.trace(f, (self.array(X), self.array(Y)))
        x, y = g.inputs
        assert (x.name, y.name) == ("x", "y")
        assert only(g, "tanh").inputs == (y,)
        assert only(g, "exp").inputs == (x,)
        assert g.outputs[0].producer.inputs == (only(g, "tanh").output, only(g, "exp").output)

    def test_every_op_has_its_value_type_and_statistics(self):
        g = gw.trace(lambda x: self.ops.exp(self.ops.tanh(x)), self.array(X))
        assert_close(g.inputs[0].data, X)
        assert_close(only(g, "tanh").output.data, np.tanh(X))
        [result] = g.outputs
        assert_close(result.data, np.exp(np.tanh(X)))
        assert (result.shape, result.dtype) == ((5, 3), "float32")
        assert result.device.lower().startswith(self.device)
        assert result.stats.std == pytest.approx(np.exp(np.tanh(X)).std(), rel=1e-4)
        assert result.grad is None

    def test_an_op_knows_the_users_line(self):
        def f(x):
            return self.ops.tanh(x)

        source = only(gw.trace(f, self.array(X)), "tanh").source
        assert (source.file, source.text) == (__file__, "return self.ops.tanh(x)")

    def test_nested_arguments_and_results_are_named_by_path(self):
        def f(batch, mode, cfg):
            assert (mode, cfg) == ("sum", {"k": 2})
            a, b = batch["pair"]
            return [a + b, (a * cfg["k"], None), Report({"top": self.ops.exp(b)}, "text")]

        batch = {"pair": (self.array(X), self.array(Y))}
        g = gw.trace(f, (batch, "sum"), {"cfg": {"k": 2}})
        assert [value.name for value in g.inputs] == ["batch.pair.0", "batch.pair.1"]
        assert g.output_names == ("0", "1.0", "2.scores.top")
        assert_close(g.outputs[1].data, X * 2)

    def test_python_may_branch_on_a_value(self):
        def f(x):
            return self.ops.exp(x) if x.sum() > 0 else self.ops.tanh(x)

        assert gw.trace(f, self.array(abs(X))).outputs[0].producer.op == "exp"
        assert gw.trace(f, self.array(-abs(X))).outputs[0].producer.op == "tanh"

    def test_gradients_equal_the_librarys_own(self, total):
        def rest(h, y):
            return (h * h + self.ops.exp(h) * y).sum()

        def f(x, y):
            return rest(self.ops.tanh(x), y)

        g = gw.trace(f, (self.array(X), self.array(Y)), backward=True)
        for value, expected in zip(g.inputs, self.gradients(f, X, Y), strict=True):
            assert_close(value.grad, expected)
        assert_close(only(g, "tanh").output.grad, self.gradients(rest, np.tanh(X), Y)[0])

    def test_backward_needs_a_scalar(self, total):
        with pytest.raises(gw.GraphWidgetError, match="scalar"):
            gw.trace(lambda x: self.ops.tanh(x), self.array(X), backward=True)

    def test_modules_are_clusters_with_named_weights(self, model):
        g = gw.trace(model, self.array(X))
        fc1, fc2 = g.clusters["fc1"], g.clusters["fc2"]
        assert_close(fc1.outputs[0].data, X @ W1 + B1)
        assert_close(fc2.outputs[0].data, np.tanh(X @ W1 + B1) @ W2 + B2)
        assert only(g, "tanh").inputs == fc1.outputs[:1]
        weights = {node.name for node in g.nodes if node.kind == "parameter"}
        assert sorted(name.partition(".")[0] for name in weights) == ["fc1", "fc1", "fc2", "fc2"]
        assert weights <= ancestors(g.outputs[0])

    def test_modules_and_weights_have_gradients(self, model, total):
        g = gw.trace(model, self.array(X), backward=total)
        before_tanh = (np.ones((5, 2)) @ W2.T) * (1 - np.tanh(X @ W1 + B1) ** 2)
        assert_close(g.clusters["fc1"].outputs[0].grad, before_tanh)
        assert_close(g["fc1.bias"].output.grad, before_tanh.sum(0))
        [weight] = (n.output for n in g.nodes if n.name in ("fc1.weight", "fc1.kernel"))
        assert_close(weight.grad if weight.shape == W1.shape else weight.grad.T, X.T @ before_tanh)

    def test_no_mark_is_left_even_by_an_exception(self, model):
        backward = self.has_gradients and (lambda y: y.sum())
        before = copy.deepcopy(self.state(model))
        first = gw.trace(model, self.array(X), backward=backward)
        with pytest.raises(Exception, match='errors="keep"'):
            gw.trace(model, self.array(W2), backward=backward)
        assert self.state(model) == before
        assert outline(gw.trace(model, self.array(X), backward=backward)) == outline(first)

    @pytest.mark.parametrize("fails", [False, True])
    def test_global_random_state_is_put_back(self, fails):
        def draw():
            return self.to_numpy(self.noise()).tolist(), random.random(), np.random.rand()

        def f(x):
            y = x + self.noise() * random.random() * np.random.rand()
            return {}["missing"] if fails else y

        def seed():
            self.seed(1), random.seed(2), np.random.seed(3)

        seed()
        expected = draw()
        seed()
        assert bool(gw.trace(f, self.array(X), errors="keep").error) == fails
        assert draw() == expected

    def test_a_number_that_passes_through_python_is_noted_with_its_line(self):
        def f(x, y):
            return x * (float(y.sum()) + 1)

        [note] = gw.trace(f, (self.array(X), self.array(Y))).notes
        assert "return x * (float(y.sum()) + 1)" in note

    def test_an_array_of_an_unknown_library_is_noted(self):
        g = gw.trace(lambda x, other: self.ops.tanh(x), (self.array(X), ForeignArray()))
        [note] = g.notes
        assert "ForeignArray of cupy in other" in note

    def test_past_max_bytes_statistics_and_a_preview_remain(self):
        def f(x):
            for _ in range(8):
                x = self.ops.tanh(x)
            return x

        data = RNG.normal(size=(200, 250)).astype("float32")
        g = gw.trace(f, self.array(data), max_bytes=3 * data.nbytes)
        kept = [node for node in g.nodes if node.kind == "op" and node.output.data is not None]
        assert 1 <= len(kept) <= 3
        for node in g.find(op="tanh"):
            data = np.tanh(data)
            assert node.output.stats.std == pytest.approx(data.std(), rel=1e-4)
            assert_close(node.output.tensor.preview, data[:4, :4])

    def test_dropping_the_graph_frees_it(self, model):
        g = gw.trace(model, self.array(X), backward=self.has_gradients and (lambda y: y.sum()))
        value = weakref.ref(only(g, "tanh").output)
        del g
        gc.collect()
        assert value() is None

    def test_keep_ends_the_graph_at_the_op_that_raised(self):
        def f(x, y):
            return self.ops.tanh(x) @ y

        g = gw.trace(f, (self.array(X), self.array(Y)), errors="keep")
        failed = g.error.node
        assert "matmul" in failed.op
        assert failed.inputs == (only(g, "tanh").output, g.inputs[1])
        assert failed.source.text == "return self.ops.tanh(x) @ y"
        assert failed.output in g.outputs
        assert_close(failed.inputs[0].data, np.tanh(X))

    def test_keep_names_the_module_that_raised(self, model):
        g = gw.trace(model, self.array(W2), errors="keep")
        assert g.error.node.cluster.path == "fc1"

    def test_the_users_own_exception_passes_or_is_kept(self):
        def f(x):
            self.ops.tanh(x)
            raise LookupError("no such layer")

        with pytest.raises(LookupError, match="no such layer"):
            gw.trace(f, self.array(X))
        g = gw.trace(f, self.array(X), errors="keep")
        assert "no such layer" in g.error.message
        assert_close(only(g, "tanh").output.data, np.tanh(X))

    @pytest.mark.filterwarnings("ignore::RuntimeWarning")
    def test_a_nan_is_blamed_on_the_op_that_made_it(self):
        g = gw.trace(lambda x: self.ops.tanh(self.ops.log(x)).sum(), self.array(X))
        finding = g.find_nonfinite()
        assert (finding.node.op, finding.phase) == ("log", "forward")

    def test_a_nan_in_a_weight_is_blamed_on_it(self):
        g = gw.trace(self.mlp(W1, B1 * np.nan, W2, B2), self.array(X))
        assert g.find_nonfinite().node.name == "fc1.bias"

    def test_a_bad_gradient_is_blamed_on_the_consumer_that_sent_it(self, total):
        def f(x):
            h = x * x
            return self.ops.tanh(h) + self.ops.sqrt(h)

        g = gw.trace(f, self.array(np.array([0, 1], "float32")), backward=total)
        finding = g.find_nonfinite()
        assert (finding.node.op, finding.phase) == ("sqrt", "backward")

    def test_diagnose_reads_this_librarys_ops(self, model):
        def alarms(loss, scale=1):
            x, y = self.array(X * scale), self.array(Y[:, 0].copy())
            graph = gw.trace(lambda x, y: loss(model(x), y), (x, y), backward=self.has_gradients)
            return [finding.rule for finding in graph.diagnose() if finding.severity != "note"]

        def sound(result, y):
            return ((result[:, 0] - y) ** 2).mean()

        assert alarms(sound) == []
        assert alarms(lambda result, y: ((result[:, :1] - y) ** 2).mean()) == ["broadcast"]
        if self.has_gradients:
            assert alarms(sound, scale=1000) == ["saturated"]

    def test_a_healthy_model_is_not_blamed(self, model):
        backward = self.has_gradients and (lambda y: y.sum())
        assert gw.trace(model, self.array(X), backward=backward).find_nonfinite() is None
