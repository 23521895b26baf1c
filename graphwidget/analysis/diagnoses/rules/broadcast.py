"""A column meets a row on the way to the loss, so each sample is set against all the others."""

import math
from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.run import Run, ancestors, path
from graphwidget.analysis.diagnoses.values import known_shape, size_of, unmoved
from graphwidget.analysis.diagnoses.wording import and_others, finding, title
from graphwidget.analysis.ops import Category, meaning
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Node, Value

_KEEPING = (Category.ELEMENTWISE, Category.ACTIVATION, Category.CAST, Category.COPY)
_ENDS = (Category.LOSS, "sum", "mean", "norm")


def check(run: Run) -> Iterator[Finding]:
    run.need_loss()
    candidates = run.ops(Category.ELEMENTWISE, Category.LOSS, "broadcasttensors")
    pairs = {n: pair for n in candidates if n in run.before_loss and (pair := _pair(run, n))}
    suspects = {n: pair for n, pair in pairs.items() if not _is_pairwise(run, n, *pair)}
    spread = {node: _spread(run, node) for node in suspects}
    squares = set().union(*spread.values())
    groups: list[list[Node]] = []
    for node, pair in suspects.items():
        if _is_summed_up(run, spread[node], squares, any(map(_has_new_axis, pair))):
            # Two uses of one column, or of one square, are one cause.
            shared = (
                g
                for g in groups
                if spread[g[0]] & spread[node] or (g[0].source and g[0].source == node.source)
            )
            if (group := next(shared, None)) is None:
                groups.append(group := [])
            group.append(node)
    for nodes in groups:
        a, b = suspects[nodes[0]]
        yield finding(
            "warning",
            nodes[0],
            f"{title(nodes[0])} broadcasts {a.name!r} of shape {a.shape} against {b.name!r} of "
            f"shape {b.shape} to {_joint_shape(a, b)}, so each sample is set against all others.",
            and_others(nodes),
            "Give both the same shape, with squeeze(-1) or unsqueeze(-1).",
            related=[a.producer, b.producer, *nodes, *path(nodes[0], run.losses[0].producer)],
        )


def _pair(run: Run, node: Node) -> tuple[Value, Value] | None:
    """Two operands that are alike but for axes of size 1, and yet make something larger."""
    if len(node.inputs) < 2 or node.inputs[0].shape == node.inputs[1].shape:
        return None
    is_loss = run.is_a(node, Category.LOSS)
    if is_loss and not run.is_a(
        node, "mseloss", "l1loss", "smoothl1loss", "huberloss", "kldiv", "poissonnllloss"
    ):
        return None
    a, b = map(_before_promotion, node.inputs[:2])
    first, second = known_shape(a), known_shape(b)
    if first is None or second is None or (len(first) == len(second) and not is_loss):
        return None
    if [size for size in first if size != 1] != [size for size in second if size != 1]:
        return None
    is_larger = math.prod(_joint_shape(a, b)) > math.prod(first)
    return (a, b) if is_larger and not {a.producer, b.producer} & run.from_weights else None


def _before_promotion(value: Value) -> Value:
    """JAX records the leading axes that broadcasting adds."""
    node = value.producer
    if node.op != "broadcast_in_dim" or not node.inputs:
        return value
    before, after = node.inputs[0].shape or (), value.shape or ()
    return node.inputs[0] if after == (1,) * (len(after) - len(before)) + before else value


def _joint_shape(a: Value, b: Value) -> tuple[int, ...]:
    shapes = [known_shape(a) or (), known_shape(b) or ()]
    rank = max(map(len, shapes))
    return tuple(map(max, *((1,) * (rank - len(shape)) + shape for shape in shapes)))


def _has_new_axis(value: Value) -> bool:
    """Whether the code asked for the axis of size 1, as `x[:, None]` does."""
    node = value.producer
    while (
        meaning(node).category in _KEEPING
        and len(node.inputs) == 1
        and node.inputs[0].producer.id < node.id
    ):
        node = node.inputs[0].producer
    is_move = meaning(node).category in (Category.RESHAPE, Category.INDEX, Category.BROADCAST)
    return is_move and len(node.inputs[0].shape or ()) < len(node.output.shape or ())


def _is_pairwise(run: Run, node: Node, a: Value, b: Value) -> bool:
    """Whether all pairs are meant: of one vector, or of two scores, with an axis added for it."""
    if run.is_a(node, Category.LOSS):
        return False
    if unmoved(a, Category.BROADCAST) is unmoved(b, Category.BROADCAST):
        return True
    if any(run.is_a(unmoved(v, Category.BROADCAST).producer, "arange", "linspace") for v in (a, b)):
        return True
    if not (_has_new_axis(a) or _has_new_axis(b)):
        return False
    if run.differentiated:
        return a.grad_tensor is not None and b.grad_tensor is not None
    return all(any(n.kind == "parameter" for n in ancestors([v.producer])) for v in (a, b))


def _spread(run: Run, start: Node) -> set[Node]:
    """The ops that work on the square element by element."""

    def onward(node: Node) -> list[Node]:
        readers = (reader for value in node.outputs for reader in value.readers)
        return [
            r for r in readers if r in run.before_loss and run.is_a(r, *_KEEPING, Category.RESHAPE)
        ]

    return {start} if run.is_a(start, Category.LOSS) else set(breadth_first([start], onward))


def _is_summed_up(run: Run, spread: set[Node], squares: set[Node], has_new_axis: bool) -> bool:
    """A square that is meant is put to use: it meets a true matrix, or its rows are searched."""
    for node in spread:
        if run.is_a(node, Category.LOSS):
            continue
        size = size_of(node.output)
        if any(size_of(v) == size and v.producer not in squares for v in node.inputs):
            return False
        for reader in (r for value in node.outputs for r in value.readers):
            if reader in spread or reader not in run.before_loss:
                continue
            if not run.is_a(reader, *_ENDS) or run.is_a(reader, "crossentropy", "nllloss"):
                return False
            if reader in run.before_layer or (
                has_new_axis and not run.is_a(reader, Category.LOSS) and size_of(reader.output) != 1
            ):
                return False
    return not any(run.is_a(node, "tril", "triu") for node in spread)
