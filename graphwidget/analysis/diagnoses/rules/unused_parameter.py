"""Trainable weights that never reach the loss."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.flow import Flow, first_version
from graphwidget.analysis.diagnoses.run import Run
from graphwidget.analysis.diagnoses.wording import counted, finding, listed
from graphwidget.model.facts import evidence as facts


def check(run: Run) -> Iterator[Finding]:
    run.need_backward()
    flow = Flow(run)
    used = {first_version(weight) for weight in run.weights if weight in flow.feeding}
    idle = [w for w in flow.starved if first_version(w) is w and w not in used]
    if names := [*(weight.name for weight in idle), *(facts.UNREAD_WEIGHTS.of(run.graph) or ())]:
        yield finding(
            "note",
            None,
            f"The loss does not depend on {counted(len(names), 'trainable weight')} "
            f"({listed(names)}).",
            "If a layer among them should learn, look for a call that is missing or a result that "
            "is dropped.",
            related=idle,
        )
