"""The part of `RecorderContract` about `keep=`, `recompute` and `rerun`."""

import copy
import gc
import weakref

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.model.check import check
from graphwidget.model.facts.costs import TIMES

X, PATCH = np.random.default_rng(1).normal(size=(2, 5, 3)).astype("float32")


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def square_sum(y):
    return (y * y).sum()


class RerunContract:
    is_timed = True

    def chain(self, x):
        return self.ops.exp(self.ops.tanh(x + 1) * 2) - x

    @property
    def loss(self):
        return self.has_gradients and square_sum

    def test_keep_gives_an_op_and_its_gradient_the_budget_first(self):
        def trace(**options):
            return gw.trace(self.chain, self.array(X), backward=self.loss, **options)

        room = X.nbytes * (1 + self.has_gradients)
        whole, plain, graph = trace(), trace(max_bytes=room), trace(max_bytes=room, keep="ex?")
        assert plain["exp"].output.data is None
        assert [n.name for n in graph.nodes if n.output.data is not None and n.output.shape] == [
            "exp"
        ]
        np.testing.assert_array_equal(graph["exp"].output.data, whole["exp"].output.data)
        np.testing.assert_array_equal(graph["exp"].output.grad, whole["exp"].output.grad)
        assert graph["x"].output.stats.mean == pytest.approx(X.mean(), abs=1e-6)

    def test_keep_serves_inputs_and_outputs_next(self):
        graph = gw.trace(self.chain, self.array(X), max_bytes=3 * X.nbytes, keep="tanh")
        kept = {n.output for n in graph.nodes if n.output.data is not None and n.output.shape}
        assert kept == {graph["tanh"].output, *graph.inputs, *graph.outputs}
        close(graph.outputs[0].data, np.exp(np.tanh(X + 1) * 2) - X)

    def test_keep_takes_a_clusters_path(self, model):
        whole = gw.trace(model, self.array(X))
        [path] = [path for path in whole.clusters if path.endswith("fc2")]
        graph = gw.trace(model, self.array(X), max_bytes=5 * 2 * 4, keep=path)
        close(graph.clusters[path].output.data, whole.clusters[path].output.data)

    def test_recompute_fills_in_a_value_and_its_gradient(self):
        def noisy(x):
            return self.chain(x * self.noise())

        self.seed(3)
        whole = gw.trace(noisy, self.array(X), backward=self.loss)
        graph = gw.trace(noisy, self.array(X), backward=self.loss, max_bytes=0)
        self.seed(4)
        graph.recompute("tanh")
        np.testing.assert_array_equal(graph["tanh"].output.data, whole["tanh"].output.data)
        np.testing.assert_array_equal(graph["tanh"].output.grad, whole["tanh"].output.grad)
        assert graph["exp"].output.data is None
        after = self.to_numpy(self.noise())
        self.seed(4)
        np.testing.assert_array_equal(after, self.to_numpy(self.noise()))

    def test_recompute_refuses_changed_code(self):
        ops = [self.ops.tanh]
        graph = gw.trace(lambda x: self.ops.exp(ops[0](x)), self.array(X), max_bytes=0)
        ops[0] = self.ops.exp
        with pytest.raises(gw.GraphWidgetError, match=r"Cannot recompute 'exp': .*exp"):
            graph.recompute("exp")
        assert graph["exp"].output.data is None

    @pytest.mark.parametrize("kind", ["number", "array", "own array", "value", "function"])
    def test_an_edit_reaches_later_ops_and_gradients(self, kind):
        graph = gw.trace(self.chain, self.array(X), backward=self.loss)
        before = graph.outputs[0].data.copy()
        replacement, hidden = {
            "number": (0.5, np.full_like(X, 0.5)),
            "array": (PATCH, PATCH),
            "own array": (self.array(PATCH), PATCH),
            "value": (graph["x"].output, X),
            "function": (lambda h: h * 3, np.tanh(X + 1) * 3),
        }[kind]
        edited = graph.rerun({"tanh": replacement})
        check(edited)
        [edit] = edited.find(op="edit")
        assert edit.inputs == (edited["tanh"].output,)
        y = np.exp(hidden * 2) - X
        close(edited.outputs[0].data, y)
        np.testing.assert_array_equal(graph.outputs[0].data, before)
        assert gw.compare(graph, edited).first is edit
        if self.has_gradients:
            at_edit = 2 * y * 2 * np.exp(hidden * 2)
            through = at_edit * 3 * (1 - np.tanh(X + 1) ** 2) if kind == "function" else 0
            np.testing.assert_allclose(edit.output.grad, at_edit, rtol=1e-3, atol=1e-4)
            np.testing.assert_allclose(
                edited["x"].output.grad, through - 2 * y, rtol=1e-3, atol=1e-4
            )

    def test_an_input_and_a_weight_are_edited_for_one_run(self, model):
        x = self.array(X)
        graph, state = gw.trace(model, x, backward=self.loss), self.state(model)
        weights = [n.output for n in graph.nodes if n.kind == "parameter"]
        w1, b1, w2, b2 = (next(v for v in weights if v.shape in s) for s in SHAPES)
        edited = graph.rerun({graph.inputs[0]: PATCH, b1: lambda b: b * 2})
        first, second = (
            w.data if w.shape == s else w.data.T for w, s in ((w1, (3, 4)), (w2, (4, 2)))
        )
        close(edited.outputs[0].data, np.tanh(PATCH @ first + 2 * b1.data) @ second + b2.data)
        assert self.state(model) == state
        np.testing.assert_array_equal(self.to_numpy(x), X)
        assert not any("differs" in note for note in edited.notes)
        if self.has_gradients:
            [edit] = edited[b1.name].output.consumers
            close(edited[b1.name].output.grad, 2 * edit.output.grad)
            assert np.abs(edit.output.grad).max() > 0

    def test_a_bad_edit_is_an_error_that_names_it(self):
        def branch(x):
            total = self.ops.tanh(x).sum()
            return self.ops.exp(x) if total < 100 else x * 2

        graph = gw.trace(branch, self.array(X))
        with pytest.raises(gw.GraphWidgetError, match=r"'tanh' has shape \(3,\).* \(5, 3\)"):
            graph.rerun({"tanh": X[0]})
        with pytest.raises(gw.GraphWidgetError, match="never reached 'exp'"):
            graph.rerun({"tanh": 50, "exp": 0})
        close(graph.rerun({"tanh": 50}).outputs[0].data, X * 2)

    def test_a_rerun_of_a_rerun_has_both_edits(self):
        graph = gw.trace(self.chain, self.array(X), max_bytes=0)
        twice = graph.rerun({"tanh": 1}).rerun({"edit": lambda h: h / 2})
        twice.recompute(twice.outputs[0])
        close(twice.outputs[0].data, np.exp(1) - X)

    def test_an_edit_before_an_earlier_edit_raises_no_alarm(self):
        graph = gw.trace(self.chain, self.array(X)).rerun({"exp": lambda y: y * 2})
        twice = graph.rerun({"tanh": 0})
        close(twice.outputs[0].data, 2 - X)
        assert twice.notes == graph.notes

    def test_profile_times_each_op_or_says_why_not(self):
        graph = gw.trace(self.chain, self.array(X))
        if not self.is_timed:
            with pytest.raises(gw.GraphWidgetError, match=r"cannot be timed|on the CPU or"):
                graph.profile()
            return
        graph.profile(1)
        assert all(TIMES.of(node).seconds > 0 for node in graph.nodes if node.kind == "op")

    def test_the_call_goes_with_its_graph_and_into_no_copy(self):
        class Holder:
            chain = staticmethod(self.chain)

            def __call__(self, x):
                return self.chain(x)

        fn = Holder()
        graph, alive = gw.trace(fn, self.array(X)), weakref.ref(fn)
        graph.rerun({"tanh": 0})
        for twin in (copy.deepcopy(graph), graph.subgraph(graph.nodes)):
            with pytest.raises(gw.GraphWidgetError, match=r"no call .* keep="):
                twin.rerun()
        del fn, graph
        gc.collect()
        assert alive() is None


SHAPES = ([(3, 4), (4, 3)], [(4,)], [(4, 2), (2, 4)], [(2,)])
