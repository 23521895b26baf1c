"""An ONNX model as blocks and steps, and again as plain ONNX nodes for inference and running.

In the second form every value has a name of its own, weights are left out, and each call of a
function is replaced by its nodes. That is what lets onnx and onnxruntime tell of values inside.
"""

import math
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from onnx import AttributeProto, NodeProto

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.onnx.fields import attribute_value, describe, text
from graphwidget.formats.onnx.scopes import scopes_of, source_of
from graphwidget.formats.onnx.weights import Weights
from graphwidget.formats.program import (
    Block,
    Scope,
    Slot,
    Step,
    Task,
    WeightFiles,
    run_nested,
    shared_scope,
    stored_kind,
)
from graphwidget.input_limits import check_limit
from graphwidget.progress import Progress
from graphwidget.tensors import Tensor

# The names that exporters invent for a weight that they have transposed or merged.
_INVENTED_NAME = re.compile(r"onnx::\w+|val_\d+|\d+")
_READERS_OF_TABLES = ("Add", "Sub", "Mul", "Div", "Where", "Expand", "Resize")
_ATTRIBUTE_ELEMENTS = 64
_Names = ChainMap[str, Slot]


class Operation(NamedTuple):
    """An ONNX node over slots. None is an operand or a result that was left out."""

    node: Any
    inputs: Sequence[Slot | None]
    outputs: Sequence[Slot | None]
    attributes: Sequence[Any] = ()
    bodies: Sequence[tuple[str, Block]] = ()


class _Context(NamedTuple):
    names: _Names
    plan: list[Operation]
    bound: Mapping[str, Any]
    """The attributes of the function call around."""
    absent: frozenset[str] = frozenset()
    """That function's arguments which the call left out."""
    scope: Scope = ()


class Translation:
    def __init__(self, model: Any, path: Path | None, file: str) -> None:
        self.model = model
        self.files = WeightFiles(path)
        self.plans: dict[Block, list[Operation]] = {}
        self.types: dict[Slot, Any] = {}
        self.main = Block(path.stem if path else text(model.graph.name) or "onnx")
        self._weights = Weights(self.files, file)
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        total = self._count_nodes()
        check_limit("nodes", total)
        with Progress(f"Reading {self.main.label}", "ops", total) as self._progress:
            run_nested(self._graph(model.graph, self.main, _Context(ChainMap(), [], {})))

    def declare(self, slot: Slot | None, declared: Any) -> None:
        """Take a `TypeProto` as a computed value's type, unless it knows less than the last."""
        if slot is not None and slot.kind is None and declared.WhichOneof("value"):
            description = describe(declared)
            if description.shape is not None or slot.tensor.description.shape is None:
                self.types[slot] = declared
                slot.tensor = Tensor(description)

    def _count_nodes(self) -> int:
        """Calls within calls multiply, so a small file may stand for any number of nodes."""
        graphs: dict[Any, Any] = {None: self.model.graph}
        graphs.update(self._functions)
        calls = {
            key: [_callee(node) for node in _all_nodes(graph)] for key, graph in graphs.items()
        }
        sizes: dict[Any, int] = {}
        try:
            for key in TopologicalSorter(calls).static_order():
                sizes[key] = sum(1 + sizes[callee] for callee in calls.get(key, ()))
        except CycleError:
            raise GraphWidgetError("one of its functions calls itself.") from None
        return sizes[None]

    def _graph(self, graph: Any, block: Block, outer: _Context) -> Task:
        plan = self.plans[block] = []
        context = outer._replace(names=outer.names.new_child(), plan=plan)
        own = context.names.maps[0]
        dense = [(text(p.name), p, self._weights.dense) for p in graph.initializer]
        sparse = [(text(p.values.name), p, self._weights.sparse) for p in graph.sparse_initializer]
        for name, proto, read in dense + sparse:
            tensor = read(proto, name)
            own[name] = Slot(name, tensor, stored_kind(tensor.description))
        block.stored.extend(own.values())
        for info in graph.input:
            # An input that has an initializer is a weight that callers may replace.
            if (name := text(info.name)) not in own:
                own[name] = Slot(name)
                block.arguments.append(own[name])
        yield from self._nodes(graph.node, block, context)
        for info in (*graph.value_info, *graph.input, *graph.output):
            self.declare(own.get(text(info.name)), info.type)
        block.result_names = [text(info.name) for info in graph.output]
        block.results = [_look_up(name, context) for name in block.result_names]

    def _nodes(self, nodes: Sequence[Any], block: Block, context: _Context) -> Task:
        own = context.names.maps[0]
        # All names first, since some optimizers leave nodes out of order.
        steps = [node for node in nodes if not self._store(node, block, context)]
        for name in (text(name) for node in steps for name in node.output if name):
            if name in own:
                raise GraphWidgetError(f"it makes the value {name!r} twice.")
            own[name] = Slot(name)
        weights = {name for name, slot in own.items() if slot.kind == "parameter"}
        for node, scope in zip(steps, scopes_of(steps, weights), strict=True):
            yield from self._step(node, scope, block, context)
            self._progress.advance()

    def _store(self, node: Any, block: Block, context: _Context) -> bool:
        """Take a `Constant`, or the `Identity` by which exporters share equal weights, as data."""
        name = text(node.output[0]) if len(node.output) == 1 and not node.domain else ""
        if not name or name in context.names.maps[0]:
            return False
        if node.op_type == "Constant" and (attributes := _attributes(node, context)):
            tensor = self._weights.of_attribute(attributes[0], name)
            slot = Slot(_dotted(text(node.name) or name), tensor, "constant")
        elif node.op_type == "Identity" and len(node.input) == 1:
            source = context.names.get(text(node.input[0]))
            if source is None or source.kind is None:
                return False
            if _INVENTED_NAME.fullmatch(name):
                context.names[name] = source
                return True
            slot = Slot(name, source.tensor, source.kind, {"same_as": source.name})
        else:
            return False
        context.names[name] = slot
        block.stored.append(slot)
        return True

    def _step(self, node: Any, scope: Scope | None, block: Block, context: _Context) -> Task:
        op = text(node.op_type)
        if not op:
            raise GraphWidgetError("it is damaged: a node names no operator.")
        inputs = [
            _look_up(name, context) if name and name not in context.absent else None
            for name in map(text, node.input)
        ]
        outputs = [context.names[name] if name else None for name in map(text, node.output)]
        step = Step(
            op,
            text(node.name) or None,
            [slot for slot in inputs if slot],
            [slot or Slot("") for slot in outputs],
            None if scope is None else _within(scope, context.scope),
            source=source_of(node),
        )
        _name_weights(step, scope)
        if node.domain not in ("", "ai.onnx"):
            step.attrs["domain"] = text(node.domain)
        if gaps := tuple(i for i, slot in enumerate(inputs) if not slot and any(inputs[i:])):
            step.attrs["absent_inputs"] = gaps

        attributes = _attributes(node, context)
        inner = context._replace(scope=scope or context.scope)
        function = self._functions.get(_callee(node))
        plain, bodies = [], []
        for attribute in attributes:
            name = text(attribute.name)
            if attribute.type == AttributeProto.GRAPH and function is None:
                bodies.append((name, Block(name)))
                yield self._graph(attribute.g, bodies[-1][1], inner)
            else:
                plain.append(attribute)
                step.attrs[name] = self._shown(attribute)
        step.bodies = [body for _, body in sorted(bodies, key=lambda b: b[0] != "then_branch")]
        operation = Operation(node, inputs, outputs, plain, bodies)
        if function is None:
            context.plan.append(operation)
        else:
            step.bodies = [Block(op)]
            yield self._call(function, operation, step.bodies[0], inner)
        block.steps.append(step)

    def _call(self, function: Any, call: Operation, body: Block, outer: _Context) -> Task:
        given = dict(zip(map(text, function.input), call.inputs, strict=False))
        arguments = {name: Slot(name) for name, slot in given.items() if slot}
        bound = {a.name: a for a in (*function.attribute_proto, *call.attributes)}
        absent = frozenset(map(text, function.input)).difference(arguments)
        context = _Context(ChainMap(dict(arguments)), outer.plan, bound, absent, outer.scope)
        body.arguments = list(arguments.values())
        outer.plan.extend(identity(given[name], slot) for name, slot in arguments.items())
        yield from self._nodes(function.node, body, context)
        body.results = [_look_up(name, context) for name in map(text, function.output)]
        pairs = zip(body.results, call.outputs, strict=False)
        outer.plan.extend(identity(result, output) for result, output in pairs if output)

    def _shown(self, attribute: Any) -> Any:
        if attribute.type != AttributeProto.TENSOR:
            return attribute_value(attribute)
        tensor = self._weights.dense(attribute.t, text(attribute.name))
        is_small = math.prod(attribute.t.dims) <= _ATTRIBUTE_ELEMENTS
        if is_small and (array := tensor.read()) is not None:
            return array.item() if array.size == 1 else array.tolist()
        return f"<{tensor.description.dtype}{list(attribute.t.dims)}>"


def identity(source: Slot | None, target: Slot) -> Operation:
    return Operation(NodeProto(op_type="Identity"), [source], [target])


def _look_up(name: str, context: _Context) -> Slot:
    if (slot := context.names.get(name)) is None:
        raise GraphWidgetError(f"it reads the value {name!r}, which nothing makes.")
    return slot


def _attributes(node: Any, context: _Context) -> list[Any]:
    """A node's attributes, with those that refer to its function's filled in."""
    attributes = []
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            attributes.append(attribute)
        elif attribute.ref_attr_name in context.bound:
            attributes.append(AttributeProto())
            attributes[-1].CopyFrom(context.bound[attribute.ref_attr_name])
            attributes[-1].name = text(attribute.name)
    return attributes


def _within(scope: Scope, outer: Scope) -> Scope:
    """A body's nodes repeat the scope of the op that runs them."""
    shared = shared_scope(scope, outer)
    prefix = f"{shared[-1].path}." if shared else ""
    return tuple(lv._replace(path=lv.path.removeprefix(prefix)) for lv in scope[len(shared) :])


def _name_weights(step: Step, scope: Scope | None) -> None:
    """What an exporter computed ahead is a mask or a table, or else a weight in another form."""
    for slot in step.inputs:
        if slot.kind != "parameter" or not _INVENTED_NAME.fullmatch(slot.name):
            continue
        if step.op in _READERS_OF_TABLES:
            slot.kind = "constant"
        elif scope:
            role = "bias" if len(slot.tensor.description.shape or ()) == 1 else "weight"
            slot.attrs["name_in_file"] = slot.name
            slot.name = f"{scope[-1].path}.{step.op}_{role}"


def _dotted(name: str) -> str:
    """In the form of a weight's name, of which the picture shows only what its cluster lacks."""
    return name.strip("/").replace("/", ".") or name


def _callee(node: Any) -> tuple[str, str, str]:
    return node.domain, node.op_type, node.overload


def _all_nodes(graph: Any) -> Iterator[Any]:
    pending = [graph]
    while pending:
        for node in pending.pop().node:
            yield node
            pending.extend(a.g for a in node.attribute if a.type == AttributeProto.GRAPH)
