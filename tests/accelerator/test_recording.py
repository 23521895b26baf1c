"""What a recording may cost a device, and what it shows when the device fails."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import assert_close, assert_equals, mlp, nn, ops, randn, seeded
from tests.libraries import need

torch = need("torch")
ALLOWED_MIB = 64
BUDGETS = pytest.mark.parametrize("max_bytes", [0, 1 << 30])


def wide(layers=5):
    """Each weight takes 16 MiB."""
    return seeded(lambda: nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(layers))))


def assert_same_stats(stats, expected):
    scale = 1e-5 * expected.std
    assert dataclasses.astuple(stats) == pytest.approx(dataclasses.astuple(expected), 1e-4, scale)


@BUDGETS
def test_results_go_to_the_host_without_a_wait_for_each(max_bytes, usage):
    def chain(x):
        for _ in range(12):
            x = x + 1
        return x

    x = torch.zeros(4 << 20).to("gpu")
    _, plain_peak, _, _ = usage(lambda: chain(x))
    graph, peak, held, waits = usage(lambda: gw.trace(chain, x, max_bytes=max_bytes))
    assert (peak <= plain_peak + ALLOWED_MIB, held) == (True, 0)
    assert waits <= 2
    assert [node.output.stats.mean for node in graph] == list(range(13))
    assert {node.output.device for node in graph} == {"gpu:0"}
    assert not max_bytes or (graph.outputs[0].data == 12).all()


@BUDGETS
@pytest.mark.parametrize("view", [lambda x: x[:, 1:], lambda x: x[:1].expand(4608, -1), torch.t])
def test_a_large_value_is_read_in_pieces(view, max_bytes, usage):
    x = randn(4608, 4608)
    on_device = view(x.to("gpu"))
    graph, peak, held, _ = usage(lambda: gw.trace(lambda x: x, on_device, max_bytes=max_bytes))
    assert (peak <= ALLOWED_MIB, held) == (True, 0)
    assert_same_stats(graph.inputs[0].stats, gw.Graph().input("x", view(x)).stats)
    assert not max_bytes or np.array_equal(graph.inputs[0].data, view(x).numpy())


def test_a_live_weight_is_read_in_pieces(usage):
    model = nn.Linear(4608, 4608)
    expected = gw.Graph().input("weight", model.weight)
    weight = gw.trace(model.to("gpu"), randn(1, 4608).to("gpu"))["weight"].output
    (stats, data), peak, held, _ = usage(lambda: (weight.stats, weight.data))
    assert (peak <= ALLOWED_MIB, held) == (True, 0)
    assert_same_stats(stats, expected.stats)
    assert np.array_equal(data, expected.data)
    model.weight.data.mul_(2)
    assert (weight.data, weight.stats) == (None, stats)


def test_views_share_one_copy_until_a_write():
    def f(x):
        h = x * 2
        views = [h.t(), h[1:], h[:, ::2]]
        h.add_(1)
        return [*(view.neg() for view in views), h.t()]

    x = randn(64, 64)
    graph, expected = gw.trace(f, x.to("gpu")), gw.trace(f, x)
    for node in expected:
        np.testing.assert_array_equal(graph[node.name].output.data, node.output.data)
    assert np.shares_memory(graph["mul"].output.data, graph["t"].output.data)


@BUDGETS
@pytest.mark.parametrize("capture", ["trace", "record", "trace of a step"])
def test_gradients_that_add_up_stay_within_the_bound(capture, max_bytes, usage):
    model, x = wide().to("gpu"), randn(2, 2048).to("gpu")
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def step(x):
        for _ in range(2):
            model(x).sum().backward()
        optimizer.step()

    def recorded():
        with gw.record(model, max_bytes=max_bytes) as graph:
            step(x)
        return graph

    step(x)
    _, plain_peak, _, _ = usage(lambda: step(x))
    [expected] = torch.autograd.grad(model(x).sum(), model[0].weight)
    expected = expected.cpu() * (1 if capture == "trace" else 2)
    captures = {
        "trace": lambda: gw.trace(model, x, backward=torch.sum, max_bytes=max_bytes),
        "record": recorded,
        "trace of a step": lambda: gw.trace(step, x, max_bytes=max_bytes),
    }
    graph, peak, held, waits = usage(captures[capture])
    assert (peak <= plain_peak + ALLOWED_MIB, held) == (True, 0)
    assert waits <= 4
    weight = graph["0.weight"].output
    if max_bytes:
        assert_close(weight.grad, expected)
    elif capture == "trace":
        assert weight.grad_stats.norm == pytest.approx(expected.double().norm().item(), rel=1e-4)


def test_dropped_gradients_of_two_passes_have_the_statistics_of_their_sum():
    model, x = mlp().to("gpu"), randn(2, 4).to("gpu")
    with gw.record(model, max_bytes=0) as graph:
        for scale in (1, 2):
            model(x * scale).sum().backward()
    expected = gw.Graph().input("grad", model[0].weight.grad.cpu()).stats
    assert_same_stats(graph["0.weight"].output.grad_stats, expected)


def test_opening_a_view_waits_a_few_times(usage):
    model = seeded(lambda: nn.Sequential(*(nn.Linear(600, 600) for _ in range(24))))
    expected = gw.Graph().input("weight", model[-1].weight).stats
    graph = gw.trace(model.to("gpu"), randn(2, 600).to("gpu"), backward=torch.sum)

    def open_and_summarize():
        view = gw.GraphView(graph)
        view._frame.summarize(60)
        view.close()

    _, peak, _, waits = usage(open_and_summarize)
    assert (peak <= ALLOWED_MIB, waits <= 4) == (True, True)
    assert not graph["23.weight"].output.tensor.deferred
    assert_same_stats(graph["23.weight"].output.stats, expected)


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.Adam])
def test_an_optimizer_that_steps_in_a_hook_is_undone(optimizer):
    model, x = mlp().to("gpu"), randn(2, 4).to("gpu")
    optimizers = {weight: optimizer([weight], lr=1) for weight in model.parameters()}
    for weight in optimizers:
        weight.register_post_accumulate_grad_hook(lambda w: optimizers[w].step())
    before = [weight.tolist() for weight in model.parameters()]
    graph = gw.trace(lambda x: model(x).sum().backward(), x)
    assert [weight.tolist() for weight in model.parameters()] == before
    assert not any(optimizer.state for optimizer in optimizers.values())
    assert graph["0.weight"].output.data.tolist() == before[0]


@BUDGETS
def test_the_users_own_copy_is_read_only_once_it_has_arrived(max_bytes):
    def f(x):
        return torch.zeros(1000).copy_(x * 2, non_blocking=True)

    graph = gw.trace(f, torch.full((1000,), 617.0).to("gpu"), max_bytes=max_bytes)
    assert (graph.outputs[0].stats.min, graph.outputs[0].stats.max) == (1234, 1234)


def assert_shows_and_saves(graph, folder):
    gw.GraphView(graph).close()
    graph.save(folder / "graph.html")
    graph.save(folder / "graph.gw")
    assert len(gw.load(folder / "graph.gw")) == len(graph)


@pytest.mark.parametrize("delay", [0, 2, 10_000])
@BUDGETS
def test_a_device_side_assert_leaves_what_reached_the_host(delay, max_bytes, gpu, tmp_path):
    model = nn.Sequential(nn.Embedding(3, 1100), nn.Linear(1100, 1100), nn.BatchNorm1d(1100))
    model, ids = model.to("gpu"), torch.tensor([1, 7]).to("gpu")
    gpu.report_delay = delay
    graph = gw.trace(model, ids, errors="keep", backward=torch.sum, max_bytes=max_bytes)
    assert "device-side assert" in graph.error.message
    assert "CUDA may report an error late" in graph.error.message
    assert graph.inputs[0].stats.max == 7
    assert all(node.output.stats is None for node in graph if node.kind == "op")
    assert_shows_and_saves(graph, tmp_path)


def test_a_live_weight_on_a_failed_device_is_not_called_changed(gpu):
    model = nn.Linear(1100, 1100).to("gpu")
    weight = gw.trace(model, randn(1, 1100).to("gpu"))["weight"].output
    gpu.launches_left = 0
    assert (weight.tensor.state, weight.data, weight.stats) == ("absent", None, None)


def test_running_out_of_memory_leaves_a_graph(gpu, tmp_path):
    x = randn(1 << 20).to("gpu")
    gpu.limit = gpu.used + 3 * x.nbytes
    graph = gw.trace(lambda x: x.sin().repeat(8), x, errors="keep")
    assert (graph.error.node.op, "out of memory" in graph.error.message) == ("repeat", True)
    assert_close(graph["sin"].output.data, randn(1 << 20).sin())
    assert_shows_and_saves(graph, tmp_path)


def test_our_own_allocation_that_fails_only_drops_the_value(gpu, tmp_path):
    x = randn(1 << 20).to("gpu")
    gpu.limit = gpu.used + 2 * x.nbytes + 1000
    graph = gw.trace(lambda x: x.sin().cos().sum(), x, max_bytes=0)
    assert (graph.error, graph["cos"].output.stats) == (None, None)
    assert graph["sum"].output.stats.max == pytest.approx(randn(1 << 20).sin().cos().sum())
    assert "out of memory" in graph.notes[0]
    assert_shows_and_saves(graph, tmp_path)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))])
def test_a_copy_of_the_graph_needs_no_device(duplicate, usage):
    model = nn.Linear(1100, 1100)
    weight = model.weight.detach().clone()
    graph = gw.trace(model.to("gpu"), randn(2, 1100).to("gpu"), max_bytes=14_000)
    twin, _, held, _ = usage(lambda: duplicate(graph))
    assert (held, twin.outputs[0].stats) == (0, graph.outputs[0].stats)
    assert_equals(twin["weight"].output.data, weight)


def dispatched(model):
    places = {str(i): "gpu:0" if i == 0 else "cpu" for i in range(len(model))}
    return need("accelerate").dispatch_model(model, places, main_device="gpu:0")


def offloaded(model):
    return need("accelerate").cpu_offload(model, torch.device("gpu:0"))


@BUDGETS
@pytest.mark.parametrize("offload", [dispatched, offloaded])
def test_an_offloaded_model_stays_offloaded_and_shows_as_itself(offload, max_bytes, usage):
    def twice(x):
        return model(model(x))

    x, model = randn(2, 2048), wide(6)
    with torch.no_grad():
        expected = gw.trace(twice, x)
        model, x = offload(wide(6)), x.to("gpu")
        _, plain_peak, _, _ = usage(lambda: twice(x))
        graph, peak, held, _ = usage(lambda: gw.trace(twice, x, max_bytes=max_bytes))
    assert (peak <= plain_peak + ALLOWED_MIB, held) == (True, 0)
    assert [(n.name, n.cluster and n.cluster.path) for n in graph] == [
        (n.name, n.cluster and n.cluster.path) for n in expected
    ]
    for node in expected:
        assert_same_stats(graph[node.name].output.stats, node.output.stats)
    assert graph["linear_3"].source.file == __file__
    assert model[-1].weight.is_meta


def test_an_offloaded_model_has_gradients():
    plain, x = mlp(), randn(2, 4)
    graph = gw.trace(offloaded(mlp()), x, backward=torch.sum)
    plain(x).sum().backward()
    assert ops(graph) == ["to", "linear", "tanh", "linear", "to", "sum"]
    assert_close(graph["0.weight"].output.grad, plain[0].weight.grad)
