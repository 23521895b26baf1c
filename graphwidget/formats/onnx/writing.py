"""A block of a translated model, as a small ONNX model of its own."""

import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.onnx.fields import dtype_name, text
from graphwidget.formats.onnx.translation import Operation, Translation, identity
from graphwidget.formats.program import Block, Slot, Task, run_nested

# Sizes and axes, which inference must see, are far smaller than this.
_INLINE_ELEMENTS = 256
_CODES = {dtype_name(code): code for code in TensorProto.DataType.values()}


class Excerpt:
    """Values from outside the block, and large weights, are the inputs: see `feeds`.

    So the model stays far below protobuf's 2 GB, and names no file for onnxruntime to open.
    """

    def __init__(self, program: Translation, block: Block, *, to_run: bool) -> None:
        self._program = program
        self._to_run = to_run
        self._names: dict[Slot, str] = {}
        self._made: set[Slot] = set()
        self.slots: dict[str, Slot] = {}
        self.feeds: dict[str, Slot] = {}
        self.model = onnx.ModelProto(ir_version=min(max(program.model.ir_version, 4), 10))
        self.model.opset_import.extend(_operator_sets(program.model))
        self.model.graph.name = "excerpt"
        run_nested(self._write(block, self.model.graph, is_body=False))

    def name(self, slot: Slot | None) -> str:
        if slot is None:
            return ""
        if slot not in self._names:
            name = slot.name or "value"
            while name in self.slots:
                name += f"~{len(self.slots)}"
            self._names[slot], self.slots[name] = name, slot
        return self._names[slot]

    def _write(self, block: Block, graph: Any, *, is_body: bool) -> Task:
        plan = self._program.plans[block]
        types = self._program.types
        made = [slot for operation in plan for slot in operation.outputs if slot]
        self._made.update(made)
        inlined: dict[Slot, Slot] = {}
        if is_body:
            self._made.update(block.arguments)
            for slot in block.arguments:
                graph.input.add(name=self.name(slot), type=types.get(slot))
        for operation in plan:
            yield from self._write_node(operation, graph, inlined)
        if is_body:
            unused = set(made)
            for slot in block.results:
                # A body must make each of its results itself.
                result = slot if slot in unused else Slot(slot.name)
                unused.discard(slot)
                if result is not slot:
                    yield from self._write_node(identity(slot, result), graph, inlined)
                graph.output.add(name=self.name(result), type=types.get(slot))
        if not self._to_run:
            for slot in made:
                if slot in types and not (is_body and slot in block.results):
                    graph.value_info.add(name=self.name(slot), type=types[slot])

    def _write_node(self, operation: Operation, graph: Any, inlined: dict[Slot, Slot]) -> Task:
        source = operation.node
        node = graph.node.add(
            op_type=text(source.op_type),
            domain=text(source.domain),
            input=[self._operand(slot, graph, inlined) for slot in operation.inputs],
            output=[self.name(slot) for slot in operation.outputs],
        )
        node.name = f"{text(source.name)} -> {node.output[0]}" if node.output else ""
        for attribute in operation.attributes:
            if any(t.data_location == TensorProto.EXTERNAL for t in _tensors_in(attribute)):
                if self._to_run:
                    raise GraphWidgetError(f"{source.name!r} keeps an attribute in another file.")
            else:
                node.attribute.append(attribute)
        for name, body in operation.bodies:
            inner = node.attribute.add(name=name, type=AttributeProto.GRAPH).g
            inner.name = name
            yield self._write(body, inner, is_body=True)

    def _operand(self, slot: Slot | None, graph: Any, inlined: dict[Slot, Slot]) -> str:
        if slot is None or slot in self._made or self._names.get(slot) in self.feeds:
            return self.name(slot)
        if slot in inlined:
            return self.name(inlined[slot])
        shape, dtype = slot.tensor.description[:2]
        if slot.tensor.state == "kept" and (
            (slot.kind and math.prod(cast(tuple[int, ...], shape)) <= _INLINE_ELEMENTS)
            or (self._to_run and is_narrow(dtype))
        ):
            # Inference reads only the initializers of the very graph that it is in.
            inlined[slot] = Slot(slot.name)
            array = np.asarray(slot.tensor.read()).astype(numpy_type(dtype))
            graph.initializer.append(numpy_helper.from_array(array, self.name(inlined[slot])))
            return self.name(inlined[slot])
        self.feeds[self.name(slot)] = slot
        self.model.graph.input.add(name=self.name(slot), type=self._type_of(slot))
        return self.name(slot)

    def _type_of(self, slot: Slot) -> Any:
        shape, dtype = slot.tensor.description[:2]
        if dtype is not None and dtype in _CODES:
            return helper.make_tensor_type_proto(_CODES[dtype], shape)
        return self._program.types.get(slot)


def numpy_type(dtype: str | None) -> Any:
    return helper.tensor_dtype_to_np_dtype(_CODES[dtype])


def is_narrow(dtype: str | None) -> bool:
    """Whether this is a type such as bfloat16, which onnxruntime cannot trade with NumPy."""
    return bool(dtype and dtype in _CODES and numpy_type(dtype).type.__module__ != "numpy")


def _operator_sets(model: Any) -> list[Any]:
    sets = [entry for owner in (*model.functions, model) for entry in owner.opset_import]
    by_domain = {"" if entry.domain == "ai.onnx" else entry.domain: entry for entry in sets}
    by_domain.setdefault("", helper.make_opsetid("", 1 if model.ir_version < 3 else 13))
    return list(by_domain.values())


def _tensors_in(attribute: Any) -> Iterator[Any]:
    yield from (attribute.t, *attribute.tensors)
    for sparse in (attribute.sparse_tensor, *attribute.sparse_tensors):
        yield from (sparse.values, sparse.indices)
