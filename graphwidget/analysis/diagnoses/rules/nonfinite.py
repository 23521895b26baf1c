"""Where the first NaN or Inf was born."""

from collections.abc import Iterator
from dataclasses import replace

from graphwidget.analysis.blame import Finding, find_nonfinite
from graphwidget.analysis.blame.evidence import is_flawed
from graphwidget.analysis.diagnoses.run import Run, path
from graphwidget.analysis.diagnoses.wording import finding, title
from graphwidget.model import Node, Value

_SMALLEST_LOSS_SCALE = 128


def check(run: Run) -> Iterator[Finding]:
    found = find_nonfinite(run.graph)
    if found is None or (node := found.node) is None:
        run.need_numbers()
    elif found.phase == "backward" and (scale := _scale_that_overflowed(run, node)):
        yield finding(
            "note",
            node,
            f"With the loss scaled by {scale:g}, the gradient overflows float16 at {title(node)}.",
            "A loss scaler expects that now and then: it skips the step and lowers the scale.",
            phase="backward",
        )
    # JAX's `take` fills what is out of range with NaN.
    elif not any(earlier.node is node for earlier in run.found):
        spoiled = (value.producer for value in run.graph.outputs if is_flawed(value.tensor))
        end = next(spoiled, node) if found.phase == "forward" else node
        related = [*(value.producer for value in node.inputs), *path(node, end)]
        yield replace(found, related=finding("error", node, related=related).related)


def _scale_that_overflowed(run: Run, origin: Node) -> float | None:
    if not any(value.dtype == "float16" for value in (*origin.inputs, *origin.outputs)):
        return None
    return next(filter(None, (_scale_of(run, loss) for loss in run.differentiated)), None)


def _scale_of(run: Run, loss: Value) -> float | None:
    node = loss.producer
    if not run.is_a(node, "mul") or is_flawed(loss.tensor):
        return None
    factors = [factor for factor in node.attrs.values() if isinstance(factor, int | float)]
    factors += [v.stats.max or 0 for v in node.inputs if v.grad_tensor is None and v.stats]
    return next((factor for factor in factors if factor >= _SMALLEST_LOSS_SCALE), None)
