"""Names and labels through single ops, in every framework, with all sizes equal."""

import io
import random
from types import SimpleNamespace

import numpy as np
import pytest

import graphwidget as gw
from tests.analysis.axes.coded import CODED, LABELS, NAMES, check_moves, names_in
from tests.capture.pytorch.helpers import nn, torch
from tests.libraries import need

TORCH = SimpleNamespace(**{**vars(torch), "split": lambda x, n, axis: x.chunk(n, axis)})


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def test_pytorch():
    check_moves(lambda fn: gw.trace(fn, torch.tensor(CODED)), TORCH)


def test_numpy():
    check_moves(lambda fn: gw.trace(fn, CODED), np)


def test_jax():
    jnp = need("jax.numpy")
    check_moves(lambda fn: gw.trace(fn, jnp.asarray(CODED)), jnp)


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("jnp.var(x, 2)", "a b"),
        ("jnp.sort(x, 0)", "- b c"),
        ("jnp.flip(x, 1)", "a b c"),
        ("jnp.take(x, jnp.array([3, 0, 0, 1]), 1)", "a b c"),
        ("jnp.take_along_axis(x, jnp.zeros((4, 4, 4), int), 1)", "a - c"),
        ("jnp.fft.fft(x, axis=0)", "- b c"),
        ("jnp.diagonal(x, 0, 1, 2)", "- -"),
        ("jax.nn.one_hot(x, 4, axis=1)", "a - b c"),
    ],
)
def test_functions_that_jax_compiles_whole(code, names):
    jax = need("jax")
    graph = gw.trace(
        lambda x: eval(code, {"jax": jax, "jnp": jax.numpy, "x": x}), jax.numpy.array(CODED)
    )
    graph.name_axes("x", *NAMES)
    assert graph.outputs[0].axes == names_in(names)


def test_exported_program():
    def trace(fn):
        view = gw.GraphView(torch.export.export(Calling(fn), (torch.tensor(CODED),)))
        graph = view.graph
        view.close()
        return graph

    check_moves(trace, TORCH)


@pytest.mark.filterwarnings("ignore")
def test_onnx():
    onnx = need("onnx")

    def trace(fn):
        file = io.BytesIO()
        torch.onnx.export(Calling(fn), (torch.tensor(CODED),), file, dynamo=False)
        return gw.from_onnx(onnx.load_from_string(file.getvalue()), [CODED])

    check_moves(trace, TORCH)


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("x.flatten(1).unflatten(1, (4, 4))", "a b c"),
        ("x.permute(2, 0, 1).mT", "c b a"),
        ("x.unbind(1)[2]", "a c"),
        ("x[torch.arange(4), torch.tensor([3, 0, 0, 1])]", "a c"),
        ("x[:, [3, 0, 0, 1]]", "a b c"),
        ("x.sort(1).values", "a - c"),
        ("x.topk(4, 0).indices", "- b c"),
        ("torch.cat([torch.tensor([]), x], -2)", "a b c"),
        ("nn.functional.linear(x, torch.ones(4, 4))", "a b -"),
        ("x.as_strided((4, 4, 4), (1, 4, 16))", "- - -"),
        ("x.view(torch.int16)", "- - -"),
        ("torch.linalg.svd(x).U", "- - -"),
    ],
)
def test_pytorch_ops(code, names):
    graph = gw.trace(lambda x: eval(code, globals(), {"x": x}), torch.tensor(CODED))
    graph.name_axes("x", *NAMES)
    assert graph.outputs[0].axes == names_in(names)


def random_move(rng, x):
    a, b = rng.randrange(x.dim()), rng.randrange(x.dim())
    sizes = rng.choices([1, 2, 3, 4, 8, 16], k=rng.randint(1, 3))
    reshape = (
        f"x.reshape({', '.join(map(str, sizes))}, -1)" if x.numel() % np.prod(sizes) == 0 else "x"
    )
    moves = [
        f"x.transpose({a}, {b})",
        f"x[{':, ' * a}{rng.choice(['-1:', '-3:', '::2'])}]",
        f"x.flip({a})",
        f"x.roll(1, {a})",
        f"x.unsqueeze({a})",
        f"x.repeat_interleave(2, {a})",
        f"torch.cat([x, x.flip({a})], {a})",
        f"x.index_select({a}, torch.tensor([0, 0, {x.size(a) - 1}]))",
        f"x.select({a}, -1)" if x.dim() > 1 else "x",
    ]
    return rng.choice([*moves, *[reshape] * 4])


def test_no_chain_of_moves_gives_a_wrong_label():
    rng, checked = random.Random(0), 0
    for _ in range(120):
        steps, x = [], torch.tensor(CODED)
        with gw.record() as graph:
            for _ in range(6):
                steps.append(random_move(rng, x))
                x = eval(steps[-1])
        graph.name_axes(graph.inputs[0], *NAMES, labels=LABELS)
        for value in (node.output for node in graph if node.output.dtype == "float32"):
            for axis in range(len(value.shape)):
                for position, label in enumerate(value.labels(axis) or ()):
                    if label:
                        digit = 10 ** (2 - NAMES.index(label[0]))
                        found = np.take(value.data, position, axis) // digit % 10
                        assert {*found.ravel()} == {int(label[1])}, (steps, value, axis)
                        checked += 1
    assert checked > 3000
