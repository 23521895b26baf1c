"""An update used a gradient that still held what the update before had used."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.flow import first_version
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run
from graphwidget.analysis.diagnoses.wording import finding, weights_named
from graphwidget.model.facts import evidence as facts


def check(run: Run) -> Iterator[Finding]:
    steps = [step for step in run.need_steps() if step.is_repeat]
    if not steps:
        raise NoEvidenceError("It needs two updates inside record or watch.")
    updates = {w: u for w in run.weights if (u := facts.UPDATE.of(w)) and u.gradient == "stale"}
    if updates:
        first = next(iter(updates))
        name = updates[first].optimizer
        weights = list(dict.fromkeys(map(first_version, updates)))
        yield finding(
            "warning",
            first,
            f"When {name} took its step, the `.grad` of {weights_named(weights)} still held what "
            "the step before had used, so gradients pile up.",
            "Call the optimizer's zero_grad() between each step and the next backward().",
            phase="update",
            related=updates,
            source=next((step.source for step in steps if step.optimizer == name), None),
        )
