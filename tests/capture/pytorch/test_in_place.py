"""In-place ops, and writes through views."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphwidget as gw
from tests.capture.pytorch.helpers import (
    ancestors,
    assert_close,
    assert_equals,
    nn,
    ops,
    randn,
    seeded,
    torch,
)

pytestmark = pytest.mark.usefixtures("keeping")


def test_assigned_rows_reach_the_output():
    def function(a, b):
        both = torch.zeros(2, 3)
        both[0] = a
        both[1].copy_(b)
        return both

    a, b = randn(3, grad=True), randn(3, seed=2, grad=True)
    graph = gw.trace(function, (a, b), backward=lambda y: y.square().sum())
    assert {"a", "b"} <= ancestors(graph.outputs[0])
    assert not graph["zeros"].output.data.any()
    assert_equals(graph.outputs[0].data, torch.stack([a, b]))
    assert_equals(graph["b"].output.grad, 2 * b)
    assert (graph["setitem"].overwrites, graph["copy_"].overwrites) == (0, 0)


@pytest.mark.parametrize("shape", [(5, 4), (2, 5, 4)])
def test_linear_keeps_its_negatives_and_its_gradient(shape):
    model, x = seeded(lambda: nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace=True))), randn(*shape)
    graph = gw.trace(model, x, backward=lambda y: 3 * y.sum())
    before = model[0](x)
    assert_equals(graph["linear"].output.data, before)
    assert_equals(graph["linear"].output.grad, 3.0 * (before > 0))
    assert_equals(graph["relu"].output.grad, torch.full_like(before, 3))
    assert graph["relu"].overwrites == 0


def test_a_write_reaches_just_the_views_that_it_overlaps():
    def function(x):
        base = x.clone()
        left, right, row = base[:, 0], base[:, 1], base[0]
        left.exp_()
        return right + 1, row + 1

    right, row = gw.trace(function, randn(3, 2)).outputs
    assert "exp_" not in ancestors(right)
    assert "exp_" in ancestors(row)


@pytest.mark.parametrize(
    "write",
    [
        lambda h: h.data.mul_(2),
        lambda h: h.detach().mul_(2),
        lambda h: torch.mul(h, 2, out=h),
        lambda h: torch._foreach_mul_([h], 2),
        lambda h: torch.ops.aten.mul_.Scalar(h, 2),
        lambda h: np.multiply(h.numpy(), 2, out=h.numpy()),
        lambda h: setattr(h, "data", h * 2),
        lambda h: h.__imul__(2),
    ],
)
def test_no_way_of_writing_changes_an_earlier_value(write):
    def function(x):
        h = x.exp()
        write(h)
        return h + 1

    x = randn(3)
    graph = gw.trace(function, x)
    assert_equals(graph["exp"].output.data, x.exp())
    assert_equals(graph["add"].inputs[0].data, x.exp() * 2)
    assert "exp" in ancestors(graph.outputs[0])


def test_reshaping_in_place():
    graph = gw.trace(lambda x: x.exp().unsqueeze_(0).t_() + 1, randn(3))
    assert [node.output.shape for node in graph] == [(3,), (3,), (1, 3), (3, 1), (3, 1)]


def test_reshaping_a_view_in_place_is_no_write_to_its_base():
    def function(x):
        base = x * 2
        view = base[1:]
        return 10 * view.sum() + 3 * view.unsqueeze_(0).sum() + 100 * base.sum()

    graph = gw.trace(function, randn(4, 3, grad=True), backward=True)
    assert_equals(graph["getitem"].output.grad, torch.full((3, 3), 13.0))
    assert_equals(graph["unsqueeze_"].output.grad, torch.full((1, 3, 3), 3.0))


def test_a_write_through_an_expanded_view():
    def function(x):
        base = x * 2
        base[:1].expand(5, 3)[0] = 0
        return base.sum()

    graph = gw.trace(function, randn(2, 3, grad=True), backward=True)
    assert graph["x"].output.grad.tolist() == [[0, 0, 0], [2, 2, 2]]


def test_writes_after_the_recording_change_nothing():
    x = randn(3, grad=True)
    original = x.detach().clone()
    with gw.record() as graph:
        kept = x.exp()
        view = (x * 2)[1:]
        (x + 1).sum().backward()
    for tensor in (x, kept, view, x.grad):
        tensor.data.zero_()
    assert ops(graph) == ["exp", "mul", "getitem", "add", "sum"]
    assert_equals(graph["x"].output.data, original)
    assert_equals(graph["exp"].output.data, original.exp())
    assert_equals(graph["mul"].output.data, original * 2)
    assert graph["x"].output.grad.tolist() == graph["add"].output.grad.tolist() == [1, 1, 1]


def test_values_that_share_memory_say_so():
    graph = gw.trace(
        lambda x: [x.exp().t().neg().neg() for _ in range(20)], randn(2, 2), max_bytes=0
    )
    storages = [node.output.tensor.description.storage for node in graph]
    assert storages[1] == storages[2]
    assert len(set(storages)) == len(storages) - 20


VIEWS = [
    lambda t: t.transpose(0, 1),
    lambda t: t[: (len(t) + 1) // 2],
    lambda t: t[len(t) // 2 :],
    lambda t: t[:, ::2],
    lambda t: t.view_as(t),
    lambda t: t.diagonal().unsqueeze(0),
]
FRESH = [lambda t, u: t * 1.5 + u.sum(), lambda t, u: t - u.mean(), lambda t, u: t.clone().sin()]
WRITES = [
    lambda t, u: t.mul_(-0.5),
    lambda t, u: t.add_(u.sum()),
    lambda t, u: t.clamp_(min=0.1),
    lambda t, u: t.__setitem__(0, u.mean()),
    lambda t, u: t.copy_(u.sum().expand_as(t)),
    lambda t, u: t.masked_fill_(t > 0, 0.3),
]
STEPS = [*VIEWS, *FRESH, *WRITES]
programs = st.lists(
    st.tuples(st.integers(0, len(STEPS) - 1), st.integers(0, 9), st.integers(0, 9)),
    min_size=1,
    max_size=10,
)


def run(program, x):
    tensors = [x * 1]
    for step, first, second in program:
        t, u = tensors[first % len(tensors)], tensors[second % len(tensors)]
        if STEPS[step] in WRITES:
            STEPS[step](t, u)
        else:
            tensors.append(STEPS[step](t) if STEPS[step] in VIEWS else STEPS[step](t, u))
    return sum((t * (i + 1)).cos().sum() for i, t in enumerate(tensors))


class Oracle(torch.overrides.TorchFunctionMode):
    """Copies each op's result, and adds a zero to it whose gradient is then that result's."""

    def __init__(self):
        super().__init__()
        self.values, self.probes = [], []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        tensor = args[0] if func.__name__ == "__setitem__" else result
        if isinstance(tensor, torch.Tensor):
            self.values.append(tensor.detach().clone())
            is_view = tensor._base is not None and tensor is not args[0]
            has_probe = tensor.is_floating_point() and not is_view
            self.probes.append(torch.zeros_like(tensor, requires_grad=True) if has_probe else None)
            if has_probe:
                tensor.add_(self.probes[-1])
        return result


@settings(max_examples=150)
@given(programs)
def test_random_programs_give_pytorchs_values_and_gradients(program):
    x = randn(4, 3).double().requires_grad_()
    graph = gw.trace(lambda x: run(program, x), x, backward=True)
    with Oracle() as oracle:
        loss = run(program, x)
    loss.backward()
    nodes = [node for node in graph if node.kind == "op" and node.op != "view_update"]
    for node, value, probe in zip(nodes, oracle.values, oracle.probes, strict=True):
        assert_equals(node.output.data, value)
        if probe is not None:
            assert_close(node.output.grad, probe.grad)
    assert_close(graph["x"].output.grad, x.grad)
    assert_edges_carry_the_numbers(graph)


@settings(max_examples=60)
@given(programs)
def test_recording_a_random_program_changes_no_bit_of_its_gradient(program):
    x = randn(4, 3, grad=True)
    (plain,) = torch.autograd.grad(run(program, x), x)
    with gw.record():
        run(program, x).backward()
    assert torch.equal(x.grad, plain)


def assert_edges_carry_the_numbers(graph):
    """A stale edge would show an operand from before a write."""
    for node in graph.find(op="mul"):
        assert_equals(node.output.data, torch.tensor(node.inputs[0].data) * node.attrs["other"])
    for node in graph.find(op="sum"):
        assert_close(node.output.data, torch.tensor(node.inputs[0].data).sum())


def test_views_that_lead_to_a_write_get_its_gradient():
    def function(x, in_place):
        views = [(x * 2).t()]
        views.append(views[0][1:])
        early = views[1].sum() + views[0].mean()
        for view in () if in_place else views:
            view.retain_grad()
        return early + (views[1].clamp_(min=0) if in_place else views[1].clamp(min=0)).sum(), views

    x = randn(2, 3, grad=True)
    loss, views = function(x, False)
    loss.backward()
    for max_bytes in (0, 1 << 20):
        graph = gw.trace(function, (x, True), backward=lambda y: y[0], max_bytes=max_bytes)
        for name, view in zip(("t", "getitem"), views, strict=True):
            assert_close(graph[name].output.grad_tensor.preview, view.grad)
