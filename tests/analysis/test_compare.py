import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwidget as gw
from graphwidget import Graph
from graphwidget.analysis.compare import alignment
from graphwidget.tensors import SummaryTensor
from tests.analysis.graphs import apply, names

LOWEST = np.finfo(np.float32).min


def mlp(*, dtype=np.float64, scale=(1, 1, 1), extra=None, clusters=True):
    """`extra` is an op to insert after the first layer."""
    rng = np.random.default_rng(0)
    g = Graph("mlp")
    h = g.input("x", rng.normal(size=(4, 8)).astype(dtype))
    for number in range(3):
        with g.cluster(f"layer{number}" if clusters else "all"):
            weight = (rng.normal(size=(8, 8)) * scale[number] / 3).astype(dtype)
            h = apply("tanh", apply("matmul", h, g.parameter(f"w{number}", weight)))
            if extra and number == 0:
                h = apply(extra, h)
    g.output(h)
    return g


def chain(*ops):
    g = Graph()
    value = g.input("x", [0.5, 0.25])
    for op in ops:
        value = apply(op, value)
    g.output(value)
    return g


def single(a, b, grads=(None, None), **tolerances):
    graphs = Graph(), Graph()
    for g, data, grad in zip(graphs, (a, b), grads, strict=True):
        g.output(g.op("f", g.input("x"), data=data, grad=grad))
    return gw.compare(*graphs, **tolerances).rows[-1]


def having(result, status):
    return names(row.b or row.a for row in result.rows if row.status == status)


def test_equal_runs_match_everywhere():
    g = mlp()
    for result in (gw.compare(g, mlp()), gw.compare(g, g)):
        assert result.first is None
        assert {(row.status, row.error) for row in result.rows} == {("match", 0.0)}
        assert "no difference found" in repr(result)


def test_tolerance_follows_the_coarser_dtype():
    assert gw.compare(mlp(), mlp(dtype=np.float16)).first is None
    assert gw.compare(mlp(dtype=np.float32), mlp()).first is None
    assert gw.compare(mlp(), mlp(scale=(1, 1 + 1e-6, 1))).first.name == "w1"
    assert gw.compare(mlp(), mlp(dtype=np.float16), rtol=1e-6).first.name == "x"


def test_a_changed_weight_is_where_they_part():
    b = mlp(dtype=np.float16, scale=(1, 3, 1))
    result = gw.compare(mlp(), b)
    assert result.first is b["w1"]
    assert having(result, "match") == "x w0 matmul tanh w2"
    assert "part at 'w1' in layer1" in repr(result)
    errors = [row.error for row in result.worst(3)]
    assert errors == sorted((row.error for row in result.rows), reverse=True)[:3]


@pytest.mark.parametrize("clusters", [True, False])
def test_an_added_or_removed_op_shifts_nothing(clusters):
    plain, longer = mlp(clusters=clusters), mlp(extra="positive", clusters=clusters)
    added, removed = gw.compare(plain, longer), gw.compare(longer, plain)
    assert (having(added, "added"), having(added, "differs"), added.first) == ("positive", "", None)
    assert (names(removed.removed), having(removed, "differs")) == ("positive", "")


@pytest.mark.parametrize("op", ["negative", "tanh"])
def test_an_added_op_that_changes_the_numbers_is_where_they_part(op):
    b = mlp(extra=op, clusters=False)
    result = gw.compare(mlp(clusters=False), b)
    assert result.first is b[4]
    assert having(result, "added") == b[4].name
    pairs = [(row.a.producer, row.b.producer) for row in result.rows if row.a]
    assert all(theirs.id == ours.id - (ours.id > 4) for theirs, ours in pairs)


def test_a_changed_last_op_is_noticed():
    assert gw.compare(chain("exp", "sin"), chain("exp", "cos")).first.op == "cos"
    assert gw.compare(chain("exp"), chain("exp", "cos")).first.op == "cos"
    assert gw.compare(chain("exp", "cos"), chain("exp")).first.op == "exp"


def test_an_insertion_into_a_long_repetition_is_placed_exactly():
    ops = ["sin", "cos"] * 1_500
    result = gw.compare(chain(*ops), chain(*ops[:301], "positive", *ops[301:]))
    assert (having(result, "added"), result.removed, result.first) == ("positive", (), None)


def test_ops_match_by_their_operands_in_any_order_and_any_module():
    def run(order, module):
        g = Graph()
        x = g.input("x", [1.0, 2.0])
        with g.cluster(module):
            weights = {key: g.parameter(key, [float(ord(key))]) for key in order}
            made = {key: apply("sqrt", apply("multiply", x, weights[key])) for key in order}
        g.output(apply("subtract", made["q"], made["k"]))
        return g

    for other in (run("kq", "attn"), run("kq", "attention")):
        assert {row.status for row in gw.compare(run("qk", "attn"), other).rows} == {"match"}


def test_a_changed_argument_is_a_difference_of_the_same_op():
    graphs = Graph(), Graph()
    for g, factor in zip(graphs, (2, 3), strict=True):
        g.output(g.op("mul", g.input("x", 1.0), data=float(factor), attrs={"other": factor}))
    assert [row.status for row in gw.compare(*graphs).rows] == ["match", "differs"]


@pytest.mark.parametrize(
    "masks", [(LOWEST, -np.inf), (-1e9, -1e9), (-10_000, -9_984), (LOWEST, -65504)]
)
def test_masks_neither_differ_nor_hide_a_difference(masks):
    def masked(fill, score=1.0):
        g = Graph()
        mask = g.input("mask", np.array([0, 0, fill], np.float32))
        scores = apply("add", g.input("x", np.array([score, 2, 1], np.float32)), mask)
        g.output(apply("exp", scores))
        return g

    assert {row.error for row in gw.compare(*map(masked, masks)).rows} == {0}
    row = gw.compare(masked(masks[0]), masked(masks[1], score=1.5)).rows[-2]
    assert (row.b.name, row.status, row.error) == ("add", "differs", 0.25)


def test_a_large_number_that_masks_nothing_counts():
    assert single([-1e9, 1.0], [-1e10, 1.0]).status == "differs"


@pytest.mark.parametrize(
    ("a", "b", "status"),
    [
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0], "match"),
        ([np.nan, 1.0], [1.0, 1.0], "differs"),
        ([np.inf], [-np.inf], "differs"),
        ([7e4, 1.0], [np.inf, 1.0], "differs"),
        ([LOWEST, 1.0], [0.0, 1.0], "differs"),
        (-1e5, -1e6, "differs"),
        ([1e200, 1e200], [1e200, 2e200], "differs"),
        ([1e-200], [2e-200], "differs"),
        ([1.0, 2.0], [[1.0, 2.0]], "differs"),
        ([2**53], [2**53 + 1], "differs"),
        ([-10_000, 1], [-100_000, 1], "differs"),
        ([True, False], [1, 0], "match"),
        ([1j], [-1j], "differs"),
        (["a"], ["b"], "differs"),
        (["a"], ["a"], "match"),
        (np.zeros((0, 3)), np.zeros((0, 3)), "match"),
        ([0.0], [-0.0], "match"),
        ([1.0], None, "not compared"),
    ],
)
def test_odd_numbers(a, b, status):
    assert single(a, b).status == status


def test_one_wrong_element_among_many_is_found():
    a = np.random.default_rng(0).normal(size=300_000).astype(np.float32)
    b = a.copy()
    b[250_000] += 0.1
    row = single(a, b)
    assert (row.status, row.error) == ("differs", pytest.approx(0.1 / np.abs(a).max(), rel=1e-4))


def test_given_tolerances():
    assert single([1.0], [1.01], rtol=0.02).status == "match"
    assert single([1.0], [1.01], rtol=0, atol=0.02).status == "match"
    assert single([1.0], [1.01], rtol=0, atol=0.005).status == "differs"
    assert single([1.0], [1.0 + 1e-15], rtol=0, atol=0).status == "differs"
    assert single([1.0], [np.nan], rtol=np.inf, atol=np.inf).status == "differs"


def test_a_value_that_was_not_kept_is_not_compared():
    a, b = chain("exp"), chain("exp")
    for node in b:
        tensor = node.output.tensor
        node.output.tensor = SummaryTensor(tensor.description, tensor.stats, tensor.preview)
    result = gw.compare(a, b)
    assert {(row.status, row.error) for row in result.rows} == {("not compared", None)}
    assert "nothing could be compared" in repr(result)


def test_gradients():
    assert single(1.0, 1.0).grad_status is None
    assert single(1.0, 1.0, grads=(2.0, None)).grad_status == "not compared"
    a, b = chain("exp", "sin", "cos"), chain("exp", "sin", "cos")
    for node in a:
        node.output.grad = [1.0, 1.0]
        b[node.id].output.grad = [2.0, 2.0] if node.op in ("input", "exp") else [1.0, 1.0]
    result = gw.compare(a, b)
    assert [row.grad_error for row in result.rows] == pytest.approx([0.5, 0.5, 0, 0])
    assert result.first is b["sin"]


@pytest.mark.parametrize("options", [{"rtol": -1}, {"atol": "0"}, {"rtol": np.nan}])
def test_wrong_calls(options):
    with pytest.raises(gw.GraphWidgetError, match=next(iter(options))):
        gw.compare(Graph(), Graph(), **options)
    with pytest.raises(gw.GraphWidgetError, match="two graphs"):
        gw.compare(Graph(), "b.gw")


@given(st.text("abc", max_size=14), st.text("abcd", max_size=14))
def test_an_alignment_is_a_longest_common_subsequence(a, b):
    longest = np.zeros((len(a) + 1, len(b) + 1), int)
    for i, j in np.ndindex(len(a), len(b)):
        diagonal = longest[i, j] + (a[i] == b[j])
        longest[i + 1, j + 1] = max(diagonal, longest[i, j + 1], longest[i + 1, j])
    pairs = alignment.align(a, b)
    assert len(pairs) == longest[-1, -1]
    assert all(a[i] == b[j] for i, j in pairs)
    assert (np.diff(np.reshape(pairs, (-1, 2)), axis=0) > 0).all()


def test_an_alignment_goes_on_past_its_budget_of_edits():
    a = list(range(3 * alignment.EDITS_PER_ROUND))
    b = [item for number in a for item in (number, 0)]
    assert len(alignment.align(a, b)) == len(a)
