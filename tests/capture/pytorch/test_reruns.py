"""`keep=`, `recompute`, `rerun` and `profile`, against hooks and autograd, bit for bit."""

import copy
import pickle

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.model.facts.costs import TIMES
from tests.libraries import need

torch, nn = need("torch"), need("torch.nn")
checkpoint = need("torch.utils.checkpoint").checkpoint

X = torch.randn(6, 8, generator=torch.Generator().manual_seed(0))
SIZE = X.nbytes


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.drop, self.shortcut = nn.Linear(8, 8), nn.Dropout(0.3), nn.Identity()

    def forward(self, x, inside=lambda h: h):
        return self.drop(inside(self.fc(x).relu_())) + self.shortcut(x)


class Net(nn.Module):
    def __init__(self, reentrant=None):
        super().__init__()
        torch.manual_seed(0)
        self.first = nn.Linear(8, 8)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.reentrant = reentrant

    def forward(self, x):
        x = self.first(x)
        for block in (*self.blocks, self.blocks[0]):
            if self.reentrant is None:
                x = block(x)
            else:
                x = checkpoint(block, x, use_reentrant=self.reentrant)
        return x


def loss(y):
    return y.square().sum()


def traced(model, **options):
    torch.manual_seed(1)
    return gw.trace(model, X, backward=loss, **options)


def equal(array, tensor):
    if tensor is None:
        assert array is None
    else:
        np.testing.assert_array_equal(array, tensor.detach().numpy())


def assert_like_plain_run(graph, model):
    torch.manual_seed(1)
    y = model(X)
    loss(y).backward()
    equal(graph.outputs[0].data, y)
    for name, weight in model.named_parameters():
        equal(graph[name].output.grad, weight.grad)


def on_call(number, change):
    calls = iter(range(99))
    return lambda module, args, result: change(result) if next(calls) == number else None


def ablate(h):
    h[:, 2] = 0
    return h


@pytest.mark.parametrize("reentrant", [None, False, True])
@pytest.mark.parametrize(
    ("target", "module", "call", "change"),
    [
        ("blocks.1.fc", "blocks.1.fc", 0, lambda h: ablate(h.clone())),
        ("blocks.0#2.fc", "blocks.0.fc", 1, lambda h: h * 0.5),
        ("blocks.1.shortcut", "blocks.1.shortcut", 0, torch.zeros_like),
        ("blocks.1", "blocks.1", 0, torch.tanh),
    ],
)
def test_an_edited_module_equals_a_hook(reentrant, target, module, call, change):
    model, hooked = Net(reentrant), Net()
    graph = traced(model)
    torch.manual_seed(77)
    edited = graph.rerun({target: change})
    hooked.get_submodule(module).register_forward_hook(on_call(call, change))
    assert_like_plain_run(edited, hooked)
    assert edited.clusters[target].output.producer.op == "edit"
    assert edited.clusters[target].output.grad is not None
    assert all(weight.grad is None for weight in model.parameters())
    comparison = gw.compare(graph, edited)
    assert comparison.first.op == "edit"
    assert all(row.a and row.b for row in comparison.rows if (row.b or row.a).producer.op != "edit")


@pytest.mark.parametrize("reentrant", [None, False, True])
def test_an_edited_op_that_writes_in_place(reentrant):
    edited = traced(Net(reentrant)).rerun({"relu__1": ablate})
    by_hand = Net()
    by_hand.blocks[1].register_forward_pre_hook(
        lambda _, args: (*args, lambda h: ablate(h.clone()))
    )
    assert_like_plain_run(edited, by_hand)


@pytest.mark.parametrize("reentrant", [None, False, True])
def test_an_edited_weight_equals_a_model_with_that_weight(reentrant):
    model, by_hand = Net(reentrant), Net()
    graph, before = traced(model), copy.deepcopy(model.state_dict())
    edited = graph.rerun({"blocks.0.fc.weight": lambda w: w * 2})
    by_hand.blocks[0].fc.weight.data *= 2
    by_hand.blocks[0].fc.weight.register_hook(lambda grad: grad * 2)
    assert_like_plain_run(edited, by_hand)
    assert all(torch.equal(weight, before[name]) for name, weight in model.state_dict().items())
    assert not edited.notes


def test_a_write_through_a_view_follows_the_edit():
    def f(x):
        y = x * 2
        y[0].add_(1)
        return y

    expected = X * 2
    expected[0] = 7
    equal(gw.trace(f, X).rerun({"add_": 7}).outputs[0].data, expected)


def test_an_edit_draws_no_random_number_of_the_call():
    graph = traced(Net())
    edited = graph.rerun({"first": lambda h: h + 0 * torch.randn_like(h)})
    np.testing.assert_array_equal(edited.outputs[0].data, graph.outputs[0].data)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_call_runs_again_in_its_own_modes(mode):
    model = Net()
    with mode():
        whole, graph = gw.trace(model, X), gw.trace(model, X, max_bytes=0)
    graph.recompute("blocks.1.fc")
    np.testing.assert_array_equal(*(g.clusters["blocks.1.fc"].output.data for g in (graph, whole)))
    assert graph.rerun({"first.weight": 0}).clusters["first"].output.stats.std < 0.5


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_key_value_cache_is_as_it_was():
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "vocab_size": 30}
    config = transformers.LlamaConfig(num_hidden_layers=2, num_attention_heads=2, **sizes)
    model, ids = transformers.LlamaForCausalLM(config).eval(), torch.tensor([[1, 2, 3, 4]])
    with torch.no_grad():
        cache = model(ids[:, :3], past_key_values=transformers.DynamicCache()).past_key_values
        twin = copy.deepcopy(cache)
        graph = gw.trace(model, ids[:, 3:], {"past_key_values": cache})
        model(ids[:, 3:], past_key_values=cache)
        edited = graph.rerun({"model.layers.0.self_attn": 0})
        model.model.layers[0].self_attn.register_forward_hook(lambda m, a, y: (y[0] * 0, *y[1:]))
        equal(edited.outputs[0].data, model(ids[:, 3:], past_key_values=twin).logits)
    assert cache.get_seq_length() == 4
    assert not edited.notes


def change_weight(model, x):
    model.first.weight.data[3, 3] += 1e-3


def replace_weight(model, x):
    model.first.weight = nn.Parameter(model.first.weight.flip(0))


@pytest.mark.parametrize("max_bytes", [0, 3 * SIZE])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (change_weight, "weight 'first.weight' has"),
        (replace_weight, "weight 'first.weight' has"),
        (lambda model, x: x.copy_(x.flip(0)), "input 'x' has changed"),
        (lambda model, x: model.eval(), "the model is now in eval mode"),
        (lambda model, x: setattr(model.blocks[1].drop, "p", 0.2), "p=0.2, where it had 0.3"),
        (lambda model, x: model.double(), "was float32.* is now float64"),
        (lambda model, x: model.first.register_forward_hook(lambda m, a, y: -y), "now runs neg"),
    ],
)
def test_recompute_names_what_has_changed(change, cause, max_bytes):
    model, x = Net(), X.clone()
    graph = gw.trace(model, x, backward=loss, max_bytes=max_bytes)
    change(model, x)
    with pytest.raises(gw.GraphWidgetError, match=cause + "|now raises" * ("float" in cause)):
        graph.recompute("blocks.1")
    assert graph.clusters["blocks.1"].output.data is None


def test_a_rerun_says_that_the_weights_have_moved_on():
    model = Net()
    graph = traced(model)
    change_weight(model, X)
    with pytest.warns(RuntimeWarning, match="more than its edits: the weight 'first.weight'"):
        assert "first.weight" in graph.rerun({"blocks.1": 0}).notes[-1]


@pytest.mark.parametrize(("size", "is_rounding"), [(1e-6, True), (1e-1, False)])
def test_kernels_that_are_not_deterministic(size, is_rounding):
    def kernel(x):
        y = x.clone()
        with torch._C.DisableTorchFunction():
            y.data.mul_(1 + size * next(draws))
        return y.exp()

    draws = iter([0, 1])
    graph = gw.trace(kernel, X, max_bytes=0)
    if is_rounding:
        graph.recompute("exp")
        assert any("not deterministic" in note for note in graph.notes)
    else:
        with pytest.raises(gw.GraphWidgetError, match="other statistics"):
            graph.recompute("exp")


def test_recomputed_values_make_room_for_each_other():
    graph, whole = traced(Net(), max_bytes=0), traced(Net())
    assert "not kept: see recompute()" in repr(graph)
    for node in graph.find(op="linear"):
        graph.recompute(node)
        assert [n for n in graph.find(op="linear") if n.output.data is not None] == [node]
        np.testing.assert_array_equal(node.output.grad, whole[node.name].output.grad)
    assert graph["linear"].output.stats == whole["linear"].output.stats
    assert "recompute(name)" in graph.notes[-1]


def test_a_saved_or_pickled_graph_has_the_recomputed_value_and_no_call(tmp_path):
    graph = gw.trace(lambda x: x.exp().tanh(), X, max_bytes=0)
    graph.recompute("exp")
    graph.save(tmp_path / "a.gw")
    for twin in (gw.load(tmp_path / "a.gw"), pickle.loads(pickle.dumps(graph))):
        equal(twin["exp"].output.data, X.exp())
        with pytest.raises(gw.GraphWidgetError, match="keep="):
            twin.recompute("tanh")


def kept_bytes(graph):
    values = [node.output for node in graph.nodes if node.kind != "parameter"]
    tensors = [t for v in values for t in (v.tensor, v.grad_tensor) if t and t.state == "kept"]
    return sum({t.description.storage: t.read().nbytes for t in tensors}.values())


@pytest.mark.parametrize(
    "keep",
    ["blocks.?", ["blocks.0", "blocks.1"], lambda n: n.op == "add" and "#" not in n.cluster.path],
)
@pytest.mark.parametrize("how", ["trace", "function", "record", "watch"])
def test_keep_has_values_and_gradients_first(how, keep):
    model, whole = Net(), traced(Net())
    options = {"keep": keep, "max_bytes": 4 * SIZE}
    torch.manual_seed(1)
    if how in ("trace", "function"):
        graph = traced(model if how == "trace" else lambda x: model(x), **options)
    elif how == "record":
        with gw.record(model, **options) as graph:
            loss(model(X)).backward()
    else:
        with gw.watch(model, **options) as view:
            loss(model(X)).backward()
            torch.optim.SGD(model.parameters(), 0.1).step()
        graph = view.graph
    for path in ("blocks.0", "blocks.1"):
        value, expected = graph.clusters[path].output, whole.clusters[path].output
        np.testing.assert_array_equal(value.data, expected.data)
        np.testing.assert_array_equal(value.grad, expected.grad)
    assert kept_bytes(graph) <= 4 * SIZE
    assert graph.clusters["first"].output.stats == whole.clusters["first"].output.stats


def test_a_pattern_that_matches_nothing_is_reported():
    with pytest.warns(RuntimeWarning, match=r"keep='block.1' matches no .* 'blocks.1'"):
        graph = traced(Net(), keep=["block.1", "first"])
    assert len(graph.notes) == 1
    with pytest.raises(TypeError, match="keep must be a glob"):
        traced(Net(), keep=[3])


def test_profile_times_every_op_and_leaves_no_mark():
    model = Net()
    graph, state = traced(model), torch.get_rng_state()
    graph.profile(2)
    times = [TIMES.of(node) for node in graph.nodes if node.kind == "op"]
    assert all(entry.seconds > 0 and entry.backward_seconds > 0 for entry in times)
    assert torch.equal(torch.get_rng_state(), state)
    assert all(weight.grad is None for weight in model.parameters())
    assert "medians of 2 runs" in graph.notes[-1]


def test_profile_counts_the_sum_of_a_shared_weights_gradients(monkeypatch):
    class Sums(need("torch.utils._python_dispatch").TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            Sums.count += func in (torch.ops.aten.add.Tensor, torch.ops.aten.add_.Tensor)
            return func(*args, **(kwargs or {}))

    layer = nn.Linear(8, 8, bias=False)
    graph = gw.trace(lambda x: layer(layer(x)).sum(), X, backward=True)
    monkeypatch.setattr("graphwidget.capture.core.stopwatch.Clock.mark", lambda _: Sums.count)
    with Sums():
        graph.profile(1)
    assert graph.cost.backward_seconds == 1


class Layers(nn.Module):
    def __init__(self, in_a_row):
        super().__init__()
        self.layers, self.in_a_row = nn.ModuleList(nn.Linear(8, 8) for _ in range(3)), in_a_row

    def forward(self, x):
        states = [x]
        for layer in self.layers:
            states.append(layer(states[-1] if self.in_a_row else x))
        return torch.stack(states[1:])


def test_the_result_of_a_list_of_layers_is_the_lasts():
    graph = gw.trace(Layers(in_a_row=True), X)
    assert graph.clusters["layers"].output is graph.clusters["layers.2"].output
    assert graph.rerun({"layers": 0}).outputs[0].data.any((1, 2)).tolist() == [True, True, False]
    with pytest.raises(gw.GraphWidgetError, match="'layers' has 3 results"):
        gw.trace(Layers(in_a_row=False), X).rerun({"layers": 0})


@pytest.mark.parametrize("x", [X, X.numpy()], ids=["torch", "numpy"])
def test_a_view_is_not_edited_at_the_cost_of_a_write(x):
    def through_the_view(x):
        y = x * 2
        row = y[0]
        row += 1
        return y

    def to_its_base(x):
        y = x * 2
        row = y[0]
        y += 1
        return row * 1

    def to_the_view_alone(x):
        row = (x * 2)[0]
        row += 1
        return row

    for function in (through_the_view, to_its_base):
        with pytest.raises(gw.GraphWidgetError, match="'getitem' is a view"):
            gw.trace(function, x).rerun({"getitem": 0})
    assert gw.trace(to_the_view_alone, x).rerun({"getitem": 0}).outputs[0].data.tolist() == [1] * 8


@pytest.mark.parametrize("x", [torch.arange(400.0), np.arange(400.0)], ids=["torch", "numpy"])
def test_recompute_notices_a_new_order_in_a_dropped_input(x):
    graph = gw.trace(lambda x: -x, x, max_bytes=0)
    x[[100, 200]] = x[[200, 100]]
    with pytest.raises(gw.GraphWidgetError, match="input 'x' has changed"):
        graph.recompute(graph.outputs[0])


def test_a_rerun_points_to_the_line_that_called_the_model():
    graph = gw.trace(nn.Linear(8, 8), X)
    assert graph.rerun({"input": 0})["linear"].source.text == "graph = gw.trace(nn.Linear(8, 8), X)"


def test_a_setting_that_changed_after_the_edit_is_named():
    model = nn.Sequential(nn.Linear(8, 8), nn.LeakyReLU(0.1))
    graph = gw.trace(model, X)
    model[1].negative_slope = 0.9
    with pytest.warns(RuntimeWarning, match="negative_slope=0.9"):
        graph.rerun({"0": lambda h: h * 2})
