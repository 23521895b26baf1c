"""Every value of a model, from running it in onnxruntime."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from graphwidget.errors import GraphWidgetError, InvalidValueError, suggestion
from graphwidget.extras import require
from graphwidget.formats.onnx.fields import dtype_name, text
from graphwidget.formats.onnx.translation import Operation, Translation
from graphwidget.formats.onnx.writing import Excerpt, is_narrow, numpy_type
from graphwidget.formats.program import Block, Slot, Task, run_nested
from graphwidget.model.shapes import shapes_agree
from graphwidget.tensors import Description, KeptTensor, Tensor, library_of

_LOOP_NOTE = "The body of a Loop or Scan shows the values of its first iteration."


class Replacement(NamedTuple):
    """A slot whose array is worked out from another's, outside onnxruntime."""

    old: Slot
    new: Slot
    replace: Callable[[Any], Any]


def fill_values(
    program: Translation, inputs: Any, replacements: Sequence[Replacement]
) -> tuple[dict[str, Any], list[str]]:
    """Run the model and keep every value. Returns copies of `inputs`, and notes for the view."""
    run = _Run(program)
    if program.files.notes:
        raise GraphWidgetError(f"it cannot run without its weights. {program.files.notes[0]}")
    copies = {slot: _checked(slot, given) for slot, given in _by_slot(program, inputs).items()}
    for slot, array in copies.items():
        run.keep(slot, array, slot.tensor.description.dtype)
    run.main(replacements)
    names = {slot: slot.attrs.get("name_in_file", slot.name) for slot in copies}
    return {names[slot]: array for slot, array in copies.items()}, list(run.notes)


def _by_slot(program: Translation, inputs: Any) -> dict[Slot, Any]:
    arguments = program.main.arguments
    names = [slot.name for slot in arguments]
    if not isinstance(inputs, Mapping):
        is_several = isinstance(inputs, tuple) or (
            isinstance(inputs, list)
            and len(inputs) == len(names)
            and (len(names) != 1 or hasattr(inputs[0], "shape"))
        )
        given = inputs if is_several else [inputs]
        if len(given) != len(names):
            raise InvalidValueError(f"it takes the inputs {names}, but got {len(given)} arrays.")
        return dict(zip(arguments, given, strict=True))
    slots = {slot.name: slot for slot in arguments}
    replaceable = {text(info.name) for info in program.model.graph.input}
    for slot in program.main.stored:
        if (name := slot.attrs.get("name_in_file", slot.name)) in replaceable:
            slots[name] = slot
    for name in inputs:
        if name not in slots:
            offer = suggestion(str(name), slots)
            raise InvalidValueError(f"it has no input {name!r}, only {names}.{offer}")
    if missing := [name for name in names if name not in inputs]:
        raise InvalidValueError(f"inputs= lacks {', '.join(map(repr, missing))}.")
    return {slots[name]: array for name, array in inputs.items()}


def _checked(slot: Slot, given: Any) -> Any:
    """A copy of an input, in the element type that the model declares."""
    shape, dtype = slot.tensor.description[:2]
    if dtype == "sequence":
        return [library_of(item).to_numpy(item).copy() for item in given]
    if dtype in ("map", "optional"):
        return given
    library = library_of(given)
    library.describe(given)  # Refuses what is no array.
    array = library.to_numpy(given)
    if not shapes_agree(shape, array.shape):
        raise InvalidValueError(f"its input {slot.name!r} has shape {shape}, not {array.shape}.")
    if dtype is None:
        return array.copy()
    is_text = array.dtype.kind in "USO"
    converted = array.astype(numpy_type(dtype)) if is_text == (dtype == "string") else None
    may_round = "float" in dtype or "complex" in dtype or is_text
    if converted is None or not (may_round or np.array_equal(converted, array)):
        raise InvalidValueError(
            f"its input {slot.name!r} takes {dtype}, which cannot hold these {array.dtype} values."
        )
    return converted


class _Run:
    def __init__(self, program: Translation) -> None:
        self._runtime = require("onnxruntime", extra="onnxruntime", purpose="inputs=")
        self._program = program
        # Sequences and maps are here too, though a graph shows only their kind.
        self._results: dict[Slot, Any] = {}
        self.notes: dict[str, None] = {}

    def keep(self, slot: Slot, result: Any, dtype: str | None = None) -> None:
        self._results[slot] = result
        if isinstance(result, np.ndarray):
            library = library_of(result)
            dtype = dtype if is_narrow(dtype) else library.describe(result).dtype
            slot.tensor = KeptTensor(Description(result.shape, dtype, "cpu"), result, library)
        elif isinstance(result, list):
            slot.tensor = Tensor(Description(dtype="sequence"))

    def main(self, replacements: Sequence[Replacement]) -> None:
        """In stages: each runs all that waits for no replacement."""
        plans, main = self._program.plans, self._program.main
        left, waiting = plans[main], list(replacements)
        while left or waiting:
            unknown = self._following({entry.new for entry in waiting}, left)
            plans[main] = [op for op in left if unknown.isdisjoint(op.outputs)]
            left = [op for op in left if not unknown.isdisjoint(op.outputs)]
            run_nested(self.block(main))
            ready = [entry for entry in waiting if entry.old not in unknown]
            if waiting and not ready:
                raise GraphWidgetError("its nodes go round in a circle.")
            for old, new, replace in ready:
                self.keep(new, replace(self._result(old)), old.tensor.description.dtype)
            waiting = [entry for entry in waiting if entry not in ready]

    def _following(self, slots: set[Slot | None], operations: list[Operation]) -> set[Slot | None]:
        count = 0
        while count != (count := len(slots)):  # A file may list its nodes out of order.
            for operation in operations:
                if not slots.isdisjoint(self._reads(operation)):
                    slots.update(filter(None, operation.outputs))
        return slots

    def _reads(self, operation: Operation) -> list[Slot | None]:
        reads: list[Slot | None] = []
        operations = [operation]
        for inner in operations:
            reads += inner.inputs
            for _, body in inner.bodies:
                reads += body.results
                operations += self._program.plans[body]
        return reads

    def block(self, block: Block) -> Task:
        """A session gives only its own graph's values, so each body that ran runs again alone."""
        operations = self._program.plans[block]
        made = [slot for operation in operations for slot in operation.outputs if slot]
        try:
            if made:
                self._evaluate(Excerpt(self._program, block, to_run=True), made)
        except GraphWidgetError as error:
            if block is self._program.main:
                raise
            self.notes[f"The body {block.label!r} shows no values: {error}"] = None
            return
        for operation in operations:
            if operation.bodies and (body := self._enter(operation)):
                yield self.block(body)

    def _evaluate(self, excerpt: Excerpt, wanted: list[Slot]) -> None:
        graph = excerpt.model.graph
        for slot in wanted:
            graph.output.add(name=excerpt.name(slot))
        feeds = {name: self._result(slot) for name, slot in excerpt.feeds.items()}
        try:
            session = self._session(excerpt.model)
            types = [_element_type(output.type) for output in session.get_outputs()]
            if any(map(is_narrow, types)):
                for output, dtype in zip(graph.output, types, strict=True):
                    if is_narrow(dtype):
                        wide = TensorProto.INT8 if "int" in str(dtype) else TensorProto.FLOAT
                        name, output.name = output.name, f"{output.name}~widened"
                        graph.node.append(helper.make_node("Cast", [name], [output.name], to=wide))
                session = self._session(excerpt.model)
            results = session.run(None, feeds)
        except Exception as error:
            raise GraphWidgetError(f"onnxruntime cannot run it: {str(error)[:600]}") from error
        for slot, result, dtype in zip(wanted, results, types, strict=True):
            self.keep(slot, result, dtype)

    def _session(self, model: Any) -> Any:
        options = self._runtime.SessionOptions()
        options.graph_optimization_level = self._runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        return self._runtime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def _result(self, slot: Slot | None) -> Any:
        if slot is None:
            return None
        return self._results[slot] if slot in self._results else slot.tensor.read()

    def _enter(self, operation: Operation) -> Block | None:
        """The body that ran first, with its arguments set. None if none ran, or none is known."""
        bodies = dict(operation.bodies)
        op = operation.node.op_type
        sources = list(operation.inputs)
        given = [self._result(slot) for slot in sources]
        if op == "If":
            return bodies["then_branch" if given[0].item() else "else_branch"]
        if op == "Loop":
            count, condition = [*given, None, None][:2]
            if any(limit is not None and limit.item() <= 0 for limit in (count, condition)):
                return None
            rank = len(bodies["body"].arguments[0].tensor.description.shape or ())
            first = np.zeros([1] * rank, np.int64)
            given[:2] = [first, np.array(True) if condition is None else condition]
            sources[:2] = [None, None]
        elif op == "Scan" and len(given) == len(bodies["body"].arguments):
            options = {a.name: helper.get_attribute_value(a) for a in operation.attributes}
            scanned = options["num_scan_inputs"]
            axes = options.get("scan_input_axes", [0] * scanned)
            directions = options.get("scan_input_directions", [0] * scanned)
            for position, axis, is_reversed in zip(
                range(-scanned, 0), axes, directions, strict=True
            ):
                if not given[position].shape[axis]:
                    return None
                given[position] = np.asarray(given[position].take(-is_reversed, axis))
        else:
            self.notes[f"The body of {text(op)} shows no values."] = None
            return None
        for slot, source, result in zip(bodies["body"].arguments, sources, given, strict=True):
            self.keep(slot, result, source.tensor.description.dtype if source else None)
        self.notes[_LOOP_NOTE] = None
        return bodies["body"]


def _element_type(spelled: str) -> str | None:
    """`tensor(bfloat16)` is onnxruntime's way to say `bfloat16`."""
    name = spelled.removeprefix("tensor(").removesuffix(")").upper()
    known = TensorProto.DataType.keys()
    return dtype_name(TensorProto.DataType.Value(name)) if name in known else None
