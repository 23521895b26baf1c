import contextlib
import gc
import weakref

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.model import facts
from tests.capture.pytorch.helpers import (
    assert_equals,
    installed,
    mlp,
    nn,
    ops,
    randn,
    seeded,
    torch,
)


def sampled(model, every=1, max_bytes=1 << 30, on_step=None):
    from graphwidget.capture.frameworks.torch.training.steps import sample_steps

    graphs = {}

    def keep(step, graph):
        assert step not in graphs
        assert torch._C._len_torch_function_stack() == 0
        graphs[step] = graph

    return graphs, sample_steps(model, every=every, max_bytes=max_bytes, on_step=on_step or keep)


def loss_at(model, seed):
    return model(randn(6, 4, seed=seed)).square().mean()


def train(model, optimizer, steps):
    for step in range(steps):
        optimizer.zero_grad()
        loss_at(model, step).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()


def noisy():
    layers = (
        nn.Linear(4, 8),
        nn.BatchNorm1d(8),
        nn.ReLU(inplace=True),
        nn.Dropout(),
        nn.Linear(8, 2),
    )
    return nn.Sequential(*layers)


@pytest.mark.parametrize("every", [1, 3])
def test_training_is_bit_identical_and_nothing_remains(every):
    plain = seeded(noisy)
    train(plain, torch.optim.AdamW(plain.parameters(), fused=True), 7)
    model = seeded(noisy)
    before = installed(model)
    graphs, watching = sampled(model, every)
    with watching:
        train(model, torch.optim.AdamW(model.parameters(), fused=True), 7)
    assert installed(model) == before
    assert list(graphs) == list(range(0, 7, every))
    assert len({tuple(node.name for node in graph) for graph in graphs.values()}) == 1
    for name, tensor in plain.state_dict().items():
        assert torch.equal(tensor, model.state_dict()[name])


@pytest.mark.parametrize("max_bytes", [1 << 30, 0])
def test_a_step_holds_the_weights_that_ran_and_their_update(max_bytes):
    model = seeded(lambda: nn.Sequential(nn.Linear(4, 1200), nn.Linear(1200, 1200)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    graphs, watching = sampled(model, max_bytes=max_bytes)
    expected = []
    with watching:
        for step in range(2):
            optimizer.zero_grad()
            weight = model[1].weight.detach().clone()
            loss_at(model, step).backward()
            optimizer.step()
            moved = (model[1].weight.detach() - weight).double().norm()
            expected.append((weight, model[1].weight.grad.clone(), moved / weight.double().norm()))
    for graph, (weight, grad, ratio) in zip(graphs.values(), expected, strict=True):
        value = graph["1.weight"].output
        assert facts.UPDATE_RATIO.of(value) == pytest.approx(ratio.item())
        assert value.stats.norm == pytest.approx(weight.double().norm().item())
        assert value.grad_stats.norm == pytest.approx(grad.double().norm().item())
        assert all(node.output.tensor.state != "live" for node in graph)
        assert ops(graph) == ["linear", "linear", "square", "mean"]
        if max_bytes:
            assert_equals(value.data, weight)
            assert_equals(value.grad, grad)


@pytest.mark.parametrize("no_grad", [True, False])
def test_evaluation_passes_are_no_steps(no_grad):
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    graphs, watching = sampled(model, 2)
    with watching:
        for _ in range(5):
            model.eval()
            with torch.set_grad_enabled(not no_grad):
                results = [model(randn(3, 4)) for _ in range(3)]
            train(model.train(), optimizer, 1)
    assert len(results) == 3
    assert list(graphs) == [0, 2, 4]
    assert all(ops(g) == ["linear", "tanh", "linear", "square", "mean"] for g in graphs.values())


def test_a_model_in_eval_mode_can_be_trained_between_evaluations():
    model = mlp().eval()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    graphs, watching = sampled(model)
    with watching:
        for _ in range(2):
            loss_at(model, 9).item()
            train(model, optimizer, 1)
    assert [ops(graph).count("tanh") for graph in graphs.values()] == [1, 1]


def test_accumulated_gradients_are_one_step():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    graphs, watching = sampled(model, 2)
    grads = []
    with watching:
        for batch in range(12):
            loss_at(model, batch).backward()
            if batch % 3 == 2:
                grads.append(model[0].weight.grad.clone())
                optimizer.step()
                optimizer.zero_grad()
    assert list(graphs) == [0, 2]
    assert_equals(graphs[2]["0.weight"].output.grad, grads[2])
    assert_equals(graphs[2].inputs[0].data, randn(6, 4, seed=8))


def test_two_calls_before_one_backward_are_both_shown():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    graphs, watching = sampled(model)
    with watching:
        (loss_at(model, 0) + loss_at(model, 1)).backward()
        optimizer.step()
    assert {"0", "0#2"} <= graphs[0].clusters.keys()


@pytest.mark.parametrize("fused", [False, True])
def test_steps_that_a_loss_scaler_skips_are_not_shown(fused):
    model = mlp()
    optimizer = torch.optim.Adam(model.parameters(), fused=fused)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20)
    graphs, watching = sampled(model)
    with watching:
        for step in range(10):
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.float16):
                loss = model(randn(6, 4, seed=step)).float().square().mean()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
    taken = int(optimizer.state[model[0].weight]["step"])
    assert 0 < taken < 10
    assert list(graphs) == list(range(taken))
    assert all(np.isfinite(graph["0.weight"].output.grad).all() for graph in graphs.values())


def test_a_nan_loss_is_shown_though_the_scaler_never_steps():
    model = mlp()
    optimizer, scaler = torch.optim.SGD(model.parameters()), torch.amp.GradScaler("cpu")
    graphs, watching = sampled(model)
    with watching:
        for step in range(3):
            scaler.scale((-loss_at(model, step)).log()).backward()
            scaler.step(optimizer)
            scaler.update()
        assert graphs[0]["log"].output.stats.nan == 1


@pytest.mark.parametrize("rate", [0.1, 0.0])
def test_a_loop_without_an_optimizer(rate):
    model = mlp()
    before = installed(model)
    graphs, watching = sampled(model, 2)
    with watching:
        for step in range(5):
            loss_at(model, step).backward()
            for weight in model.parameters():
                weight.data -= rate * weight.grad
                weight.grad = None
    assert installed(model) == before
    assert list(graphs) == [0, 2, 4]
    for step, graph in graphs.items():
        value = graph["0.weight"].output
        assert_equals(graph.inputs[0].data, randn(6, 4, seed=step))
        expected = pytest.approx(rate * value.grad_stats.norm / value.stats.norm, rel=1e-4)
        assert facts.UPDATE_RATIO.of(value) == (expected if rate else None)


def test_two_optimizers_make_one_step():
    model = mlp()
    optimizers = [torch.optim.SGD(model[i].parameters(), lr=0.1) for i in (0, 2)]
    graphs, watching = sampled(model)
    with watching:
        for step in range(3):
            loss_at(model, step).backward()
            for optimizer in optimizers:
                optimizer.step()
    assert list(graphs) == [0, 1, 2]
    assert all(facts.UPDATE_RATIO.of(g["2.weight"].output) > 0 for g in graphs.values())


def test_a_closure_is_recorded():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    graphs, watching = sampled(model)
    with watching:
        for _ in range(2):
            optimizer.step(lambda: loss_at(model, 0).backward())
    assert [facts.UPDATE_RATIO.of(graph["0.weight"].output) > 0 for graph in graphs.values()] == [
        True
    ] * 2


def test_the_many_passes_of_lbfgs_are_one_step():
    def closure():
        optimizer.zero_grad()
        loss = loss_at(model, 0)
        loss.backward()
        return loss

    model = mlp()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=3)
    weight = model[0].weight.detach().clone()
    graphs, watching = sampled(model)
    with watching:
        optimizer.step(closure)
    assert list(graphs) == [0]
    ratio = ((model[0].weight - weight).norm() / weight.norm()).item()
    assert facts.UPDATE_RATIO.of(graphs[0]["0.weight"].output) == pytest.approx(ratio)


def test_gradients_that_the_loop_assigns_make_a_step():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    graphs, watching = sampled(model)
    with watching:
        for step in range(2):
            model[0].weight.grad = torch.autograd.grad(loss_at(model, step), model[0].weight)[0]
            optimizer.step()
    assert_equals(graphs[1]["0.weight"].output.grad, model[0].weight.grad)


def test_a_model_may_return_an_object():
    class Policy(nn.Linear):
        def forward(self, x):
            return torch.distributions.Normal(super().forward(x), 1.0)

    model = Policy(4, 1)
    graphs, watching = sampled(model)
    with watching:
        model(randn(2, 4)).log_prob(randn(2, 1)).sum().backward()
    assert_equals(graphs[0]["weight"].output.grad, model.weight.grad)


@pytest.mark.parametrize("raises", [False, True])
def test_a_loop_that_gives_up_at_a_nan_loss_shows_that_step(raises):
    model = mlp()
    graphs, watching = sampled(model)
    with contextlib.suppress(ArithmeticError), watching:
        train(model, torch.optim.SGD(model.parameters()), 2)
        if (-loss_at(model, 2)).log().isnan() and raises:
            raise ArithmeticError
    assert graphs[2].find_nonfinite().node.op == "log"


def test_a_compiled_model_is_sampled():
    model = mlp()
    compiled = torch.compile(model, backend="eager")
    graphs, watching = sampled(compiled, 2)
    with watching:
        train(compiled, torch.optim.SGD(model.parameters(), lr=0.1), 3)
    assert [list(graph.clusters) for graph in graphs.values()] == [["0", "1", "2"]] * 2


def test_an_error_of_on_step_stops_the_loop():
    def refuse(step, graph):
        raise ArithmeticError(step)

    model = mlp()
    before = installed(model)
    with pytest.raises(ArithmeticError, match="0"), sampled(model, on_step=refuse)[1]:
        train(model, torch.optim.SGD(model.parameters()), 5)
    assert installed(model) == before


def test_an_op_that_raises_ends_its_step():
    model = mlp()
    graphs, watching = sampled(model)
    with pytest.raises(RuntimeError), watching:
        model(randn(2, 5))
    assert graphs[0].error.node.op == "linear"


def test_an_interrupt_removes_everything():
    model = mlp()
    before = installed(model)
    graphs, watching = sampled(model)
    with pytest.raises(KeyboardInterrupt), watching:
        loss_at(model, 0)
        raise KeyboardInterrupt
    assert installed(model) == before
    assert not graphs


def test_delivered_graphs_are_let_go():
    model, references = mlp(), []
    with sampled(model, on_step=lambda _, graph: references.append(weakref.ref(graph)))[1]:
        train(model, torch.optim.SGD(model.parameters()), 3)
        gc.collect()
        assert [reference() for reference in references] == [None] * 3


def test_trace_and_record_inside_a_watched_loop():
    model = mlp()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    before = installed(model)
    graphs, watching = sampled(model)
    with watching:
        loss = loss_at(model, 0)
        traced = gw.trace(model, randn(1, 4), backward=lambda y: y.sum())
        with gw.record(model):
            loss.backward()
        optimizer.step()
        with gw.record(model) as recorded:
            loss = loss_at(model, 1)
        loss.backward()
        optimizer.step()
    assert installed(model) == before
    assert [ops(graph).count("tanh") for graph in (*graphs.values(), traced, recorded)] == [1] * 4
