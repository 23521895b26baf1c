"""`trace` leaves no mark, `record` changes no bit, and weights are shown as they ran."""

import copy
import gc
import pickle
import random
import threading
import types
import weakref

import numpy as np
import pytest

import graphwidget as gw
from tests.capture.pytorch.helpers import (
    assert_close,
    assert_equals,
    installed,
    mlp,
    nn,
    ops,
    randn,
    seeded,
    torch,
)
from tests.libraries import need

pytestmark = pytest.mark.usefixtures("keeping")

checkpoint = need("torch.utils.checkpoint").checkpoint


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout())
        self.frozen = nn.BatchNorm1d(4).eval()
        self.spectral = nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4))
        self.table = nn.Embedding(3, 4, max_norm=0.1)
        self.register_buffer("replaced", torch.zeros(4))
        self.register_buffer("averaged", torch.zeros(4))
        self.generator = torch.Generator()

    def forward(self, x, fail=False):
        x = self.spectral(self.frozen(self.layers(x.mul_(2)))) + self.table(torch.tensor(0))
        self.replaced = self.replaced + 1
        self.averaged[:2].add_(x.mean())
        self.frozen.weight.data = self.frozen.weight.data * 2
        self.layers.eval()
        self.layers[0].bias.data.numpy()[:] = 7
        self.layers[0].weight.requires_grad = False
        self.frozen.bias = nn.Parameter(self.frozen.bias + 1)
        noise = torch.rand(1, generator=self.generator) + random.random() + np.random.rand()
        return x @ (x if fail else x.T) + noise


def state_of(model, x):
    tensors = [x, *model.state_dict(keep_vars=True).values()]
    return (
        [(id(t), t.tolist(), t.requires_grad, t.grad is None or t.grad.tolist()) for t in tensors],
        [t._version for t in tensors],
        [module.training for module in model.modules()],
        (torch.get_rng_state().tolist(), model.generator.get_state().tolist()),
        (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]),
        installed(model),
    )


@pytest.mark.parametrize("fail", [False, True])
def test_trace_leaves_no_mark(fail):
    model, x = seeded(Restless), randn(5, 4)
    model.layers[0].weight.grad = torch.ones(4, 4)
    before = state_of(model, x)
    graph = gw.trace(model, (x, fail), backward=lambda y: y.sum(), errors="keep")
    assert (graph.error is not None) == fail
    assert state_of(model, x) == before


def test_trace_undoes_a_whole_training_step():
    model, x = mlp(), randn(2, 4)
    model(x).sum().backward()
    before = [(weight.tolist(), weight.grad.tolist()) for weight in model.parameters()]

    def step(x):
        model(x).sum().backward()
        optimizer = torch.optim.SGD(model.parameters(), lr=1, fused=True)
        optimizer.step()
        optimizer.zero_grad()

    gw.trace(step, x)
    assert [(weight.tolist(), weight.grad.tolist()) for weight in model.parameters()] == before


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("earlier_steps", [0, 1])
def test_trace_leaves_an_optimizers_state(earlier_steps, fused):
    def step(x):
        model(x).sum().backward()
        optimizer.step()

    def state():
        return [{key: t.tolist() for key, t in s.items()} for s in optimizer.state.values()]

    model, x = mlp(), randn(2, 4)
    optimizer = torch.optim.Adam(model.parameters(), fused=fused)
    for _ in range(earlier_steps):
        step(x)
    before = state()
    gw.trace(step, x)
    assert state() == before


def test_trace_leaves_its_arguments():
    def step(x, cache):
        cache.layers[0].keys = torch.cat([cache.layers[0].keys, x.requires_grad_()])
        cache.layers.append(None)
        cache.length += 1

    x, keys = randn(1, 4), randn(2, 4)
    cache = types.SimpleNamespace(layers=[types.SimpleNamespace(keys=keys)], length=2)
    assert gw.trace(step, (x, cache))["cat"].output.shape == (3, 4)
    assert (x.requires_grad, len(cache.layers), cache.length) == (False, 1, 2)
    assert cache.layers[0].keys is keys


@pytest.mark.parametrize(
    ("function", "backward"),
    [
        (lambda h: h.relu_().sum(), True),
        (lambda h: h[1:].mul_(3), False),
        (lambda h: h.sin().sum(), True),
        (lambda h: h.sin().sum().backward(), False),
        (lambda h: checkpoint(torch.sin, h, use_reentrant=True).sum(), True),
    ],
)
@pytest.mark.parametrize("retains", [False, True])
def test_trace_leaves_the_history_of_an_argument(function, backward, retains):
    x = randn(3, 4, grad=True)
    h = x.sin()
    if retains:
        h.retain_grad()
    pending = h.square().sum()
    gw.trace(function, h, backward=backward)
    assert x.grad is None
    assert not retains or h.grad is None
    (pending + h.sum()).backward()
    assert_close(x.grad.numpy(), (2 * x.sin() + 1) * x.cos())


def test_trace_does_not_keep_borrowed_weights():
    model = nn.Sequential(nn.BatchNorm1d(4))
    own = model.state_dict(keep_vars=True)
    borrowed = {name: tensor.detach().clone() for name, tensor in own.items()}
    gw.trace(lambda x: torch.func.functional_call(model, borrowed, x), randn(3, 4))
    assert all(tensor is own[name] for name, tensor in model.state_dict(keep_vars=True).items())


@pytest.mark.filterwarnings("ignore")
def test_trace_restores_buffers_that_a_kernel_resized():
    observer = torch.ao.quantization.default_fused_per_channel_wt_fake_quant()
    before = {name: tensor.tolist() for name, tensor in observer.named_buffers()}
    gw.trace(observer, randn(3, 4))
    assert {name: tensor.tolist() for name, tensor in observer.named_buffers()} == before


@pytest.mark.parametrize("convert", [torch.Tensor.to_sparse, lambda x: x.expand(2, 3)])
def test_trace_restores_odd_arguments(convert):
    x = convert(torch.ones(3))
    gw.trace(lambda x: x.zero_(), x)
    assert x.to_dense().eq(1).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_trace_does_not_write_to_a_read_only_file(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(3))
    x = torch.from_numpy(np.load(tmp_path / "x.npy", mmap_mode="r"))
    assert gw.trace(lambda x: x * x.numpy().max(), x).outputs[0].data.tolist() == [1, 1, 1]


def test_earlier_captures_do_not_change_a_later_one():
    def summary(graph):
        return [(n.name, n.cluster and n.cluster.path, n.output.data.tolist()) for n in graph]

    model, x = mlp(), randn(2, 4)
    first = gw.trace(model, x)
    gw.trace(model[0], x)
    with pytest.raises(RuntimeError):
        gw.trace(model, randn(2, 5))
    assert summary(gw.trace(model, x)) == summary(first)


def test_an_interrupt_cleans_up():
    def interrupt(*_):
        raise KeyboardInterrupt

    model = nn.Sequential(nn.BatchNorm1d(4), nn.Tanh())
    model[1].register_forward_hook(interrupt)
    before = installed(model)
    with pytest.raises(KeyboardInterrupt):
        gw.trace(model, randn(3, 4), errors="keep")
    assert not model[0].running_mean.any()
    with pytest.raises(KeyboardInterrupt), gw.record(model) as graph:
        model(randn(3, 4))
    assert installed(model) == before
    assert (graph.error, graph["tanh"].cluster.path) == (None, "1")


def by_hand(model):
    with torch.no_grad():
        for weight in model.parameters():
            weight -= 0.1 * weight.grad
            weight.grad.zero_()


@pytest.mark.parametrize(
    "update",
    [
        lambda model: torch.optim.AdamW(model.parameters()).step(),
        lambda model: torch.optim.AdamW(model.parameters(), fused=True).step(),
        lambda model: torch.optim.SGD(model.parameters(), lr=1, foreach=True).step(),
        by_hand,
    ],
)
def test_record_changes_no_bit_and_leaves_the_update_out(update):
    def step(model):
        model(x).square().sum().backward()
        grad = model[1].weight.grad.clone()
        nn.utils.clip_grad_norm_(model.parameters(), 0.01)
        update(model)
        return grad

    def build():
        return nn.Sequential(nn.Dropout(), nn.Linear(1100, 1100))

    x = randn(2, 1100)
    plain = seeded(build)
    weight = plain[1].weight.detach().clone()
    grad = step(plain)
    model = seeded(build)
    with gw.record(model) as graph:
        step(model)
    assert torch.equal(model[1].weight, plain[1].weight)
    assert ops(graph) == ["dropout", "linear", "square", "sum"]
    assert_equals(graph["1.weight"].output.data, weight)
    assert_equals(graph["1.weight"].output.grad, grad)


def test_a_second_step_in_one_recording_has_its_own_weights():
    model, x, weights = mlp(), randn(2, 4), []
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    with gw.record(model) as graph:
        for _ in range(2):
            optimizer.zero_grad()
            model(x).sum().backward()
            weights.append((model[0].weight.tolist(), model[0].weight.grad.tolist()))
            optimizer.step()
    used = [graph.find(cluster=path)[-1].inputs[1] for path in ("0", "0#2")]
    assert [(value.data.tolist(), value.grad.tolist()) for value in used] == weights


def fused_step(weight):
    weight.grad = torch.zeros_like(weight)
    weight.grad[777] = 1
    torch.optim.AdamW([weight], weight_decay=0, fused=True).step()


@pytest.mark.parametrize("summarized", [True, False])
@pytest.mark.parametrize(
    "change", [fused_step, lambda w: w.data.mul_(2), lambda w: w.detach()[3, 5].zero_()]
)
def test_a_new_weight_is_never_shown_as_the_one_that_ran(change, summarized):
    model = nn.Linear(1100, 1100)
    weight = model.weight.detach().clone()
    graph = gw.trace(lambda x: x @ model.weight.t(), randn(1, 1100))
    value, view = graph["t"].inputs[0], graph["t"].output
    assert (value.tensor.state, value.tensor.deferred) == ("live", True)
    earlier = value.data
    if summarized:
        assert value.stats is not None
        assert not value.tensor.deferred
    change(model.weight)
    assert (value.tensor.state, value.data, view.data) == ("changed", None, None)
    assert_equals(earlier, weight)
    assert (value.stats and value.stats.max) == (weight.max().item() if summarized else None)


def test_a_replaced_weight_is_still_shown():
    model = nn.Linear(1100, 1100)
    weight = model.weight.detach().clone()
    graph = gw.trace(model, randn(1, 1100))
    model.weight.data = model.weight.data * 2
    assert_equals(graph["weight"].output.data, weight)


def test_reads_and_other_threads_are_not_recorded():
    model, x = nn.Linear(1100, 1100), randn(2, 1100)
    earlier = gw.trace(model, x, backward=lambda y: y.sum())
    with gw.record() as graph:
        thread = threading.Thread(target=model, args=(x,))
        thread.start()
        thread.join()
        for node in earlier:
            assert node.output.data.size and node.output.stats and node.output.tensor.preview.size
        gw.Graph().input("x", x)
    assert (graph.nodes, dict(graph.clusters)) == ((), {})


def test_memory_stays_within_the_budget_and_statistics_are_whole():
    psutil = pytest.importorskip("psutil")
    process, sizes = psutil.Process(), []

    def chain(x):
        for _ in range(40):
            x = x + 1
            sizes.append(process.memory_info().rss)
        return x

    graph = gw.trace(chain, torch.zeros(2 << 20), max_bytes=16 << 20)
    assert max(sizes) - sizes[0] < 100 << 20
    assert sum(n.output.data.nbytes for n in graph if n.output.data is not None) <= 16 << 20
    assert [node.output.stats.mean for node in graph] == list(range(41))
    assert graph[20].output.tensor.preview.tolist() == [20] * 16


@pytest.mark.parametrize("capture", ["trace", "record"])
def test_dropping_the_graph_frees_the_activations(capture):
    model, x, references = mlp(), randn(2, 4), []
    model[1].register_forward_hook(
        lambda _, __, y: references.extend([weakref.ref(y), weakref.ref(y.untyped_storage())])
    )
    if capture == "trace":
        graph = gw.trace(model, x, backward=lambda y: y.sum())
    else:
        with gw.record(model) as graph:
            loss = model(x).sum()
            loss.backward()
        del loss
    references.append(weakref.ref(graph))
    del graph
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))])
def test_a_graph_can_be_copied(duplicate):
    model, x = nn.Sequential(nn.Linear(1100, 1100), nn.ReLU(inplace=True)), randn(2, 1100)
    graph = duplicate(gw.trace(model, x, max_bytes=20_000))
    assert_equals(graph["0.weight"].output.data, model[0].weight)
    assert graph["relu"].output.stats.max == model(x).max().item()


def test_a_loop_of_traces_does_not_pile_up_dropped_graphs(monkeypatch):
    monkeypatch.setattr("graphwidget.collector.COLLECT_AFTER_BYTES", 1 << 20)
    gc.disable()
    try:
        graphs = [weakref.ref(gw.trace(torch.exp, torch.ones(1 << 20))) for _ in range(2)]
        assert graphs[0]() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("max_bytes", [0, 1 << 30])
def test_reading_numbers_leaves_the_users_memory_resizable(max_bytes):
    """FSDP frees weights by resizing them, and `out=` grows its target."""
    model, x = nn.Linear(1100, 1100), torch.randn(2, 1100)
    held = []

    def run(x):
        y = model(x)
        held.extend([y, y.long(), y > 0, y.log(), y.bfloat16().T])
        return y.sum()

    g = gw.trace(run, x, backward=True, max_bytes=max_bytes)
    assert all(node.output.stats for node in g)
    gw.GraphView(g).snapshot()
    assert all(t.untyped_storage().resizable() for t in (*model.parameters(), x, *held))


def test_numbers_read_during_a_recording_survive_writes_and_pin_nothing():
    x = torch.arange(6.0)
    with gw.record() as g:
        y = x * 2
        value = g.find(op="mul")[0].output
        early, backwards = value.data, value.tensor.read((slice(None, None, -1),))
        y.add_(1)
        assert y.untyped_storage().resizable()
    for numbers in (early, backwards[::-1], value.data):
        np.testing.assert_array_equal(numbers, np.arange(6) * 2)


def test_a_recording_still_frees_cycles_and_leaves_the_collector_as_it_was():
    usual, freed = gc.get_threshold(), []

    def run(x):
        cycle = [x + 1]
        cycle.append(cycle)
        weakref.finalize(cycle[0], freed.append, True)
        del cycle
        for _ in range(5000):
            x = x + 1
        assert freed
        return x

    gw.GraphView(gw.trace(run, torch.ones(1))).close()
    with pytest.raises(gw.GraphWidgetError):
        gw.GraphView(no_such_trait=1)
    assert gc.get_threshold() == usual
    try:
        with gw.record():
            gc.set_threshold(123, 4)
        assert gc.get_threshold()[:2] == (123, 4)
    finally:
        gc.set_threshold(*usual)
