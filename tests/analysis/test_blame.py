import numpy as np
import pytest

from graphwidget import Graph
from graphwidget.model import Failure, Source, facts
from graphwidget.tensors import Description, LazyTensor, SummaryTensor
from tests.analysis.graphs import apply

INF, NAN = np.inf, np.nan


@pytest.fixture
def g():
    return Graph()


def blamed(g, *outputs):
    g.output(*outputs)
    finding = g.find_nonfinite()
    return finding and (finding.node.name, finding.phase)


def test_the_message_names_op_phase_ranges_and_source(g):
    with g.cluster("head"):
        y = apply("log", g.input("x", [-1.5, 2.0]))
    y.producer.source = Source("model.py", 7, "y = x.log()")
    assert blamed(g, apply("tanh", y)) == ("log", "forward")
    assert str(g.find_nonfinite()) == (
        "log in head made 1 NaN in the forward pass. Inputs: x in [-1.5, 2]. "
        "At model.py:7: y = x.log()"
    )


def test_an_overflow_is_blamed_for_the_nan_it_becomes(g):
    e = apply("exp", g.input("x", [1.0, 1e4]))
    assert blamed(g, apply("divide", e, apply("sum", e))) == ("exp", "forward")


@pytest.mark.parametrize("kind", ["input", "parameter", "constant"])
def test_a_nan_in_a_leaf_is_blamed_on_it(g, kind):
    leaf = getattr(g, kind)("leaf", [NAN, 1.0])
    assert blamed(g, apply("exp", leaf)) == ("leaf", "forward")


def test_an_infinite_weight_is_blamed_unless_it_is_a_mask(g):
    assert blamed(g, apply("negative", g.parameter("mask", [0.0, -INF]))) is None
    assert blamed(g, apply("negative", g.parameter("w", [0.3, -INF]))) == ("w", "forward")


def test_what_reaches_no_output_is_not_blamed(g):
    x = g.input("x", [-1.0, 2.0])
    apply("sqrt", x)
    healed = apply("nan_to_num", apply("log", x))
    assert blamed(g, healed) is None
    assert blamed(g, apply("arccos", healed), apply("log10", x)) == ("log10", "forward")


def test_where_clears_the_branch_that_it_discards(g):
    x = g.input("x", [-1.0, 2.0])
    picks = g.constant("positive", x.data > 0)
    result = apply("where", picks, apply("log", x), apply("sqrt", x))
    assert blamed(g, result) == ("sqrt", "forward")


@pytest.mark.parametrize("how", ["input", "constant", "argument", "factory"])
def test_a_mask_is_innocent_and_the_op_that_makes_a_nan_of_it_is_not(g, how):
    x = g.input("x", [1.0, 2.0])
    if how == "argument":
        mask = g.op("masked_fill", x, data=[1.0, -INF], attrs={"args": [(-INF,)]})
    else:
        mask = getattr(g, "op" if how == "factory" else how)("mask", data=[0.0, -INF])
    masked = apply("add", x, mask)
    assert blamed(g, masked) is None
    assert blamed(g, apply("subtract", masked, masked)) == ("subtract", "forward")


def test_a_mask_does_not_hide_an_overflow_beside_it(g):
    masked = apply("add", g.input("x", [1e4, 1.0]), g.constant("mask", [0.0, -INF]))
    assert blamed(g, apply("exp", masked)) == ("exp", "forward")


def test_a_nan_outranks_a_harmless_earlier_infinity(g):
    x = g.input("x", [0.0, 2.0])
    assert blamed(g, apply("add", apply("log", x), apply("arccos", x))) == ("arccos", "forward")


def test_statistics_suffice_and_unknown_values_are_looked_through(g):
    born = apply("log", g.input("x", [-1.0]))
    born.tensor = SummaryTensor(born.tensor.description, born.stats, None)
    assert blamed(g, g.op("f", g.op("unrecorded", born), data=[NAN])) == ("log", "forward")


def test_an_origin_behind_unknown_values_is_stated_as_uncertain(g):
    g.output(g.op("f", g.input("x", shape=(1,)), data=[NAN]))
    assert "may lie before it" in g.find_nonfinite().message


def test_blame_enters_a_body(g):
    x = g.input("x", [-1.0])
    with g.body("step") as body:
        g.output(apply("log", g.input("carry", [NAN])))
    assert blamed(g, g.op("scan", x, data=[NAN], bodies=[body])) == ("log", "forward")


def test_the_operands_of_the_op_that_raised_count(g):
    failed = g.op("multinomial", apply("log", g.input("x", [-1.0])))
    g.error = Failure(failed.producer, "probability tensor contains nan")
    assert blamed(g, failed) == ("log", "forward")


def test_a_healthy_graph_reads_no_weight(g):
    reads = []
    weight, gradient = (
        LazyTensor(Description((1,), "float32"), lambda: reads.append(1)) for _ in range(2)
    )
    y = g.op("mul", g.input("x", [1.0]), g.parameter("w", weight, grad=gradient), data=[1.0])
    facts.NONFINITE_GRADS.set(y.producer, ())
    assert blamed(g, y, g.op("without_numbers", g.parameter("v", weight))) is None
    assert not reads


def two_readers(g, first, second):
    x = g.input("x", [0.0, 1.0], grad=[INF, 1.5])
    ends = [g.op(op, x, data=[0.0, 1.0], grad=[1.0, 1.0]) for op in (first, second)]
    return g.op("add", *ends, data=[0.0, 2.0], grad=[1.0, 1.0])


@pytest.mark.parametrize("ops", [("sqrt", "relu"), ("relu", "sqrt")])
def test_of_several_readers_the_one_with_a_pole_is_blamed(g, ops):
    assert blamed(g, two_readers(g, *ops)) == ("sqrt", "backward")


def test_the_recorders_word_beats_any_guess(g):
    y = two_readers(g, "custom", "sqrt")
    facts.NONFINITE_GRADS.set(g["custom"], (0,))
    facts.NONFINITE_GRADS.set(g["sqrt"], ())
    assert blamed(g, y) == ("custom", "backward")


def test_a_guess_between_equals_says_so(g):
    g.output(two_readers(g, "f", "g"))
    assert "does not rule out its other readers: 'f'" in g.find_nonfinite().message


def test_a_bad_gradient_is_followed_to_its_start_and_must_reach_a_leaf(g):
    x = g.input("x", [0.0], grad=[0.0])
    h = g.op("relu", x, data=[0.0], grad=[INF])
    assert blamed(g, g.op("sqrt", h, data=[0.0], grad=[1.0])) is None
    x.grad = [NAN]
    assert blamed(g) == ("sqrt", "backward")


def test_a_long_chain_of_carriers(g):
    value = apply("log", g.input("x", [-1.0]))
    for _ in range(3_000):
        value = g.op("carry", value, data=value.tensor)
    assert blamed(g, value) == ("log", "forward")
