import numpy as np
import pytest

import graphwidget as gw
from graphwidget.capture.frameworks import adapters
from graphwidget.capture.objects import graph_of
from tests.libraries import need

Value = need("micrograd.engine").Value
MLP = need("micrograd.nn").MLP

MICROGRAD = {
    "inputs": lambda v: v._prev,
    "op": lambda v: v._op,
    "data": lambda v: v.data,
    "grad": lambda v: v.grad,
    "backward": Value.backward,
}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(adapters, "_ADAPTERS", {})
    gw.register_adapter(Value, **MICROGRAD)


def test_an_expression_shows_values_and_gradients():
    a, b = Value(2.0), Value(-3.0)
    loss = (a * b + a**2 + 10).relu()
    loss.backward()
    g = graph_of(loss)
    assert {float(v.data): float(v.grad) for v in g.inputs} == {2: 1, -3: 2, 10: 1}
    assert (g.outputs[0].producer.op, g.outputs[0].data) == ("ReLU", 8)


def test_trace_names_arguments_and_runs_backward():
    w = Value(4.0)
    g = gw.trace(lambda x: x * w * 2, Value(3.0), backward=True)
    assert (g["x"].kind, g["x"].output.grad) == ("input", 8)
    assert (g["w"].kind, g["w"].output.grad) == ("parameter", 6)


def test_without_backward_trace_shows_no_gradient():
    g = gw.trace(MLP(2, [3, 1]), [Value(1.0), Value(2.0)])
    assert [value.name for value in g.inputs] == ["x.0", "x.1"]
    assert all(node.output.grad is None for node in g.nodes)


def test_a_long_chain_needs_no_recursion():
    x = total = Value(1.0)
    kept = []
    for _ in range(5000):
        kept.append(total := total + x)
    assert len(graph_of(total)) == 5001


def test_max_bytes_holds():
    g = gw.trace(lambda x: x * x, Value(np.arange(100.0)), max_bytes=800)
    assert (g.outputs[0].data, g.outputs[0].stats.max) == (None, 99**2)


def test_keep_reports_the_exception():
    g = gw.trace(lambda x: x**x, Value(1.0), errors="keep")
    assert "only supporting" in g.error.message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": lambda v: [v]}, "cycle"),
        ({"inputs": lambda v: [1.0]}, "gave a float"),
        ({"grad": lambda v: [1, 2]}, "shape"),
        ({"data": lambda v: v}, "Expected an array"),
        ({"op": None}, "op= must be a function"),
    ],
)
def test_a_faulty_adapter_is_told_its_fault(change, message):
    with pytest.raises(gw.GraphWidgetError, match=message):
        gw.register_adapter(Value, **{**MICROGRAD, **change})
        graph_of(Value(1.0) + 1)


def test_other_objects_have_no_graph():
    assert graph_of([np.ones(2), "text"]) is None
