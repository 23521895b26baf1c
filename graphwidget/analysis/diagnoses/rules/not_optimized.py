"""A weight has a gradient that no optimizer applies."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses import intent
from graphwidget.analysis.diagnoses.flow import first_version
from graphwidget.analysis.diagnoses.run import Run
from graphwidget.analysis.diagnoses.values import has_gradient
from graphwidget.analysis.diagnoses.wording import counted, finding, weights_named
from graphwidget.model.facts import evidence as facts


def check(run: Run) -> Iterator[Finding]:
    steps = run.need_steps()
    run.need_whole_backward()
    weights = [w for w in run.weights if w.output.grad_tensor is not None]
    held = [weight for weight in run.weights if facts.UPDATE.of(weight) is not None]
    cared_for = {first_version(weight) for weight in held}
    left = [w for w in weights if first_version(w) not in cared_for and has_gradient(w.output)]
    left = [w for w in left if first_version(w) is w and not intent.is_set_by_hand(run, w)]
    if left:
        # A teacher or a perceptual loss wastes time on its gradients, and is otherwise sound.
        is_fixed = bool(held) and intent.is_kept_in_eval(run, left)
        step = steps[0]
        yield finding(
            "note" if is_fixed else "warning",
            left[0],
            f"No optimizer holds {weights_named(left)} that got a gradient; {step.optimizer} "
            f"holds {counted(step.weights, 'other')}.",
            "Make the optimizer after the model is complete, and make layers in __init__, in "
            "a ModuleList and not a list. If they are meant to stay as they are, "
            "call requires_grad_(False).",
            phase="update",
            related=left,
            source=next(iter(left[0].output.readers), left[0]).source,
        )
    for step in steps:
        missed = facts.Update(step.optimizer, "none")
        cleared = [w for w in weights if facts.UPDATE.of(w) == missed and has_gradient(w.output)]
        if cleared and not step.with_gradient:
            yield finding(
                "warning",
                cleared[0],
                f"{step.optimizer} took its step without any gradient, though backward gave one "
                f"to {weights_named(cleared)}.",
                "The order is zero_grad(), backward(), step().",
                phase="update",
                related=cleared,
                source=step.source,
            )
            return
