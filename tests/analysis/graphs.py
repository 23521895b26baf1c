"""Small graphs with true numbers, built by hand."""

import numpy as np
from hypothesis import strategies as st

from graphwidget import Graph


def apply(op, *inputs, **options):
    """Add the NumPy function called `op` to the graph of its inputs."""
    with np.errstate(all="ignore"):
        data = getattr(np, op)(*(value.data for value in inputs))
    return inputs[0].producer.graph.op(op, *inputs, data=data, **options)


def wired(operands):
    """A graph with one op per entry, which lists the earlier ops that it reads."""
    g = Graph()
    x = g.input("x")
    made = []
    for number, found in enumerate(operands):
        made.append(g.op("f", *([made[i] for i in found] or [x]), name=f"n{number}"))
    return g


@st.composite
def dags(draw, max_ops=12):
    count = draw(st.integers(1, max_ops))
    return [draw(st.lists(st.integers(0, i - 1), max_size=3)) if i else [] for i in range(count)]


def names(items):
    return " ".join(item.name for item in items)
