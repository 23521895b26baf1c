"""Paddle's ops as steps, without those that only pack lists, name inputs or fill in a number."""

import math
import re
from collections import ChainMap
from pathlib import Path
from typing import Any

import numpy as np

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.paddle.fields import attributes, describe, tag
from graphwidget.formats.program import (
    Block,
    Scope,
    Slot,
    Step,
    Task,
    nested_scope,
    run_nested,
    stored_tensor,
)
from graphwidget.input_limits import check_limit
from graphwidget.progress import Progress
from graphwidget.tensors import Tensor

_ABSENT = 0
_BODY_LABELS = {"if": ("then", "else"), "while": ("body",), "pylayer": ("forward",)}
_EXACT_CONSTANTS = ("bool", "float16", "float32", "float64", "int32", "int64")
# One value of Paddle's may be a list of tensors.
_Values = ChainMap[int, list[Slot]]


class Translation:
    def __init__(self, program: Any, path: Path) -> None:
        self._path = path
        self._count = 0
        self.main = Block(path.stem)
        self.parameters: dict[str, Slot] = {}
        with Progress(f"Reading {path.name}", "ops") as self._progress:
            run_nested(self._fill(self.main, program["regions"][0]["blocks"][0], ChainMap()))

    def _fill(self, block: Block, entry: Any, outer: _Values) -> Task:
        values = outer.new_child()
        for argument in (*entry.get("args", ()), *entry.get("keyword_args", ())):
            values[argument["#"]] = _slots(argument["TT"], f"arg_{len(block.arguments)}")
            block.arguments += values[argument["#"]]
        for op in entry["ops"]:
            self._count += 1
            check_limit("nodes", self._count)
            self._progress.advance()
            if op["#"] == "p":
                weight = self._weight(str(op["A"][3]), op["O"], block, is_saved=bool(op["OA"][0]))
                values[op["O"]["%"]] = [weight]
                continue
            operands = [_operand(values, entry["%"]) for entry in op.get("I", ())]
            check_limit("edges", sum(map(len, operands)))
            inputs = [slot for slots in operands for slot in slots]
            attrs = attributes(op)
            results = self._folded(op, attrs, inputs, block)
            if results is None:
                results = [_slots(result["TT"]) for result in op.get("O", ())]
                step = _step(op, attrs, operands, results)
                yield from self._bodies(op, step, values)
                block.steps.append(step)
                if step.overwrites is not None:
                    # Later ops may name the value from before the write, and mean the new one.
                    values[op["I"][step.overwrites]["%"]] = results[0]
            for result, slots in zip(op.get("O", ()), results, strict=True):
                values[result["%"]] = slots

    def _weight(self, name: str, result: Any, block: Block, *, is_saved: bool) -> Slot:
        """Some, such as an RNN's dropout state, are made anew at run time and are in no file."""
        slot = Slot(name, Tensor(describe(result["TT"])), "parameter" if is_saved else "constant")
        block.stored.append(self.parameters.setdefault(name, slot) if is_saved else slot)
        return block.stored[-1]

    def _folded(
        self, op: Any, attrs: dict[str, Any], inputs: list[Slot], block: Block
    ) -> list[list[Slot]] | None:
        """The results of an op that needs no node of its own. None for any other."""
        name, is_builtin = tag(op), str(op["#"]).startswith("0.")
        if is_builtin and name == "combine":
            return [inputs]
        if is_builtin and name == "split":
            return [[slot] for slot in inputs]
        if is_builtin and name == "slice":
            return [[inputs[attrs["index"]]]]
        if name == "data" and attributes(op, "OA").get("persistable") == (True,):
            return [[self._weight(str(attrs["name"]), op["O"][0], block, is_saved=True)]]
        if name in ("data", "feed"):
            slots = _slots(op["O"][0]["TT"], str(attrs["name"]))
            block.arguments += slots
            return [slots]
        if name in ("fetch", "yield", "shadow_output"):
            block.results += inputs
            block.result_names += [str(attrs.get("name", "output"))] * len(inputs)
            return [inputs] * len(op.get("O", ()))
        if name in ("full", "full_int_array") and (constant := self._constant(op, attrs["value"])):
            block.stored.append(constant)
            return [[constant]]
        return None

    def _constant(self, op: Any, value: Any) -> Slot | None:
        description = describe(op["O"][0]["TT"])
        shape: Any = description.shape
        if description.dtype not in _EXACT_CONSTANTS or None in shape:
            return None

        def load() -> Any:
            numbers = np.array(value).astype(description.dtype)
            return np.broadcast_to(numbers, math.prod(shape))

        tensor = stored_tensor(description, load, name=tag(op), file=str(self._path))
        return Slot(tag(op), tensor, "constant")

    def _bodies(self, op: Any, step: Step, values: _Values) -> Task:
        entries = [entry for region in op.get("regions", ()) for entry in region["blocks"]]
        labels = _BODY_LABELS.get(step.op, ())
        for position, entry in enumerate(entries):
            body = Block(labels[position] if position < len(labels) else f"block_{position}")
            step.bodies.append(body)
            yield self._fill(body, entry, values)


def _step(
    op: Any, attrs: dict[str, Any], operands: list[list[Slot]], results: list[list[Slot]]
) -> Step:
    inputs = [slot for slots in operands for slot in slots]
    outputs = [slot for slots in results for slot in slots]
    scope = _scope(attrs.pop("struct_name", None))
    attrs.pop("place", None)
    step = Step(tag(op) or "op", None, inputs, outputs, scope, attrs)
    present = [position for position, slots in enumerate(operands) if slots]
    if gaps := tuple(i for i in range(max(present, default=0)) if not operands[i]):
        attrs["absent_inputs"] = gaps
    target = 1 if step.op == "assign_out_" else 0
    if step.op.endswith("_") and outputs and [len(s) for s in operands[target : target + 1]] == [1]:
        is_written = inputs[target].tensor.description == outputs[0].tensor.description
        # batch_norm_ writes its running statistics, not its first operand.
        step.overwrites = target if is_written and len(outputs) == 1 else None
    return step


def _operand(values: _Values, number: int) -> list[Slot]:
    if number == _ABSENT:
        return []
    if number not in values:
        raise GraphWidgetError(f"it reads the value %{number}, which nothing makes.")
    return values[number]


def _slots(declared: Any, name: str = "") -> list[Slot]:
    types = declared["D"] if tag(declared) == "t_vec" else [declared]
    return [Slot(name, Tensor(describe(entry))) for entry in types]


def _scope(struct_name: str | None) -> Scope | None:
    """`/MLP/Linear_1/`: classes, numbered by call. The file has no attribute names."""
    if struct_name is None:
        return None
    levels = nested_scope(struct_name.split("/"))
    return tuple(lv._replace(class_name=re.sub(r"_\d+$", "", lv.label)) for lv in levels)
