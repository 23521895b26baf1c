"""What the table says of an op, held against what the op did."""

import numpy as np
import pytest

import graphwidget as gw
from graphwidget.analysis import ops
from graphwidget.analysis.ops import Category
from tests.libraries import need

X = np.random.default_rng(0).normal(size=(3, 3, 3)).astype("float32")
SHARED = {
    "matmul": lambda xp, x: x @ x[0],
    "vector": lambda xp, x: x[0, 0] @ x,
    "einsum": lambda xp, x: xp.einsum("a...c,dc->d...a", x, x[1]),
    "implicit": lambda xp, x: xp.einsum("cb,ab", x[0], x[1]),
    "tensordot": lambda xp, x: xp.tensordot(x, x, ([0, 2], [1, 0])),
    "swapaxes": lambda xp, x: xp.swapaxes(x, 0, -1),
    "moveaxis": lambda xp, x: xp.moveaxis(x, 0, 2),
    "T": lambda xp, x: x[0].T,
    "slice": lambda xp, x: x[:, 1:, ::2],
    "sum": lambda xp, x: x.sum(1),
    "sums": lambda xp, x: xp.sum(x, (0, -1)),
}


def recomputed(node):
    """The op's result, from nothing but what the table reads off it."""
    if found := ops.product(node):
        letters = {s: i for i, s in enumerate(found.sizes())}
        terms = [[letters[s] for s in term] for term in (*found.subscripts, found.result)]
        pairs = zip(found.factors, terms, strict=False)
        result = np.einsum(*(item for v, term in pairs for item in (v.data, term)), terms[-1])
        return result + (0 if found.bias is None else found.bias.data)
    if order := ops.permutation(node):
        return node.inputs[0].data.transpose(order)
    if found := ops.selection(node):
        x, index = found
        return x.data[tuple(item.data if isinstance(item, gw.Value) else item for item in index)]
    if widths := ops.padding(node):
        return np.pad(node.inputs[0].data, widths)
    assert ops.meaning(node) == (Category.REDUCTION, "sum")
    return node.inputs[0].data.sum(ops.axes_of(node))


def assert_understood(graph):
    result = graph.outputs[0]
    np.testing.assert_allclose(recomputed(result.producer), result.data, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("case", SHARED)
@pytest.mark.parametrize("library", ["numpy", "torch", "jax.numpy"])
def test_one_reading_for_every_framework(library, case):
    xp = need(library)
    assert_understood(gw.trace(lambda x: SHARED[case](xp, x), xp.asarray(X)))


def test_pytorch_spellings():
    torch = need("torch")
    functional, ids = torch.nn.functional, torch.tensor([2, 0])
    for function in (
        lambda x: functional.linear(x, x[0], x[1, 1]),
        lambda x: torch.baddbmm(x[0], x, x),
        lambda x: functional.bilinear(x[0], x[1], x),
        lambda x: x[0].transpose(0, 1),
        lambda x: x.permute(1, 2, 0),
        lambda x: x.mT,
        lambda x: torch.outer(x[0, 0], x[1, 1]),
        lambda x: x.narrow(1, -2, 2),
        lambda x: x.select(2, 1),
        lambda x: x.index_select(1, ids),
        lambda x: x[..., ids, None],
        lambda x: functional.embedding(ids, x[0]),
        lambda x: functional.pad(x, (1, 0, 0, 2)),
    ):
        assert_understood(gw.trace(function, torch.tensor(X)))


def test_a_shared_spelling_is_told_apart_by_its_arguments():
    torch = need("torch")
    graph = gw.trace(lambda x: (x.max(1), torch.max(x, x), x.repeat(1, 2, 1)), torch.tensor(X))
    names = [ops.meaning(node).name for node in graph.nodes if node.kind == "op"]
    assert names == ["max", "maximum", "tile"]


def test_only_changes_shape():
    torch = need("torch")

    def function(x):
        return x.mT.contiguous().view(9, 3), x.view(torch.int32), x[1:], x.detach(), x.double()

    graph = gw.trace(function, torch.tensor(X))
    found = [node.op for node in graph.nodes if ops.only_changes_shape(node)]
    assert found == ["mT", "contiguous", "view"]


def test_arguments_that_make_no_sense_give_none():
    graph = gw.trace(lambda x: x.sum(1), X)
    node = graph.outputs[0].producer
    node.attrs["axis"] = 7
    assert ops.axes_of(node) is None
    assert ops.product(node) is ops.attention(node) is ops.convolution(node) is None
