"""Updates that round away in a narrow dtype."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.flow import first_version
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Run
from graphwidget.analysis.diagnoses.values import size_of
from graphwidget.analysis.diagnoses.wording import finding
from graphwidget.model import Node
from graphwidget.model.facts import evidence as facts

_MOST_OF_ALL = 0.75
_ALL_OF_ONE = 0.99


def check(run: Run) -> Iterator[Finding]:
    steps = run.need_steps()
    updates = {weight: update for weight in run.weights if (update := facts.UPDATE.of(weight))}
    lost = {weight: u.lost for weight, u in updates.items() if u.lost is not None}
    if not lost:
        narrow = (w for w in updates if w.output.dtype in ("float16", "bfloat16"))
        if any(updates[weight].gradient in ("used", "stale") for weight in narrow):
            raise NoEvidenceError("It needs a step at the full learning rate.")
        return
    sizes = {weight: _moving_elements(weight) for weight in lost}
    share = sum(lost[weight] * sizes[weight] for weight in lost) / max(sum(sizes.values()), 1)
    stuck = [weight for weight in lost if lost[weight] >= _ALL_OF_ONE]
    if share < _MOST_OF_ALL and not stuck:
        return
    is_general = share >= _MOST_OF_ALL
    worst = max(lost if is_general else stuck, key=lambda weight: lost[weight] * sizes[weight])
    step = next(step for step in steps if step.optimizer == updates[worst].optimizer)
    rate = "" if step.learning_rate is None else f" at a learning rate of {step.learning_rate:g}"
    yield finding(
        # Another library's optimizer may keep what was rounded away, or round at random.
        "warning" if is_general and step.is_builtin else "note",
        worst,
        f"The step of {step.optimizer}{rate} is too small for {worst.output.dtype}: about "
        f"{lost[worst]:.0%} of {first_version(worst).name!r} did not change, and {share:.0%} of "
        "all sampled weights.",
        "Keep the weights in float32 and compute under autocast.",
        phase="update",
        related=[weight for weight in lost if lost[weight] >= _MOST_OF_ALL],
        source=step.source,
    )


def _moving_elements(weight: Node) -> int:
    """Most rows of an embedding have no gradient."""
    stats = weight.output.grad_stats
    return (size_of(weight.output) or 0) - (stats.zeros if stats else 0)
