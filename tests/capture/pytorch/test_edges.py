"""Data that takes an unusual way keeps its edge, or leaves a note with the line."""

import copy
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwidget as gw
from tests.capture.pytorch.helpers import (
    ancestors,
    assert_close,
    assert_equals,
    has_cycle_when_folded,
    nn,
    ops,
    randn,
    seeded,
    torch,
)

pytestmark = pytest.mark.usefixtures("keeping")

F = nn.functional


@pytest.mark.parametrize("part", ["real", "imag"])
def test_setting_a_part_of_a_complex_tensor(part):
    def f(a):
        z = torch.zeros(3, dtype=torch.complex64)
        setattr(z, part, a)
        return getattr(z * 2, part)

    [result] = gw.trace(f, randn(3)).outputs
    assert "a" in ancestors(result)
    assert_equals(result.data, 2 * randn(3))


@pytest.mark.parametrize("of_input", [False, True])
@pytest.mark.parametrize(
    "alias",
    [
        copy.copy,
        torch.from_dlpack,
        torch.Tensor,
        lambda a: torch.from_dlpack(torch.utils.dlpack.to_dlpack(a)),
        lambda a: torch.from_numpy(a.numpy()),
    ],
)
def test_a_tensor_over_the_same_memory(alias, of_input):
    graph = gw.trace(lambda a: alias(a if of_input else a + 0) * 2, randn(3))
    assert "a" in ancestors(graph.outputs[0])
    assert "empty" not in ops(graph)


@pytest.mark.parametrize("norm", [nn.BatchNorm1d(4), nn.InstanceNorm1d(4, 1e-5, 0.1, False, True)])
def test_running_statistics_that_are_read_after_their_update(norm):
    def f(x):
        norm(x)
        return norm.running_mean * 2

    graph = gw.trace(f, randn(5, 4, 3))
    assert "x" in ancestors(graph.outputs[0])
    assert_close(graph.outputs[0].data, 0.2 * randn(5, 4, 3).mean((0, 2)))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * float(x.sum()),
        lambda x: x * x.sum().item(),
        lambda x: x[: int(x.argmax())],
        lambda x: torch.Tensor([x[0], x[1]]) + 1,
        lambda x: torch.tensor(x.tolist()),
        lambda x: torch.tensor(np.sin(x.numpy())),
    ],
)
def test_numbers_that_leave_pytorch_are_noted_with_their_line(f):
    [note] = gw.trace(f, randn(3)).notes
    assert f"{__file__}:{f.__code__.co_firstlineno}" in note


def test_a_branch_a_cast_and_a_logged_loss_need_no_note():
    def f(x):
        loss = x.float().sum() if x.sum() > 0 else x.mean()
        return loss, loss.item()

    assert gw.trace(f, randn(3)).notes == []


def test_a_write_by_numpy_is_noted():
    def f(x):
        h = x * 2
        h.numpy()[:] = 1
        return h + 1

    assert any("wrote" in note and "return h + 1" in note for note in gw.trace(f, randn(3)).notes)


@pytest.mark.parametrize(
    ("f", "order"),
    [
        (lambda a, b, c: torch.sub(other=a, input=b), "ba"),
        (lambda a, b, c: torch.addmm(mat2=a, input=b, mat1=c), "bca"),
        (lambda a, b, c: torch.addmm(c, mat2=a, mat1=b), "cba"),
        (lambda a, b, c: F.mse_loss(target=a, input=b), "ba"),
        (lambda a, b, c: F.linear(bias=a[0], weight=b, input=c), ["c", "b", "getitem"]),
        (lambda a, b, c: a.addcmul(tensor2=b, tensor1=c), "acb"),
        (lambda a, b, c: torch.add(out=a, other=b, input=c), "cba"),
    ],
)
def test_operands_are_in_the_order_of_the_signature(f, order):
    graph = gw.trace(f, (randn(2, 2), randn(2, 2), randn(2, 2)))
    assert [value.name for value in graph.outputs[0].producer.inputs] == list(order)


class Reaching(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.blocks = nn.ModuleList([nn.Sequential(nn.Linear(4, 4)), nn.Linear(4, 4)])
        self.function = forward

    def forward(self, x):
        return self.function(self, x)


@pytest.mark.parametrize(
    "forward",
    [
        lambda m, x: m.fc(x - m.fc.bias),
        lambda m, x: m.fc.to(x.dtype)(x),
        lambda m, x: m.fc.double()(x.double()),
        lambda m, x: m.blocks[0](m.fc(x @ m.blocks[0][0].weight)),
        lambda m, x: m.blocks[1](m.blocks[0](x)) + m.fc.bias,
        lambda m, x: (m.blocks[0](x), m.blocks[1](x + m.blocks[0][0].bias)),
    ],
)
def test_a_weight_read_outside_its_module_makes_no_cycle(forward):
    assert not has_cycle_when_folded(gw.trace(Reaching(forward), randn(2, 4)))


def test_a_weight_that_is_read_again_later_stays_in_its_module():
    graph = gw.trace(Reaching(lambda m, x: m.fc.to(x.dtype)(x) @ m.fc.weight), randn(2, 4))
    assert graph["fc.weight"].cluster.path == "fc"
    assert ops(graph) == ["linear", "matmul"]


SLICES = st.builds(slice, st.integers(0, 5), st.integers(0, 6), st.integers(1, 3))
PLACES = st.tuples(SLICES | st.integers(0, 5), SLICES)


@given(st.lists(PLACES, min_size=6, max_size=12, unique_by=str), PLACES)
def test_a_view_takes_in_just_the_writes_that_overlap_it(written, read):
    def f(x):
        h = x + 0
        view, targets = h[read], [h[place] for place in written]
        for target in targets:
            target.add_(1)
        return view * 2

    graph = gw.trace(f, torch.zeros(6, 6))
    cells = np.arange(36).reshape(6, 6)
    touching = [np.intersect1d(cells[place], cells[read]).size > 0 for place in written]
    expected = [
        node for node, touches in zip(graph.find(op="add_"), touching, strict=True) if touches
    ]
    update = graph.outputs[0].producer.inputs[0].producer
    taken = [value.producer for value in update.inputs[1:]]
    # Of several writes to the very same place, the last stands for all.
    assert set(taken) <= set(expected)
    assert {node.name for node in expected} <= ancestors(graph.outputs[0])


@pytest.mark.parametrize("rows_of", [lambda out: out, torch.t])
def test_writing_row_by_row_takes_work_and_memory_in_proportion(rows_of, monkeypatch):
    from graphwidget.capture.core.write_log import Extent

    def f(x):
        out = x + 0
        for row in rows_of(out):
            row.mul_(2)
        return out

    tests, overlaps = [], Extent.overlaps
    monkeypatch.setattr(Extent, "overlaps", lambda a, b: tests.append(1) or overlaps(a, b))
    x = randn(200, 200)
    graph = gw.trace(f, x, max_bytes=6 * x.nbytes)
    assert len(tests) < 2 * 200
    assert_equals(graph.outputs[0].data, 2 * x)


def test_swapped_tensors_keep_their_edges_and_are_swapped_back():
    from torch.utils import swap_tensors

    def f(x, y):
        a, b = x.sin(), y.cos()
        swap_tensors(a, b)
        swap_tensors(x, y)
        return a + 1, x + 1

    x, y = randn(3), randn(2, seed=2)
    first, second = gw.trace(f, (x, y)).outputs
    assert (ancestors(first), ancestors(second)) == ({"add", "cos", "y"}, {"add_1", "y"})
    assert_equals(first.data, y.cos() + 1)
    assert (x.shape, y.shape) == ((3,), (2,))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: F.mse_loss(x, x[:, :1]),
        lambda x: nn.MSELoss()(x, x[:, :1]),
        lambda x: torch.add(x, x, out=torch.empty(1)),
    ],
)
def test_a_warning_of_pytorchs_points_at_the_users_line(f):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        gw.trace(f, randn(3, 2))
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, f.__code__.co_firstlineno)]


@pytest.mark.parametrize("max_bytes", [0, 1 << 20])
def test_a_gradient_without_memory_is_zeros(max_bytes, tmp_path):
    def penalty(x):
        [slope] = torch.autograd.grad(x.abs().sum(), x, create_graph=True)
        return slope.square().sum()

    for f in (lambda x: x.sgn().sum(), lambda x: (x * 2)[1:].sgn().sum(), penalty):
        graph = gw.trace(f, randn(3, grad=True), backward=True, max_bytes=max_bytes)
        assert graph["x"].output.grad_stats.zeros == 3
        assert not max_bytes or graph["x"].output.grad.tolist() == [0, 0, 0]
        gw.GraphView(graph).close()
        graph.save(tmp_path / "zeros.gw")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_jagged_tensor_made_inside_the_call():
    def f(a, b):
        return torch.nested.nested_tensor([a, b], layout=torch.jagged) * 2

    first, second = (gw.trace(f, (torch.ones(1), torch.ones(2))) for _ in range(2))
    assert first.outputs[0].data.tolist() == [[2, 0], [2, 2]]
    assert {"a", "b"} <= ancestors(first.outputs[0])
    assert ops(first) == ops(second)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, a, b: F.batch_norm(x, a, b).square().sum(),
        lambda x, a, b: F.batch_norm(x, running_var=b, running_mean=a, training=True).sin().sum(),
        lambda x, a, b: F.cross_entropy(x, torch.tensor([0, 1, 2]), b),
        lambda x, a, b: (x * float(a.numpy().max())).sum(),
    ],
)
def test_arguments_that_cannot_be_differentiated(f):
    x, a, b = randn(3, 4), randn(4), randn(4).abs()
    graph = gw.trace(f, (x, a, b), backward=True)
    assert_close(graph["x"].output.grad, torch.autograd.grad(f(x.requires_grad_(), a, b), x)[0])


@pytest.mark.parametrize("training", [False, True])
def test_a_functional_call_with_a_state_dict(training):
    model = seeded(lambda: nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))).train(training)

    def f(state, x):
        return torch.func.functional_call(model, state, x).sin().sum()

    graph = gw.trace(f, (model.state_dict(), randn(3, 4)), backward=True)
    assert not model[1].running_mean.any()
    model(randn(3, 4)).sin().sum().backward()
    assert_close(graph["state.0.weight"].output.grad, model[0].weight.grad)


def test_a_detached_loss_keeps_its_graph():
    graph = gw.trace(lambda x: x.sin().detach().sum(), randn(3), backward=True, errors="keep")
    assert "nothing to differentiate" in graph.error.message
    assert ops(graph) == ["sin", "detach", "sum", "backward"]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda x: gw.trace(torch.add, x, x), r"trace\(fn, \(x, y\)\)"),
        (lambda x: gw.trace(torch.addcmul, x, x, x), r"trace\(fn, \(x, y\)\)"),
        (lambda x: gw.trace(torch.neg, input=x), r"kwargs=\{'input': \.\.\.\}"),
        (lambda x: gw.trace(torch.neg, x, backwards=True), "Did you mean 'backward'"),
    ],
)
def test_arguments_passed_as_to_the_model_are_explained(call, advice):
    with pytest.raises(TypeError, match=advice):
        call(randn(3))
