"""Subgraphs, tensors and operators as blocks, slots and steps."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.program import (
    Block,
    Scope,
    Slot,
    Step,
    checked_shape,
    nested_scope,
    stored_kind,
    stored_tensor,
)
from graphwidget.formats.tflite.schema import ModelFile, text
from graphwidget.formats.tflite.weights import buffer_bytes, loader
from graphwidget.input_limits import check_limit
from graphwidget.progress import Progress
from graphwidget.tensors import Description, Tensor

_Item = TypeVar("_Item")
_ABSENT = -1
# TICO, which converts PyTorch models, writes `torch.nn.modules.linear.Linear::linear_1`.
_CLASS_PREFIX = re.compile(r"^(?:tico|\w+\.[\w.]+)::")


class Translation:
    def __init__(self, file: ModelFile) -> None:
        self._file = file
        model = file.model
        subgraphs = file.tables(model, "Subgraphs")
        if not subgraphs:
            raise GraphWidgetError("it holds no graph.")
        check_limit("nodes", sum(subgraph.OperatorsLength() for subgraph in subgraphs))
        self._ops = [self._op_name(code) for code in file.tables(model, "OperatorCodes")]
        self._buffers = [buffer_bytes(file, buffer) for buffer in file.tables(model, "Buffers")]
        self.notes: dict[str, None] = {}
        self.blocks = [Block(text(g.Name()) or f"subgraph_{i}") for i, g in enumerate(subgraphs)]
        self.blocks[0].label = file.path.stem
        with Progress(f"Reading {file.path.name}", "ops") as self._progress:
            for subgraph, block in zip(subgraphs, self.blocks, strict=True):
                self._fill(block, subgraph)
        self._name_results(file.numbers(subgraphs[0], "Outputs"))

    def _op_name(self, code: Any) -> str:
        # Circle's own codes are negative, so the larger of the two fields is not the answer.
        number = code.BuiltinCode() or code.DeprecatedBuiltinCode()
        name = self._file.name_in("BuiltinOperator", number) or f"OPERATOR_{number}"
        return (name == "CUSTOM" and text(code.CustomCode())) or name

    def _fill(self, block: Block, subgraph: Any) -> None:
        file = self._file
        tensors, operators = file.tables(subgraph, "Tensors"), file.tables(subgraph, "Operators")
        arguments = file.numbers(subgraph, "Inputs")
        written = [file.numbers(operator, "Outputs") for operator in operators]
        computed = {*arguments, *(index for indices in written for index in indices)}
        slots = [self._slot(tensor, i, i in computed) for i, tensor in enumerate(tensors)]
        block.arguments = [_at(slots, index, "tensor") for index in dict.fromkeys(arguments)]
        block.stored = [slot for slot in slots if slot.tensor.state == "kept"]
        made = set(arguments)
        for operator, outputs in zip(operators, written, strict=True):
            attrs = file.options(operator)
            indices = file.numbers(operator, "Inputs")
            inputs = [_at(slots, index, "tensor") for index in indices if index != _ABSENT]
            if _ABSENT in indices[: len(inputs)]:
                attrs["absent_inputs"] = tuple(i for i, at in enumerate(indices) if at == _ABSENT)
            results = []
            for index in (index for index in outputs if index != _ABSENT):
                slot = _at(slots, index, "tensor")
                if index in made:
                    slot = slots[index] = Slot(slot.name, slot.tensor, None, slot.attrs)
                made.add(index)
                results.append(slot)
            op = _at(self._ops, operator.OpcodeIndex(), "operator code")
            name = results[0].name if results else None
            scope = _scope(results, inputs)
            block.steps.append(Step(op, name, inputs, results, scope, attrs, self._bodies(attrs)))
            self._progress.advance()
        block.results = [_at(slots, i, "tensor") for i in file.numbers(subgraph, "Outputs")]

    def _bodies(self, options: dict[str, Any]) -> list[Block]:
        indices = [
            index
            for key, index in options.items()
            if key.endswith(("subgraph_index", "subgraph")) and isinstance(index, int)
        ]
        indices += options.get("called_computations", ())
        return [_at(self.blocks, index, "subgraph") for index in indices]

    def _slot(self, tensor: Any, index: int, is_computed: bool) -> Slot:
        file = self._file
        # A fused op's result lists the names of all that went into it.
        name = _CLASS_PREFIX.sub("", text(tensor.Name()).partition(";")[0]) or f"tensor_{index}"
        dtype = (file.name_in("TensorType", tensor.Type()) or f"type {tensor.Type()}").lower()
        shape = checked_shape(file.numbers(tensor, "Shape"))
        signature = checked_shape(file.numbers(tensor, "ShapeSignature"))
        attrs = {"tensor": index, **self._quantization(tensor.Quantization())}
        if is_computed:
            return Slot(name, Tensor(Description(signature or shape, dtype)), None, attrs)
        if "/" in name:
            attrs["name_in_file"], name = name, ".".join(_labels(name))
        description = Description(shape, dtype)
        slot = Slot(name, Tensor(description), stored_kind(description), attrs)
        if dtype == "int32" and "scale" not in attrs:
            slot.kind = "constant"
        data = _at(self._buffers, tensor.Buffer(), "buffer") if tensor.Buffer() else None
        if tensor.IsVariable():
            slot.kind, attrs["is_variable"] = "constant", True
        elif data and (load := loader(file, tensor, data, dtype)):
            slot.tensor = stored_tensor(description, load, name=name, file=str(file.path))
        elif data:
            self.notes[f"Weights packed as {dtype}, or compressed, show no values."] = None
        return slot

    def _quantization(self, parameters: Any) -> dict[str, Any]:
        if parameters is None:
            return {}
        fields = {"scale": "Scale", "zero_point": "ZeroPoint", "min": "Min", "max": "Max"}
        found = {key: self._file.numbers(parameters, field) for key, field in fields.items()}
        attrs = {key: n[0] if len(n) == 1 else tuple(n) for key, n in found.items() if n}
        if len(found["scale"]) > 1:
            attrs["quantized_dimension"] = parameters.QuantizedDimension()
        return attrs

    def _name_results(self, indices: list[int]) -> None:
        """A signature has the names that the model's author chose."""
        file, main = self._file, self.blocks[0]
        names = {
            entry.TensorIndex(): text(entry.Name())
            for signature in file.tables(file.model, "SignatureDefs")
            if signature.SubgraphIndex() == 0
            for entry in file.tables(signature, "Outputs")
        }
        pairs = zip(indices, main.results, strict=True)
        main.result_names = [names.get(index) or slot.name for index, slot in pairs]


def _at(items: Sequence[_Item], index: int, what: str) -> _Item:
    if not 0 <= index < len(items):
        raise GraphWidgetError(f"it is damaged: it refers to {what} {index} of {len(items)}.")
    return items[index]


def _labels(name: str) -> list[str]:
    """A weight is named after the op that reads it: `dense/MatMul/ReadVariableOp`."""
    return name.partition("/ReadVariableOp")[0].split("/")


def _scope(results: list[Slot], inputs: list[Slot]) -> Scope | None:
    """From the result's name. The model's own results are renamed, so weights tell for those."""
    for slot in (*results[:1], *(slot for slot in inputs if slot.kind == "parameter")):
        if scope := nested_scope(_labels(slot.attrs.get("name_in_file", slot.name))[:-1]):
            return scope
    return None
