"""An op raised over an operand of an odd shape, dtype or device."""

import re
from collections import Counter
from collections.abc import Iterator

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.odd_shapes import odd_shape
from graphwidget.analysis.diagnoses.run import Run, path
from graphwidget.analysis.diagnoses.values import is_float, is_integer
from graphwidget.analysis.diagnoses.wording import finding, title, with_line
from graphwidget.analysis.ops import Category
from graphwidget.model import Node, Value
from graphwidget.model.facts import evidence as facts

_DEVICE = re.compile(r"device|cuda\.\w+Tensor", re.IGNORECASE)
_DTYPE = re.compile(r"type|\b(Long|Float|Double|Half|BFloat16|Int|Bool|Byte)\b")
_SHAPE = re.compile(
    r"shape|size|dimension|channel|broadcast|\d-?D\b|\bdim\b|elements", re.IGNORECASE
)


def check(run: Run) -> Iterator[Finding]:
    node = facts.FAILED_IN.of(run.graph) or run.failed
    if node is None or not node.inputs or any(f.severity == "error" for f in run.found):
        return
    text = run.error_text.partition(": ")[2]
    if _DEVICE.search(text) and (odd := _odd_device(run, node)):
        yield _described(
            node,
            odd,
            "device",
            "Move it with `.to(device)`; make new tensors with "
            "`device=`, and register a module's own as buffers or parameters.",
        )
    elif _DTYPE.search(text) and (odd := _odd_dtype(run, node)):
        yield _described(node, odd, "dtype", "Cast it there, or make it in the right dtype.")
    elif node is run.failed and _SHAPE.search(text) and (shaped := odd_shape(run, node)):
        odd, origin, expectation = shaped
        yield finding(
            "error",
            origin,
            f"{with_line(node)} cannot take {odd.name!r} of shape {list(odd.shape or ())}: "
            f"{expectation}.",
            f"It has that shape from {title(origin)}: mend it there, or change the size that "
            f"{node.op if node.kind == 'op' else 'the module'} expects.",
            related=[*path(origin, node), *(value.producer for value in node.inputs)],
            source=origin.source or node.source,
        )


def _odd_device(run: Run, node: Node) -> Value | None:
    # A scalar on the CPU goes with any device.
    operands = [v for v in node.inputs if v.device and (v.shape != () or v.device != "cpu")]
    return _rarest(run, node, operands, "device", "cpu")


def _odd_dtype(run: Run, node: Node) -> Value | None:
    operands = [value for value in node.inputs if value.dtype]
    if run.is_a(node, Category.EMBEDDING):
        return next((v for v in operands if v.producer not in run.from_weights), None)
    if run.is_a(node, "crossentropy", "nllloss", Category.GATHER, "getitem", "scatter"):
        is_soft = len(operands) > 1 and operands[0].shape == operands[1].shape
        if is_soft and run.is_a(node, "crossentropy") and is_integer(operands[1]):
            return operands[1]
        if len(operands) > 1 and operands[1].dtype != "int64" and not is_soft:
            return operands[1]
        operands = [value for value in operands if is_float(value)]
    if run.is_a(node, "maskedfill", "where") and all(v.dtype != "bool" for v in operands):
        return operands[run.is_a(node, "maskedfill")]
    if len(operands) == 1:
        return operands[0]
    others = [value for value in operands if not is_float(value) and value.dtype != "bool"]
    if others and len(others) < len(operands):
        return others[0]
    floats = list(filter(is_float, operands))
    return _rarest(run, node, floats if len(floats) > 1 else operands, "dtype", "float64")


def _rarest(
    run: Run, node: Node, operands: list[Value], trait: str, usual_odd: str
) -> Value | None:
    """The operand that is least like the model's other weights or, failing those, its fellows."""
    if len({getattr(value, trait) for value in operands}) < 2:
        return None
    weights = [n.output for n in run.graph.nodes if n.kind == "parameter"]
    others = Counter(getattr(v, trait) for v in weights if v not in node.inputs)
    own = Counter(getattr(v, trait) for v in weights if v in node.inputs)
    fellows = Counter(getattr(value, trait) for value in operands)

    def support(value: Value) -> tuple[int, ...]:
        kind = getattr(value, trait)
        return others[kind], own[kind], fellows[kind], kind != usual_odd, kind == "float32"

    return min(operands, key=support)


def _described(node: Node, odd: Value, trait: str, remedy: str) -> Finding:
    kind, origin = getattr(odd, trait), odd.producer
    while origin.kind == "op":
        alike = [
            v for v in origin.inputs if getattr(v, trait) == kind and v.producer.id < origin.id
        ]
        if not alike or trait in origin.raw_attrs:
            break
        origin = alike[0].producer
    others = sorted({getattr(value, trait) or "" for value in node.inputs} - {kind, ""})
    beside = f", beside operands with {' and '.join(others)}" if others else ""
    reader = next(iter(origin.output.readers), node)
    return finding(
        "error",
        origin,
        f"{with_line(node)} cannot take {odd.name!r}, whose {trait} is {kind}{beside}.",
        f"It has that {trait} from {title(origin)}.",
        remedy,
        related=[*path(origin, node), *(value.producer for value in node.inputs)],
        source=origin.source or reader.source,
    )
