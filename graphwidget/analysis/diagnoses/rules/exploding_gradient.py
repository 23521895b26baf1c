"""Gradients that grow by orders of magnitude on their way back through the layers."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.depth import levels, trend
from graphwidget.analysis.diagnoses.run import Run, path
from graphwidget.analysis.diagnoses.wording import finding, title

_ORDERS = 3


def check(run: Run) -> Iterator[Finding]:
    if stretch := trend(levels(run, unrolled=True), 1, _ORDERS):
        first, last = stretch[0], stretch[-1]
        yield finding(
            "warning",
            first.layer,
            f"From {title(first.layer)} back to {title(last.layer)}, the norm of the gradient "
            f"grows from {first.norm:.2g} to {last.norm:.2g} over {len(stretch) - 1} layers.",
            "Start from smaller weights, add normalization or residual connections, or clip the "
            "gradients.",
            phase="backward",
            related=path(last.layer, first.layer)[::-1],
        )
