"""Reading DOT, beside pydot's parser."""

from collections.abc import Iterator
from functools import partial

import pydot

import graphwidget as gw
from benchmarks.timing import Row, medians, ratio_row


def residual_chain(nodes: int) -> str:
    """Styled nodes in clusters of fifty, with a skip connection on every fourth."""
    lines = ["digraph chain {", "node [shape=box];"]
    for start in range(0, nodes, 50):
        lines.append(f'subgraph cluster_{start} {{ label="block {start}";')
        for n in range(start, min(start + 50, nodes)):
            lines.append(f'n{n} [label="op {n}\\nfloat32[8, 16]", color="#336699"];')
        lines.append("}")
    lines += (f"n{n - 1} -> n{n};" for n in range(1, nodes))
    lines += (f"n{n - 4} -> n{n} [style=dashed];" for n in range(4, nodes, 4))
    return "\n".join([*lines, "}"])


def dot() -> Iterator[Row]:
    text = residual_chain(1_000)
    readers = {
        "ours": partial(gw.from_dot, text),
        "pydot": partial(pydot.graph_from_dot_data, text),
    }
    times = medians(readers, rounds=3)
    yield ratio_row("Read 1,000 nodes: pydot ÷ ours", times["pydot"], times["ours"], "s", "≥ 50")
    sizes = {f"{n}": partial(gw.from_dot, residual_chain(n)) for n in (100_000, 10_000)}
    yield ratio_row("Read 100,000 ÷ 10,000 nodes", *medians(sizes, 3).values(), "s", "≤ 12")
