"""MindIR's functions as blocks. Ops that only order effects or pack values get no step."""

import re
from pathlib import Path
from typing import Any

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.mindir.fields import (
    AttributeField,
    GraphField,
    ModelField,
    NodeField,
    PrimitiveField,
    TensorField,
    Tensors,
    ValueInfoField,
    describe,
    is_monad,
    is_sequence,
    plain_value,
)
from graphwidget.formats.mindir.items import (
    Closure,
    Item,
    Literal,
    declared_item,
    parts_of,
    slots_in,
)
from graphwidget.formats.program import (
    Block,
    Level,
    Scope,
    Slot,
    Step,
    Task,
    run_nested,
)
from graphwidget.formats.protobuf import Message
from graphwidget.input_limits import check_limit
from graphwidget.progress import Progress
from graphwidget.tensors import Tensor

# The marks that MindSpore's parser puts before the name of a function that it splits off.
_ROLES = {"✓": "then", "✗": "else", "↵": "while", "↻": "loop_body", "↓": "after"}
_COUNTERS = re.compile(r"^(?:\d+_)+\d*|_\d+$")
_WRITERS = ("Assign", "Inplace", "Scatter", "Apply", "Adam", "SGD")
_COMPILER_ATTRIBUTES = ("input_names", "output_names", "side_effect_", "primitive_function")


class Translation:
    def __init__(self, model: Message, path: Path) -> None:
        self.tensors = Tensors(model, path)
        self._primitives = {
            primitive.text(PrimitiveField.NAME): primitive
            for primitive in model.messages(ModelField.PRIMITIVES)
        }
        # Names are unique over the file: functions share constants and read their callers' values.
        self._items: dict[str, Item] = {}
        self._waiting: dict[Block, tuple[Message, list[Message]]] = {}
        total = 0
        for graph in (model.message(ModelField.GRAPH), *model.messages(ModelField.FUNCTIONS)):
            name = graph.text(GraphField.NAME)
            block = self._items[name] = Block(_label(name) if self._waiting else path.stem)
            self._waiting[block] = graph, self._store(graph, block)
            check_limit("nodes", total := total + len(self._waiting[block][1]))
        self.blocks = list(self._waiting)
        with Progress(f"Reading {path.name}", "ops", total) as self._progress:
            for block in self.blocks:
                run_nested(self._fill(block))

    def _store(self, graph: Message, block: Block) -> list[Message]:
        """Take in a graph's weights and constants, and return its other nodes."""
        for tensor in graph.messages(GraphField.PARAMETER):
            name = tensor.text(TensorField.NAME)
            slot = Slot(_short(name), self.tensors.read(tensor, _short(name)), "parameter")
            self._items[name] = slot
            block.stored.append(slot)
        nodes = []
        for node in graph.messages(GraphField.NODE):
            if node.text(NodeField.OP_TYPE) == "Constant":
                value = node.message(NodeField.ATTRIBUTE)
                self._items[node.text(NodeField.OUTPUT)] = self._constant(value)
            else:
                nodes.append(node)
        return nodes

    def _constant(self, value: Message, depth: int = 0) -> Item:
        if is_monad(value):
            return None
        if is_sequence(value, depth):
            return tuple(
                self._constant(v, depth + 1) for v in value.messages(AttributeField.VALUES)
            )
        tensor = value.message(AttributeField.TENSORS)
        if TensorField.RAW_DATA in tensor or TensorField.EXTERNAL_DATA in tensor:
            return Slot("constant", self.tensors.read(tensor, "constant"), "constant")
        return Literal(plain_value(value))

    def _fill(self, block: Block) -> Task:
        if block not in self._waiting:
            return
        graph, nodes = self._waiting.pop(block)
        # A write changes what a name means for the rest of this function only.
        written: dict[Slot, Slot] = {}
        for info in graph.messages(GraphField.INPUT):
            argument = self._items[info.text(ValueInfoField.NAME)] = _argument(info)
            block.arguments += slots_in(argument)
        for node in nodes:
            self._progress.advance()
            op, attrs, operands = self._call_of(node)
            if op == "Load" and operands and isinstance(operands[0], Slot):
                operands[0] = written.get(operands[0], operands[0])
            is_folded, result = _folded(op, operands)
            if not is_folded:
                shape = _attributes(node, NodeField.ATTRIBUTE).get("shape", Message())
                result = declared_item(shape)
                step = _step(op, attrs, operands, slots_in(result), node.text(NodeField.DOMAIN))
                _note_write(step, operands, written)
                for body in step.bodies:
                    yield self._fill(body)
                block.steps.append(step)
            self._items[node.text(NodeField.OUTPUT)] = result
        for info in graph.messages(GraphField.OUTPUT):
            block.results += slots_in(self._item(info.text(ValueInfoField.NAME)))
        count = len(block.results)
        block.result_names = ["output"] if count == 1 else list(map(str, range(count)))

    def _call_of(self, node: Message) -> tuple[str, dict[str, Any], list[Item]]:
        """A node calls a primitive, a function, or a closure that another node made."""
        operands = [self._item(name) for name in node.texts(NodeField.INPUT)]
        op = node.text(NodeField.OP_TYPE)
        target = op.removeprefix("REF::")
        entries = _attributes(node, NodeField.ATTRIBUTE)
        if target in self._primitives:
            primitive = self._primitives[target]
            op = primitive.text(PrimitiveField.OP_TYPE).removeprefix("REF::")
            entries.update(_attributes(primitive, PrimitiveField.ATTRIBUTE))
        elif op.startswith(("REF::MetaFuncGraph::", "REF::ClassType::")):
            op = target.partition("::")[2]
        elif target != op:
            callee = self._item(target)
            op = "Switch" if isinstance(callee, Closure) and callee.op != "Partial" else "call"
            return op, {}, [Closure("call", (callee,)), *operands]
        if not op:
            raise GraphWidgetError("it is damaged: a node names no operator.")
        attrs = {
            name: plain_value(entry)
            for name, entry in entries.items()
            if name != "shape" and not name.startswith(_COMPILER_ATTRIBUTES)
        }
        return op, attrs, operands

    def _item(self, name: str) -> Item:
        if name not in self._items:
            raise GraphWidgetError(f"it is truncated or damaged: nothing makes {name!r}.")
        return self._items[name]


def _folded(op: str, operands: list[Item]) -> tuple[bool, Item]:
    """Whether an op is bookkeeping, and if so what it stands for."""
    first, second = [*operands, None, None][:2]
    if op == "UpdateState":
        return True, None
    if op in ("Load", "Depend"):
        return True, first
    if op in ("MakeTuple", "MakeList", "make_list"):
        return True, tuple(operands)
    if op in ("TupleGetItem", "ListGetItem", "list_getitem") and isinstance(first, tuple):
        index = second.value if isinstance(second, Literal) else None
        if isinstance(index, int) and -len(first) <= index < len(first):
            return True, first[index]
    is_choice = op in ("Switch", "switch_layer", "SwitchLayer") and any(
        isinstance(part, Block) for part in parts_of(second)
    )
    if op == "Partial" or (is_choice and not _is_call(first)):
        return True, Closure(op, tuple(operands))
    return False, None


def _is_call(first: Item) -> bool:
    return isinstance(first, Closure) and first.op == "call"


def _step(
    op: str, attrs: dict[str, Any], operands: list[Item], outputs: list[Slot], domain: str
) -> Step:
    step = Step(op, None, [], outputs, _scope(domain), attrs)
    for position, operand in enumerate(operands):
        parts = list(parts_of(operand))
        step.inputs += [part for part in parts if isinstance(part, Slot)]
        step.bodies += [part for part in parts if isinstance(part, Block)]
        if operand == () or any(isinstance(part, Literal) for part in parts):
            # In a shape such as (n, 4), a computed size shows as a question mark.
            shown = tuple(part.value if isinstance(part, Literal) else "?" for part in parts)
            attrs[f"arg{position}"] = shown[0] if isinstance(operand, Literal) else shown
    return step


def _note_write(step: Step, operands: list[Item], written: dict[Slot, Slot]) -> None:
    """An op that takes a monad has an effect. These write to their first operand."""
    has_effect = bool(operands) and operands[-1] is None and step.op.startswith(_WRITERS)
    if has_effect and isinstance(target := operands[0], Slot) and step.outputs:
        step.inputs[0] = written.get(target, target)
        step.overwrites, written[target] = 0, step.outputs[0]


def _argument(info: Message) -> Item:
    name = _short(info.text(ValueInfoField.NAME))
    if ValueInfoField.TENSOR in info:
        return Slot(name, Tensor(describe(info.message(ValueInfoField.TENSOR))))
    if info.text(ValueInfoField.DENOTATION).endswith("MonadType"):
        return None
    return declared_item(info.message(ValueInfoField.ATTR_INFO), name)


def _attributes(owner: Message, field: int) -> dict[str, Message]:
    return {entry.text(AttributeField.NAME): entry for entry in owner.messages(field)}


def _short(name: str) -> str:
    """Without the function's name, and without the mark of a loop-carried variable."""
    return name.rpartition(":")[2].lstrip("ф")


def _label(function: str) -> str:
    name = _COUNTERS.sub("", function)
    return _ROLES.get(name[:1]) or name.removeprefix("__main___") or "function"


def _scope(domain: str) -> Scope | None:
    """`Default/fc1-Dense/MatMul-op0`: each cell's name and class, between a root and the op."""
    if "/" not in domain:
        return None
    levels: list[Level] = []
    for part in domain.removeprefix("Default/").split("/")[:-1]:
        check_limit("nesting", len(levels))
        label, _, class_name = part.partition("-")
        if label:
            path = f"{levels[-1].path}.{label}" if levels else label
            levels.append(Level(path, label, class_name or None))
    return tuple(levels)
