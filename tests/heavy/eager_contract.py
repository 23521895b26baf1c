"""What Paddle's and MindSpore's recorders must do beyond the contract: their tensors mutate."""

import copy

import numpy as np

import graphwidget as gw
from graphwidget.capture.core.patching import Patcher
from tests.capture.contract import RecorderContract, X, Y, ancestors, assert_close, only


class EagerContract(RecorderContract):
    nn = None
    framework = None

    def to_numpy(self, tensor):
        return tensor.numpy().copy()

    def stateful(self):
        """Linear(3, 3), batch norm and dropout, in training mode."""
        raise NotImplementedError

    def zoo(self):
        """Pairs of a model with many kinds of op, and its input."""
        raise NotImplementedError

    def weight_gradients(self, model, x):
        """By name, the library's own gradients of the sum of the squared result."""
        raise NotImplementedError

    def grad_of(self, fn, x):
        """The gradient of a scalar function, from and to the library's tensors."""
        raise NotImplementedError

    def test_the_private_tables_hold_weights_and_buffers(self):
        modules = self.framework.named_modules(self.stateful())
        tables = [table for _, module in modules for table in self.framework.registered(module)]
        shapes = [tuple(tensor.shape) for table in tables for tensor in table.values()]
        assert sorted(shapes) == [(3,)] * 5 + [(3, 3)]

    def test_a_view_has_the_address_of_its_base(self):
        x, y = self.array(X) * 2, self.array(X) * 2
        assert (
            self.framework.address(x[1]) == self.framework.address(x) != self.framework.address(y)
        )

    def test_autograd_tells_its_leaves_and_reports_gradients(self):
        framework, heard = self.framework, []
        with Patcher() as undo:
            framework.prepare(undo, backward=True)
            leaf, copied = framework.differentiable(self.array(X))
            assert (framework.is_leaf(leaf), framework.is_leaf(copied)) == (True, False)
            assert framework.has_gradient(copied)
            assert not framework.has_gradient(self.array(X))
            undo.on_close(framework.on_gradient(copied, heard.append))
            [grad] = framework.gradients((copied * copied).sum(), [leaf])
        assert_close(self.to_numpy(grad), 2 * X)
        assert_close(self.to_numpy(heard[0]), 2 * X)

    def test_rows_assigned_from_two_inputs_both_reach_the_output(self):
        def f(x, y):
            rows = x * 0
            rows[0] = self.ops.tanh(x)[1]
            rows[1] = y[2]
            return rows

        g = gw.trace(f, (self.array(X), self.array(Y)))
        assert {"tanh", "y"} <= ancestors(g.outputs[0])
        assert [node.overwrites for node in g.find(op="setitem")] == [0, 0]
        assert_close(g.outputs[0].data[:2], [np.tanh(X[1]), Y[2]])
        assert not only(g, "mul").output.data.any()

    def test_a_write_keeps_the_old_value_and_its_gradient(self):
        def f(x, y):
            h = x + x
            h[0] = y[0]
            return self.ops.exp(h).sum()

        g = gw.trace(f, (self.array(X), self.array(Y)), backward=True)
        old, new = only(g, "add").output, only(g, "setitem").output
        assert only(g, "exp").inputs == (new,)
        assert_close(old.data, 2 * X)
        assert_close(new.grad, np.exp([Y[0], *2 * X[1:]]))
        assert_close(old.grad, [[0, 0, 0], *new.grad[1:]])

    def test_what_follows_an_in_place_method_reads_the_true_numbers(self):
        def f(x, y):
            h = x + x
            result = h.add_(y)
            return self.ops.tanh(h), self.ops.tanh(result)

        for result in gw.trace(f, (self.array(X), self.array(Y))).outputs:
            assert_close(result.data, np.tanh(result.producer.inputs[0].data))

    def test_a_write_through_a_view_reaches_its_base(self):
        def f(x, y):
            h = x + x
            row = h[0]
            row[1] = y[0, 0]
            return self.ops.tanh(h)

        g = gw.trace(f, (self.array(X), self.array(Y)))
        assert "y" in ancestors(g.outputs[0])
        assert_close(np.tanh(only(g, "tanh").inputs[0].data), g.outputs[0].data)

    def test_a_write_to_an_argument_is_undone(self):
        def f(x, y):
            x[0] = y[0]
            return x

        x = self.array(X)
        assert_close(gw.trace(f, (x, self.array(Y))).outputs[0].data[0], Y[0])
        assert_close(self.to_numpy(x), X)

    def test_training_leaves_statistics_and_randomness_alone(self):
        model = self.stateful()
        before = self.state(model)
        g = gw.trace(model, self.array(X), backward=lambda y: y.sum())
        assert self.state(model) == before
        assert g.inputs[0].grad is not None

    def test_modules_that_a_function_calls_twice_share_their_weights(self, model):
        g = gw.trace(lambda x: model(x) * model(x), self.array(X), backward=lambda y: y.sum())
        assert {"model.fc1", "model#2"} <= g.clusters.keys()
        bias = g["model.fc2.bias"].output
        assert len(bias.consumers) == 2
        assert_close(bias.grad, 2 * g.clusters["model"].outputs[0].data.sum(0))

    def test_a_deep_copy_keeps_its_edge(self):
        [result] = gw.trace(lambda x: self.ops.tanh(copy.deepcopy(x)), self.array(X)).outputs
        assert_close(result.data, np.tanh(X))
        assert "x" in ancestors(result)

    def test_a_gradient_that_the_function_takes_is_an_op(self):
        def f(x, y):
            return self.grad_of(lambda a: (self.ops.tanh(a) * y).sum(), x)

        [result] = gw.trace(f, (self.array(X), self.array(Y))).outputs
        assert_close(result.data, (1 - np.tanh(X) ** 2) * Y)
        assert result.producer.op == "grad"
        assert {"x", "y"} <= ancestors(result)

    def test_a_detour_through_numpy_is_noted(self):
        g = gw.trace(lambda x: self.array(self.to_numpy(x) * 2) + x, self.array(X))
        assert "Neither edges nor gradients" in g.notes[0]

    def test_real_layers_lose_no_edge_and_have_the_librarys_gradients(self):
        for model, x in self.zoo():
            g = gw.trace(model, x, backward=lambda y: (y * y).sum())
            assert not g.notes
            assert_close(g.outputs[0].data, self.to_numpy(model(x)))
            reached = ancestors(g.outputs[0])
            assert g.inputs[0].name in reached
            for name, expected in self.weight_gradients(model, x).items():
                assert name in reached
                assert_close(g[name].output.grad, expected)
