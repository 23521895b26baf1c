"""Parameters, and saved bytes against `saved_tensors_hooks`."""

import pytest

import graphwidget as gw
from tests.analysis.costs.references import counted_flops, hooked_bytes
from tests.capture.pytorch.helpers import nn, randn, torch
from tests.libraries import need

checkpoint = need("torch.utils.checkpoint").checkpoint
reads_packed = pytest.mark.skipif(
    not hasattr(torch._C._autograd.SavedTensor, "data"), reason="This PyTorch would have to unpack"
)


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x * x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * ctx.saved_tensors[0] * grad


def convolutional():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2), nn.Dropout()
    return nn.Sequential(*layers), randn(2, 3, 8, 8)


MODELS = {
    "convolutional": convolutional,
    "attention": lambda: (nn.TransformerEncoderLayer(8, 2, 12), randn(5, 2, 8)),
    "recurrent": lambda: (nn.GRU(3, 4), randn(5, 2, 3)),
    "in place on a view": lambda: (nn.Sequential(nn.Linear(3, 4), nn.ReLU(True)), randn(5, 2, 3)),
}


@pytest.mark.parametrize("name", MODELS)
def test_saved_bytes(name):
    model, x = MODELS[name]()
    expected = hooked_bytes(lambda: model(x), model.parameters())
    assert gw.trace(model, x).cost.saved_bytes == expected > 0
    assert (
        gw.trace(model, x, backward=lambda y: y[0].sum(), max_bytes=0).cost.saved_bytes == expected
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["gpt2", "llama", "t5", "resnet"])
def test_architectures(name):
    suite = need("tests.suites.test_architectures")
    [(auto, inputs)] = [(a, i) for a, names, i in suite.FAMILIES if name in names.split()]
    model = getattr(suite.transformers, auto).from_config(suite.tiny_config(name))
    cost = gw.trace(model, kwargs=inputs).cost
    assert cost.saved_bytes == hooked_bytes(lambda: model(**inputs), model.parameters())
    assert cost.flops == counted_flops(lambda: model(**inputs))
    assert cost.parameters == sum(weight.numel() for weight in model.parameters())
    assert not cost.not_counted


def test_each_part_counts_a_storage_once():
    graph = gw.trace(nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2)), randn(10, 3))
    assert [cluster.cost.saved_bytes for cluster in graph.clusters.values()] == [120, 160, 160]
    assert graph.cost.saved_bytes == 280


@reads_packed
def test_a_custom_function():
    x = randn(10, grad=True)
    graph = gw.trace(lambda x: Cube.apply(x).sin(), x)
    assert graph.cost.saved_bytes == hooked_bytes(lambda: Cube.apply(x).sin()) == 80
    assert graph["sin"].cost.saved_bytes == 40


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_holds_its_input_and_is_not_run_again(reentrant):
    runs, x = [], randn(10, grad=True)

    def block(x):
        runs.append(1)
        return x.sin().exp().tanh()

    graph = gw.trace(lambda x: checkpoint(block, x * 2, use_reentrant=reentrant).sum(), x)
    assert len(runs) == 1
    assert graph.cost.saved_bytes == (None if reads_packed.args[0] else 40)


def test_none_without_autograd():
    model, x = convolutional()
    with torch.no_grad():
        assert gw.trace(model, x).cost.saved_bytes is None
    assert gw.trace(abs, x.numpy()).cost.saved_bytes is None


def test_a_weight_counts_once_if_it_is_shared_or_updated():
    model = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 9))
    model[1].weight = model[0].weight
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with gw.record(model) as graph:
        for _ in range(2):
            model(torch.arange(3)).sum().backward()
            optimizer.step()
    assert graph.cost.parameters == 45
    assert [graph.clusters[path].cost.parameters for path in "01"] == [36, 45]


def test_costs_survive_a_file(tmp_path):
    model, x = convolutional()
    model[0].requires_grad_(False)
    graph = gw.trace(model, x, backward=torch.sum)
    graph.profile(1)
    graph.save(tmp_path / "run.gw")
    assert gw.load(tmp_path / "run.gw").cost == graph.cost
    parts = [*graph.clusters.values(), graph["sum"]]
    assert graph.cost.seconds == pytest.approx(sum(part.cost.seconds for part in parts))
    assert graph.clusters["1"].cost.backward_seconds > 0
