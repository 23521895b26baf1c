"""Gradients under the less usual ways to use autograd."""

import pytest

import graphwidget as gw
from graphwidget.model import facts
from tests.capture.pytorch.helpers import (
    ancestors,
    assert_close,
    assert_equals,
    mlp,
    nn,
    ops,
    randn,
    torch,
)

pytestmark = pytest.mark.usefixtures("keeping")


def total(y):
    return y.square().sum()


def recorded(function, x):
    with gw.record() as graph:
        total(function(x)).backward()
    return graph


def traced(function, x):
    return gw.trace(function, x, backward=total)


@pytest.mark.parametrize("capture", [traced, recorded])
@pytest.mark.parametrize("reentrant", [True, False])
def test_checkpointed_ops_appear_once_with_their_gradients(reentrant, capture):
    from torch.utils.checkpoint import checkpoint

    model, x = mlp(), randn(3, 4, grad=True)

    def block(x):
        return checkpoint(model, x.sin(), use_reentrant=reentrant).relu_()

    graph = capture(lambda x: checkpoint(block, x, use_reentrant=reentrant).exp(), x)
    steps = [x]
    for step in (torch.sin, *model, torch.relu, torch.exp):
        steps.append(step(steps[-1]))
    grads = torch.autograd.grad(total(steps[-1]), [*steps, model[0].weight])
    assert ops(graph)[:-2] == ["sin", "linear", "tanh", "linear", "relu_", "exp"]
    names = ["x", "sin", "linear", "tanh", "linear_1", "relu_", "exp", "0.weight"]
    for name, grad in zip(names, grads, strict=True):
        assert_close(graph[name].output.grad, grad)
    assert (model[0].weight.grad is None) == (capture is traced)


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.pow(3)

    @staticmethod
    def backward(ctx, grad):
        return grad.mul_(3 * ctx.saved_tensors[0] ** 2)


class NumpyCube(Cube):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.from_numpy(x.detach().numpy() ** 3)


class CopiedCube(Cube):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return torch.tensor(x.detach().numpy() ** 3)


class KernelCube(Cube):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        result = torch.zeros_like(x)
        result.numpy()[:] = x.detach().numpy() ** 3
        return result


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, grad):
        return -grad


class DoubleInPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, grad):
        return 2 * grad


@pytest.mark.parametrize("capture", [traced, recorded])
@pytest.mark.parametrize(
    "custom", [Cube, NumpyCube, CopiedCube, KernelCube, Reverse, DoubleInPlace]
)
def test_a_custom_function(custom, capture):
    x = randn(3, grad=True)
    graph = capture(lambda x: custom.apply(x.sin()).cos(), x)
    result = custom.apply(x.sin())
    (result_grad,) = torch.autograd.grad(total(result.cos()), result)
    (x_grad,) = torch.autograd.grad(total(result.cos()), x)
    value = graph["cos"].inputs[0]
    assert_close(value.data, result)
    assert_close(value.grad, result_grad)
    assert_close(graph["x"].output.grad, x_grad)
    assert_close(graph["sin"].output.grad, x_grad / x.cos())
    assert "sin" in ancestors(value)
    assert len(set(ops(graph))) == len(ops(graph))


def test_a_tensor_subclass():
    class Tagged(torch.Tensor):
        pass

    model, x = mlp(), randn(2, 4, grad=True)
    graph = traced(lambda x: model(x.sin().as_subclass(Tagged)), x)
    hidden = model[0](x.sin())
    grads = torch.autograd.grad(total(model[1:](hidden)), [x, hidden])
    assert [op for op in ops(graph) if "alias" not in op.lower()][:4] == [
        "sin",
        "linear",
        "tanh",
        "linear",
    ]
    assert "x" in ancestors(graph.outputs[0])
    assert_close(graph["x"].output.grad, grads[0])
    assert_close(graph["linear"].output.grad, grads[1])


def test_each_output_of_an_op_has_its_own_gradient():
    def function(x):
        a, _, c = x.chunk(3)
        return (2 * a + 5 * c).sum()

    grads = [v.grad for v in gw.trace(function, randn(3), backward=True)["chunk"].outputs]
    assert (grads[0], grads[1], grads[2]) == ([2], None, [5])


def test_an_input_with_a_history_keeps_it():
    model, x = mlp(), randn(2, 4)
    hidden = model[:2](x)
    graph = traced(model[2], hidden)
    assert [value.name for value in graph.inputs] == ["input"]
    hidden.retain_grad()
    total(model[2](hidden)).backward()
    assert_close(graph.inputs[0].grad, hidden.grad)


def test_a_recording_shows_its_own_backward_passes_added_up():
    model, x = mlp(), randn(2, 4)
    total(model(x)).backward()
    once = model[0].weight.grad.clone()
    with gw.record(model) as graph:
        loss = total(model(x))
        loss.backward(retain_graph=True)
        loss.backward()
    assert_close(graph["0.weight"].output.grad, 2 * once)
    assert_close(graph["linear_1"].output.grad, 4 * model(x))
    assert_close(model[0].weight.grad.numpy(), 3 * once)


def test_sums_beyond_the_budget_are_right_or_missing():
    model, x = mlp(), randn(2, 4)
    with gw.record(model, max_bytes=0) as graph:
        loss = total(model(x))
        loss.backward(retain_graph=True)
        loss.backward()
    norm = model[0].weight.grad.norm().item()
    assert graph["0.weight"].output.grad_stats.norm == pytest.approx(norm)
    assert graph["tanh"].output.grad_stats is None
    assert "max_bytes" in graph.notes[0]


def test_a_gradient_penalty_does_not_mix_with_the_gradients():
    model, x = mlp(), randn(2, 4, grad=True)
    with gw.record(model) as graph:
        (slope,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
        total(slope).backward()
    assert_equals(graph["grad"].output.data, slope)
    assert_equals(graph["0.weight"].output.grad, model[0].weight.grad)
    assert_equals(graph.inputs[0].grad, x.grad)


def test_autograd_grad_alone_gives_gradients():
    model, x = mlp(), randn(2, 4)
    with gw.record(model) as graph:
        hidden = model[0](x)
        (grad,) = torch.autograd.grad(total(hidden.tanh()), hidden)
    assert_equals(graph["linear"].output.grad, grad)
    assert_close(graph["tanh"].output.grad, 2 * hidden.tanh())


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_modes(mode):
    model, x = nn.Sequential(*mlp(), nn.ReLU(inplace=True)), randn(2, 4)
    with mode():
        expected = model[:3](x).float()
        graphs = [gw.trace(model, x), traced(model, x)]
        with gw.record(model) as graph:
            model(x)
    for one in (*graphs, graph):
        assert_equals(one["linear_1"].output.data, expected)
    assert graphs[1]["0.weight"].output.grad.any()


def test_backward_on_a_batch_from_inference_mode():
    model = nn.Linear(4, 1)
    with torch.inference_mode():
        graph = gw.trace(model, randn(3, 4), backward=lambda y: y.sum())
    assert_close(graph["weight"].output.grad, randn(3, 4).sum(0, keepdim=True))


def test_a_sparse_gradient():
    table, ids = nn.Embedding(6, 2, sparse=True), torch.tensor([1, 1, 4])
    graph = traced(table, ids)
    total(table(ids)).backward()
    assert_close(graph["weight"].output.grad, table.weight.grad.to_dense())


def test_a_loss_without_a_history_is_refused():
    with pytest.raises(gw.GraphWidgetError, match="nothing to differentiate"):
        gw.trace(lambda x: x.detach().sum(), randn(2), backward=True)


@pytest.mark.parametrize(
    ("function", "op", "positions"),
    [
        (lambda x: x.exp() + x.sqrt() + x.sin(), "sqrt", (0,)),
        (lambda x: x.exp() + torch.where(x > 0, (x + 1) / x, 0), "div", (0, 1)),
        (lambda x: x.exp() + torch.linalg.vector_norm(x[:1]).sqrt() * x, "mul", ()),
    ],
)
def test_ops_say_where_they_sent_a_gradient_that_is_not_finite(function, op, positions):
    x = torch.tensor([0.0, 1.0], requires_grad=True)
    graph = gw.trace(function, x, backward=lambda y: y.sum())
    assert facts.NONFINITE_GRADS.of(graph["exp"]) in ((), None)
    assert (facts.NONFINITE_GRADS.of(graph[op]) or ()) == positions
    assert graph.find_nonfinite().node.op == (op if positions else "sqrt")
