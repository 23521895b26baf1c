"""Gradients that shrink by orders of magnitude on their way back through the layers."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.depth import levels, trend
from graphwidget.analysis.diagnoses.run import Run, path
from graphwidget.analysis.diagnoses.wording import finding, title

_ORDERS = 4
_STEEP = 4


def check(run: Run) -> Iterator[Finding]:
    # A recurrent cell is meant to forget, and its weights still learn from the later steps.
    found = levels(run, unrolled=False)
    stretch = trend(found, -1, _ORDERS)
    # Default initialization loses 0.4 orders a layer, and ten such layers still train.
    if stretch and stretch[0].norm / stretch[-1].norm < _STEEP ** (len(stretch) - 1):
        stretch = trend(found, -1, _ORDERS + 1)
    if stretch:
        first, last = stretch[0], stretch[-1]
        yield finding(
            "warning",
            first.layer,
            f"From {title(first.layer)} back to {title(last.layer)}, the norm of the gradient "
            f"shrinks from {first.norm:.2g} to {last.norm:.2g} over {len(stretch) - 1} layers, so "
            "the early ones hardly learn.",
            "Add residual connections or normalization, or use an initialization that suits the "
            "activation, such as Kaiming's with ReLU.",
            phase="backward",
            related=path(last.layer, first.layer)[::-1],
        )
