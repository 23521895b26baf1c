"""Where gradients can pass, and where they stop."""

import math
from functools import cached_property

from graphwidget.analysis.diagnoses.run import Run, ancestors
from graphwidget.analysis.diagnoses.values import has_gradient, is_float, read_operands, size_of
from graphwidget.analysis.ops import short_name, spellings
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Node, Value
from graphwidget.model.edits import EDIT_OP
from graphwidget.model.facts import evidence as facts

_DETACHING = spellings("detach") | {"setdata"}
_FLAT = spellings("round", "floor", "ceil", "trunc", "sign", "floordiv", "bernoulli") | {
    "heaviside"
}
_MAKES_ARRAY = spellings("tensor", "full") | {"fromnumpy", "totensor"}


class Flow:
    def __init__(self, run: Run) -> None:
        self._run = run

    @cached_property
    def starved(self) -> list[Node]:
        """The trainable weights that got no gradient, or only zeros, in any of their versions."""
        weights = self._run.weights
        fed = {first_version(weight) for weight in weights if has_gradient(weight.output)}
        return [weight for weight in weights if first_version(weight) not in fed]

    @property
    def feeding(self) -> set[Node]:
        """The nodes whose numbers a loss depends on, also by way of Python."""
        return self._with_trips[0]

    @property
    def trips(self) -> dict[Value, Node]:
        """For a value that left for Python, NumPy or a new weight, its way back in."""
        return self._with_trips[1]

    def stop(self, value: Value) -> str | None:
        """Why no gradient passes from `value` to the operands of its op; None if one can."""
        node = value.producer
        name, cut = short_name(node.op), facts.CUT.of(node)
        if node.op == EDIT_OP:  # The user asked for it.
            return None
        if cut is not None and cut.reason not in ("op", "function"):
            return cut.reason
        if cut is not None and cut.reason == "function":
            return None
        if name in _DETACHING:
            return "detach"
        if name in _FLAT or not is_float(value) or node.raw_attrs.get("rounding_mode"):
            return "slope"
        if name == "alias" and value.grad_tensor and not node.inputs[0].grad_tensor:
            return "op"  # As `nn.Parameter(x)` is.
        return None if cut is None else "op"

    @cached_property
    def _with_trips(self) -> tuple[set[Node], dict[Value, Node]]:
        feeding = set(self._run.before_loss)
        trips: dict[Value, Node] = {}
        for weight, value in self._run.wrapped.items():  # As by `nn.Parameter(2 * w)`.
            if weight in feeding and value.producer.inputs:
                trips[value] = weight
                feeding.update(ancestors([value.producer]))
        nodes = self._run.graph.nodes
        exports = [(v, e) for n in nodes for v in n.outputs if (e := facts.EXPORT.of(v))]
        if not exports:
            return feeding, trips
        # What does not descend from a weight has no gradient to lose.
        below = set(breadth_first(self.starved, _readers))
        for value, export in sorted(exports, key=lambda entry: -entry[1].position):
            if value.producer not in below:
                continue
            later = [node for node in nodes if node.id >= export.position and node in feeding]
            if (entry := self._way_back(value, export, later)) is not None:
                trips[value] = entry
                if value.producer not in feeding:
                    feeding.update(ancestors([value.producer]))
        return feeding, trips

    def _way_back(self, value: Value, export: facts.Export, later: list[Node]) -> Node | None:
        """A number that is only logged never comes back, so a mere later constant is no proof."""
        fresh = [node for node in later if _is_made_from_python(node)]
        if size_of(value) == 1 and value.stats and (number := value.stats.max) not in (None, 0, 1):
            for node in later:
                if number in _floats_in(list(node.raw_attrs.values())):
                    return node
        on_its_line = [node for node in later if _is_on(node, export)]
        candidates = [node for node in fresh if _is_on(node, export) or _is_alike(node, value)]
        if not candidates and value.producer not in self._run.before_loss:
            candidates = [node for node in on_its_line if _floats_in(list(node.raw_attrs.values()))]
        if not candidates and len(self.starved) == len(self._run.weights):
            candidates = fresh
        return next(iter(candidates), None)


def first_version(weight: Node) -> Node:
    return facts.FIRST_VERSION.of(weight) or weight


def readers_of(value: Value) -> list[Node]:
    """Those that read its numbers."""
    return [reader for reader in value.readers if value in read_operands(reader)]


def _readers(node: Node) -> list[Node]:
    return [reader for value in node.outputs for reader in value.readers]


def _is_made_from_python(node: Node) -> bool:
    if not is_float(node.output) or read_operands(node):
        return False
    if node.kind == "op":
        return short_name(node.op) in _MAKES_ARRAY
    return "." not in node.name  # Modules' own weights and buffers have paths.


def _is_on(node: Node, export: facts.Export) -> bool:
    return export.source is not None and node.source == export.source


def _is_alike(fresh: Node, exported: Value) -> bool:
    """Whether an array has the exported numbers or, in the same module, their shape."""
    new, old = fresh.output.stats, exported.stats
    if new and old and old.norm and math.isclose(new.norm or 0, old.norm, rel_tol=1e-6):
        return True
    is_same_shape = fresh.output.shape == exported.shape and size_of(exported) != 1
    return is_same_shape and fresh.kind != "input" and fresh.cluster is exported.producer.cluster


def _floats_in(item: object) -> list[float]:
    if isinstance(item, list | tuple):
        return [number for part in item for number in _floats_in(part)]
    return [item] if isinstance(item, float) else []
