"""Writes the packets that the TypeScript tests decode: `python -m tests.view.wire_fixtures`."""

import math
from pathlib import Path

import numpy as np

import graphwidget as gw
from graphwidget.tensors import SummaryTensor
from graphwidget.view.frame import Frame

FOLDER = Path(__file__).parents[2] / "js" / "tests" / "fixtures"


def write_fixture(name, graph, comparison=None, folder=FOLDER):
    frame = Frame(graph, comparison)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.structure").write_bytes(frame.structure.packet)
    (folder / f"{name}.numbers").write_bytes(frame.numbers)
    return frame


def odd_graph(scale=1.0):
    g = gw.Graph('odd <"graph">')
    buffer = np.arange(30, dtype=np.float32).reshape(5, 6)
    x = g.input("x", buffer * scale, grad=np.full((5, 6), 0.5, np.float32))
    g.delete(g.constant("gone"))
    whole, row = g.constant("whole", buffer), g.constant("row", buffer[1])
    big = g.constant("big", np.array([2**53 + 1, -3]))
    g.input("symbolic", shape=("batch", None, 3), dtype="float16")
    g.constant("words", np.array(["a<b", "c"]))
    with g.cluster("outer.inner", class_name="Inner") as inner:
        attrs = {"fill": float("-inf"), "seed": 2**53 + 1}
        twice = g.op("add", x, x, data=x.data * 2, attrs=attrs, overwrites=0, device="cuda:1")
        _, odd = g.multi_op("split", twice, big, data=[1j, [np.nan, np.inf, -0.0]])
    inner.returned += (twice,)
    with g.body("then") as body:
        g.output(g.op("neg", whole))
    g.output(g.op("if", odd, row, bodies=[body], data=np.nan), name="result")
    return g


def long_graph():
    """Value n begins with n. Every thousandth was not kept, and one name is out of turn."""
    g, noise = gw.Graph(), np.random.default_rng(0)
    x = g.input("x", [0.0])
    for n in range(1, 21_000):
        x = g.op("exp", x, data=[n, *noise.random(15)], name="odd" if n == 9 else None)
        if n % 1000 == 0:
            x.tensor = SummaryTensor(x.tensor.description, x.stats, x.tensor.preview)
    return g


def write_long_fixture():
    frame = write_fixture("awaited", long_graph())
    frame.summarize(math.inf)
    (FOLDER / "long.numbers").write_bytes(frame.numbers)


if __name__ == "__main__":
    write_long_fixture()
    write_fixture("odd", odd_graph())
    comparison = gw.compare(odd_graph(), odd_graph(scale=2.0))
    write_fixture("compared", comparison.b, comparison)
