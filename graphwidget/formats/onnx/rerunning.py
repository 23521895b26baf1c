"""The `HeldCall` of a model that was loaded with `inputs=`."""

import copy
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.formats.onnx.running import Replacement, fill_values
from graphwidget.formats.onnx.shapes import fill_shapes
from graphwidget.formats.onnx.translation import Translation
from graphwidget.formats.program import Slot, Step, assemble
from graphwidget.model import Graph, Value
from graphwidget.model.edits import EDIT_OP, Edit, Request
from graphwidget.model.facts.axes import AXES, GivenAxes, dimension_name
from graphwidget.model.held_call import carry_labels
from graphwidget.tensors import library_of


class _Planned(NamedTuple):
    position: int
    """Among the slots of the unedited main graph."""
    edit: Edit


def run_model(
    translate: Callable[[], Translation], inputs: Any, plan: Sequence[_Planned] = ()
) -> Graph:
    began, program = time.perf_counter(), translate()
    main = program.main
    notes = fill_shapes(program) if len(program.plans) > 1 else []
    slots = [*main.arguments, *main.stored, *(slot for step in main.steps for slot in step.outputs)]
    positions = {slot: position for position, slot in enumerate(slots)}
    replacements = []
    for position, edit in plan:
        old, slots[position] = slots[position], Slot("")
        positions[slots[position]] = position
        _insert_edit(program, old, slots[position], edit)
        replacements.append(Replacement(old, slots[position], partial(_replaced, edit, old)))
    declared = {slot: slot.tensor.description.shape for slot in main.arguments}
    given, run_notes = fill_values(program, inputs, replacements)
    values: dict[Slot, Value] = {}
    graph = assemble(main, notes=[*program.files.notes, *notes, *run_notes], values=values)
    for slot, shape in declared.items():  # The run has put numbers in the place of these names.
        if any(names := tuple(map(dimension_name, shape or ()))):
            AXES.set(values[slot], GivenAxes(names))
    places = {values[slot]: position for slot, position in positions.items() if slot in values}
    seconds = time.perf_counter() - began
    graph.editor.held_call = _OnnxCall(translate, given, plan, places, seconds)
    return graph


class _OnnxCall(NamedTuple):
    translate: Callable[[], Translation]
    inputs: dict[str, Any]
    plan: Sequence[_Planned]
    positions: dict[Value, int]
    seconds: float

    def recompute(self, graph: Graph, values: Sequence[Value]) -> None:
        """Every array of the run was kept."""
        for value in values:
            if value.tensor.state != "kept":
                raise InvalidValueError(f"{value.name!r} had no numbers in the first run either.")

    def profile(self, graph: Graph, repeats: int) -> None:
        raise GraphWidgetError(
            f"The ops of {graph.name!r} cannot be timed one by one: onnxruntime runs the model as "
            "a whole. Use its own profiler."
        )

    def rerun(self, graph: Graph, requests: Sequence[Request]) -> Graph:
        plan = list(self.plan)
        for value, _, edit in requests:
            if value not in self.positions or value.tensor.state != "kept":
                raise InvalidValueError(f"{edit.label!r} is no array that the model computes with.")
            plan.append(_Planned(self.positions[value], edit))
        later = run_model(self.translate, copy.copy(self.inputs), plan)
        twins = {at: value for value, at in reversed(later.editor.held_call.positions.items())}
        carry_labels(graph, later, ((v, twins[at]) for v, at in self.positions.items()))
        for node in graph.nodes:
            twin = later.editor.by_name.get(node.name) if node.kind == "parameter" else None
            if twin and not _have_same_bytes(node.output, twin.output):
                note = "This run differs from the first by more than its edits: "
                note += f"the weight {node.name!r} has changed in its file."
                later.notes.append(note)
                warnings.warn(note, RuntimeWarning, stacklevel=3)
                break
        return later


def _have_same_bytes(a: Value, b: Value) -> bool:
    x, y = a.data, b.data
    return x is None or y is None or x.dtype.kind == "O" or x.tobytes() == y.tobytes()


def _insert_edit(program: Translation, old: Slot, new: Slot, edit: Edit) -> None:
    """Whatever read `old` reads `new`. The step has no operation: the run makes its value."""

    def swapped(slots: Sequence[Any]) -> list[Any]:
        return [new if slot is old else slot for slot in slots]

    steps = program.main.steps
    producer = next((at for at, step in enumerate(steps) if old in step.outputs), None)
    reader = next((at for at, step in enumerate(steps) if old in step.inputs), None)
    program.main.result_names = program.main.result_names or [s.name for s in program.main.results]
    blocks = [program.main]
    for block in blocks:
        block.results = swapped(block.results)
        for step in block.steps:
            step.inputs = swapped(step.inputs)
            blocks += step.bodies
    for operations in program.plans.values():
        operations[:] = [entry._replace(inputs=swapped(entry.inputs)) for entry in operations]
    if producer is not None:
        at, scope = producer + 1, steps[producer].scope
    elif reader is not None and old.kind is not None:
        at, scope = reader, steps[reader].scope
    else:
        at, scope = 0, ()
    steps.insert(at, Step(EDIT_OP, None, [old], [new], scope, edit.attrs))


def _replaced(edit: Edit, slot: Slot, array: Any) -> Any:
    new = edit.result(slot.tensor.description, array.copy)
    return np.broadcast_to(library_of(new).to_numpy(new), array.shape).astype(array.dtype)
