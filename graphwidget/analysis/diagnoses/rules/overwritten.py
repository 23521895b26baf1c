"""Backward failed on a tensor that was written to after an op had saved it."""

import math
import re
from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.run import Run, path
from graphwidget.analysis.diagnoses.values import size_of, unmoved
from graphwidget.analysis.diagnoses.wording import finding, title, with_line
from graphwidget.analysis.ops import Category
from graphwidget.model import Node, Value
from graphwidget.model.facts import evidence as facts

_SYMPTOM = "modified by an inplace operation"


def check(run: Run) -> Iterator[Finding]:
    run.need_backward()
    if _SYMPTOM not in run.error_text or (saver := facts.FAILED_IN.of(run.graph)) is None:
        return
    sizes = re.search(r"\[([\d, ]*)\]\]", run.error_text)
    size = sizes and math.prod(map(int, re.findall(r"\d+", sizes[1])))
    # The error tells only the shape of the tensor, and whether an op made it.
    saved = sorted((*saver.inputs, *saver.outputs), key=lambda value: size_of(value) != size)
    for value in saved:
        if (write := _write_to(run, value, saver)) is not None:
            yield finding(
                "error",
                write,
                f"{title(write)} writes in place to {value.name!r} ({value.type_text()}), which "
                f"{with_line(saver)} had saved for the backward pass.",
                "Use the form that makes a new tensor, such as `x = x + y` or `inplace=False`, "
                "or write to a `clone()`.",
                phase="backward",
                related=[saver, *path(value.producer, write)],
            )
            return
        leaf = unmoved(value).producer
        if (update := facts.WRITE.of(leaf)) is not None and update.position > saver.id:
            yield _updated(leaf, update, saver)
            return


def _write_to(run: Run, saved: Value, saver: Node) -> Node | None:
    """The first write to its memory. One through `.data` goes unnoticed by autograd."""
    storage = saved.tensor.description.storage
    for node in run.meanings:
        if node.overwrites is None or node.op == "view_update" or node.id <= saver.id:
            continue
        target = node.inputs[node.overwrites]
        is_shared = storage is not None and target.tensor.description.storage == storage
        is_alias = unmoved(target, Category.SPLIT) is saved
        if (is_shared or (is_alias and storage is None)) and target.producer.op != "data":
            return node
    is_own = saver.overwrites is not None and saver.inputs[saver.overwrites] is saved
    return (
        saver
        if is_own and not any(r.overwrites is not None for r in saver.output.readers)
        else None
    )


def _updated(leaf: Node, update: facts.Write, saver: Node) -> Finding:
    writer = f"The optimizer's step ({update.optimizer})" if update.optimizer else "An update"
    return finding(
        "error",
        leaf,
        f"{writer} wrote to {title(leaf)} after {with_line(saver)} had saved it, and before the "
        "backward pass that needs it.",
        "Take the step after that backward pass, run the forward pass again after the step, or "
        "detach what is carried over from before it.",
        phase="backward",
        related=path(leaf, saver),
        source=update.source,
    )
