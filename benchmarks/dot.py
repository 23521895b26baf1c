"""Reading DOT, against pydot's parser, and reading and writing at scale. Times are CPU time."""

import time
from collections.abc import Callable

import pydot

import graphwidget as gw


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


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure() -> list[tuple[str, str, str]]:
    """Rows of work, figure and target."""
    small, large = residual_chain(1_000), residual_chain(100_000)
    ours = seconds(lambda: gw.from_dot(small))
    theirs = seconds(lambda: pydot.graph_from_dot_data(small), repeats=1)
    reading = seconds(lambda: gw.from_dot(large), repeats=1)
    writing = seconds(gw.from_dot(large).to_dot, repeats=1)
    return [
        (
            "Read DOT, 1,000 nodes",
            f"{ours * 1000:.0f} ms, {theirs / ours:.0f} times as fast as pydot ({theirs:.1f} s)",
            "50 times",
        ),
        ("Read DOT, 100,000 nodes", f"{reading:.1f} s", "linear"),
        ("Write DOT, 100,000 nodes", f"{writing:.1f} s", "linear"),
    ]


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
