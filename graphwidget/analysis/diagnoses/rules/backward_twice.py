"""Backward ran into a part of the graph that an earlier backward pass had freed."""

from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.run import Run, ancestors, path
from graphwidget.analysis.diagnoses.wording import finding, title
from graphwidget.model import Value
from graphwidget.model.facts import evidence as facts

_SYMPTOM = "backward through the graph a second time"


def check(run: Run) -> Iterator[Finding]:
    run.need_backward()
    if _SYMPTOM not in run.error_text:
        yield from _still_attached(run)
        return
    loss = run.differentiated[-1]
    if (carried := _carried(run, loss)) is None:
        yield finding(
            "error",
            loss.producer,
            f"An earlier backward pass has freed what {loss.name!r} was computed from.",
            "Compute it again, add the losses up and call backward once, or give the first call "
            "retain_graph=True.",
            phase="backward",
        )
        return
    name = facts.CARRIED_AS.of(carried)
    node = carried.producer
    reader = max(carried.readers, key=lambda reader: reader.id)
    yield finding(
        "error",
        node,
        f"{f'`{name}`' if name else f'The result of {title(node)}'} is carried over from before "
        "an earlier backward pass, which has freed its history.",
        "If it is a state that goes from step to step, keep `x.detach()` instead. If two losses "
        "share it, add them up and call backward once.",
        phase="backward",
        related=path(node, loss.producer),
        source=node.source or reader.source,
    )


def _still_attached(run: Run) -> Iterator[Finding]:
    """`trace` frees no history from before it, so it may pass where a training loop would fail."""
    for node in run.graph.nodes:
        name = facts.CARRIED_AS.of(node.output) if node.kind != "op" else None
        if name and "." in name and node in run.before_loss:
            yield finding(
                "note",
                node,
                f"`{name}` has a history from before this run, and one backward pass frees it.",
                "If it outlives a training step, compute it in forward or keep `x.detach()`.",
                phase="backward",
                related=node.output.readers,
                source=next(iter(node.output.readers), node).source,
            )
            return


def _carried(run: Run, loss: Value) -> Value | None:
    """Of the tensors with an old history that lead to the loss, the one where backward failed."""

    def has_gradient(value: Value) -> bool:
        return facts.CARRIED_AS.of(value) is not None and value.grad_tensor is not None

    nodes = ancestors([loss.producer])
    carried = [v for node in nodes for v in node.outputs if facts.CARRIED_AS.of(v) is not None]
    failed_in = facts.FAILED_IN.of(run.graph)
    behind = (value for value in carried if failed_in in ancestors([value.producer]))
    return (
        next(behind, None) or next(filter(has_gradient, carried), None) or next(iter(carried), None)
    )
