"""`python -m benchmarks [PART ...]` prints a table of ratios for each part."""

import compileall
import os
import sys
from pathlib import Path

from benchmarks.capture import memory, peers, speed
from benchmarks.costs import summary
from benchmarks.diagnosis import diagnose
from benchmarks.dot import dot
from benchmarks.imports import imports
from benchmarks.large_graphs import llama, scale, shapes
from benchmarks.long_runs import generation, million
from benchmarks.notebook import notebook
from benchmarks.reruns import profile, reruns
from benchmarks.watching import watch

PARTS = {
    part.__name__: part
    for part in (
        speed,
        peers,
        memory,
        reruns,
        profile,
        summary,
        notebook,
        llama,
        scale,
        shapes,
        generation,
        million,
        watch,
        diagnose,
        dot,
        imports,
    )
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"No part named {', '.join(sorted(unknown))}. The parts are {', '.join(PARTS)}.")
    # For the kernels and other processes that the parts start.
    os.environ["OMP_NUM_THREADS"] = "1"
    # As pip does for the peers. A checkout may have no bytecode.
    compileall.compile_dir(Path(__file__).parents[1] / "graphwidget", quiet=1)
    for name in sys.argv[1:] or PARTS:
        print(f"\n## {name}\n\n| Work | Figure | Target |\n|---|---|---|", flush=True)
        for row in PARTS[name]():
            print("| " + " | ".join(row) + " |", flush=True)
