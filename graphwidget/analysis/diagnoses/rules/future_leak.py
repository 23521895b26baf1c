"""A token's result changes with a later token."""

from collections.abc import Iterator

import numpy as np

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.probes.leaks import LeakProbe, remembered
from graphwidget.analysis.diagnoses.run import Run
from graphwidget.analysis.diagnoses.wording import finding, title
from graphwidget.analysis.ops import Category

_REMEDIES = {
    Category.ATTENTION: "Give it a causal mask, and see that the mask hides the right half.",
    Category.SOFTMAX: "Mask later keys before it, and see that it runs along the keys.",
    Category.CONVOLUTION: "Pad on the left only.",
    Category.RECURRENT: "It must run forwards only.",
    Category.RESHAPE: "A reshape does not swap axes: use transpose or permute.",
}


def check(run: Run) -> Iterator[Finding]:
    probe = (lambda: _probe(run)) if run.causal else None
    return remembered(run, "future-leak", probe, "It needs diagnose(probe=True, causal=True).")


def _probe(run: Run) -> Finding | None:
    probe = LeakProbe(run, "token")
    # An odd start lies inside a chunk of any usual size. Late tokens may be padding.
    last = probe.size - 1
    starts = dict.fromkeys((min(probe.size // 2 | 1, last), 1, last))
    if (leak := probe.find([np.arange(probe.size) >= start for start in starts])) is None:
        return None
    node = leak.ops[0]
    kind = run.meanings[node].category if node in run.meanings else Category.UNKNOWN
    return finding(
        "warning",
        node,
        f"A change to {leak.varied.value.name!r} from token {leak.first_changed} on moves earlier "
        f"tokens of {leak.result!r} by up to {leak.distance:.3g}, and {title(node)} is the "
        "first op that lets them see it.",
        _REMEDIES.get(kind, "Look at the axis that it works along."),
        leak.assumption("token"),
        related=[*(value.producer for value in node.inputs), *leak.ops],
    )
