"""The `HeldCall` of a graph that `trace` returned."""

import dataclasses
from collections.abc import Sequence

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.edits import PlannedEdit
from graphwidget.capture.core.keep import Keep
from graphwidget.capture.core.own_errors import warn
from graphwidget.capture.core.recorder import Recorder
from graphwidget.capture.reruns.differences import (
    changed_checksum,
    changed_code,
    changed_leaf,
    gap,
    is_given,
    rounding_of,
)
from graphwidget.capture.reruns.profile import profile
from graphwidget.capture.reruns.recompute import Recomputer
from graphwidget.capture.reruns.runs import First, Run
from graphwidget.errors import InvalidValueError
from graphwidget.model import Graph, Value
from graphwidget.model.edits import EDIT_OP, Request
from graphwidget.model.held_call import carry_labels
from graphwidget.model.unkept import NOTE_START, unkept_in, update_note


def trace_and_hold(recorder: type[Recorder], call: Call, keep: Keep | None) -> Graph:
    director = First(recorder, call, lambda session: session.keep_first(keep))
    run = director.run(dataclasses.replace(call, director=director))
    return _holding(run, call.max_bytes, keep)


def _holding(run: Run, max_bytes: int, keep: Keep | None) -> Graph:
    graph = run.graph
    graph.editor.held_call = TracedCall(run, max_bytes, keep)
    if any(note.startswith(NOTE_START) for note in graph.notes):
        update_note(graph.notes, unkept_in(graph.nodes), has_call=True)
    return graph


class TracedCall:
    def __init__(self, run: Run, max_bytes: int, keep: Keep | None) -> None:
        self.seconds = run.seconds
        self._run, self._max_bytes, self._keep = run, max_bytes, keep
        self._recomputer = Recomputer(run, max_bytes)

    def recompute(self, graph: Graph, values: Sequence[Value]) -> None:
        self._recomputer.recompute(values)

    def profile(self, graph: Graph, repeats: int) -> None:
        profile(self._run, repeats)

    def rerun(self, graph: Graph, requests: Sequence[Request]) -> Graph:
        plan = [self._plan(request) for request in requests]
        later = self._run.again(lambda session, _: session.keep_first(self._keep), plan)
        twins = {key: node for node, key in later.keys.items()}
        pairs = ((node, twins[key]) for node, key in self._run.keys.items() if key in twins)
        values = (p for node, twin in pairs for p in zip(node.outputs, twin.outputs, strict=False))
        carry_labels(graph, later.graph, values)
        if cause := (
            self._changed_leaf(later)
            or _draws_anew(later)
            or changed_code(self._run, later)
            or _drifts(self._run, later)
        ):
            note = f"This run differs from the first by more than its edits: {cause}."
            later.graph.notes.append(note)
            warn(note)
        return _holding(later, self._max_bytes, self._keep)

    def _plan(self, request: Request) -> PlannedEdit:
        value, cluster, edit = request
        run = self._run
        if cluster is not None and (key := run.key_of_module_call(cluster)) is not None:
            return PlannedEdit(key, 0, edit)
        if (earlier := run.edit_origins.get(value.producer)) is not None:
            return earlier._replace(edit=edit)
        if value.producer not in run.keys:
            raise InvalidValueError(f"{edit.label!r} was added by hand: the call does not make it.")
        return PlannedEdit(run.keys[value.producer], value.index, edit)

    def _changed_leaf(self, later: Run) -> str | None:
        now = {name: node for node, name in later.leaf_names.items()}
        for node, name in self._run.leaf_names.items():
            if (
                is_given(self._run, node)
                and name in now
                and (cause := changed_leaf(node, now[name].output.tensor))
            ):
                return cause
        return changed_checksum(self._run, later)


def _draws_anew(later: Run) -> str | None:
    for node in later.graph.nodes if later.recorder.unrepeatable_ops else ():
        if any(part in node.op for part in later.recorder.unrepeatable_ops):
            return f"{node.name} draws other random numbers in each run"
    return None


def _drifts(first: Run, later: Run) -> str | None:
    """The value that the first new edit replaces, or else the first result, must be as before."""
    earlier = {key: node for node, key in first.keys.items()}
    edits = (n for n in later.edit_origins if n.op == EDIT_OP and later.keys[n] not in earlier)
    values = [*(edit.inputs[0] for edit in edits), *later.graph.outputs]
    if not values or (old := earlier.get(later.keys.get(values[0].producer))) is None:
        return None
    before, now = old.outputs[values[0].index].tensor, values[0].tensor
    if old.kind == "op" and before.stats and gap(before, now) > rounding_of(before):
        return f"{old.name!r} has other statistics, so the call reads state that it cannot put back"
    return None
