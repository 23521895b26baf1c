"""One sample's result changes with another's input, outside batch statistics."""

from collections.abc import Iterator

import numpy as np

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.probes.inputs import is_time_major_by_use
from graphwidget.analysis.diagnoses.probes.leaks import LeakProbe, remembered
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run
from graphwidget.analysis.diagnoses.wording import finding, title
from graphwidget.analysis.ops import Category
from graphwidget.model.facts.findings import Severity


def check(run: Run) -> Iterator[Finding]:
    return remembered(run, "mixed-batch", lambda: _probe(run), "It needs diagnose(probe=True).")


def _probe(run: Run) -> Finding | None:
    if not is_time_major_by_use(run):
        return _found(run, LeakProbe(run, "batch"), "warning")
    try:
        second = LeakProbe(run, "batch")
    except NoEvidenceError:  # The results have lost that axis, so it was no batch.
        return _found(run, LeakProbe(run, "batch", by_names=False), "warning")
    # A sound model with the sequence first, and one that lacks batch_first, have the same graph.
    return _found(run, second, "warning") or _found(
        run, LeakProbe(run, "batch", by_names=False), "note"
    )


def _found(run: Run, probe: LeakProbe, severity: Severity) -> Finding | None:
    # A recurrence over the batch spreads only from the first, and its reverse from the last.
    samples = np.arange(probe.size)
    if (leak := probe.find([samples == 0, samples == probe.size - 1])) is None:
        return None
    node = leak.ops[0]
    remedy = "Look at the axis that it works along."
    if run.is_a(node, Category.RESHAPE):
        remedy = "A reshape does not swap axes: use transpose or permute."
    elif run.is_a(node, Category.ATTENTION, Category.RECURRENT):
        remedy = "Look at batch_first, or at the order of its operand's axes."
    return finding(
        severity,
        node,
        f"A change to sample {leak.first_changed} of {leak.varied.value.name!r} moves other "
        f"samples of {leak.result!r} by up to {leak.distance:.3g}, and {title(node)} is the "
        "first op that mixes them.",
        remedy,
        leak.assumption("batch"),
        related=[*(value.producer for value in node.inputs), *leak.ops],
    )
