"""What importing the package costs, in fresh processes."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.timing import Row, in_turns, ratio_row

BASE = "import anywidget, numpy"
OURS = ("import graphwidget", "from graphwidget import GraphView, trace")


def _seconds(statement: str) -> dict[str, float]:
    code = f"from time import perf_counter as now; t = now(); {statement}; print(now() - t)"
    return {"seconds": float(subprocess.check_output([sys.executable, "-c", code]))}


def imports() -> Iterator[Row]:
    times = in_turns({line: partial(_seconds, line) for line in (BASE, *OURS)}, rounds=15)
    for line in OURS:
        ours, base = times[line]["seconds"], times[BASE]["seconds"]
        yield ratio_row(f"`{line}` ÷ `{BASE}`", ours, base, "s", "≤ 1.2")
