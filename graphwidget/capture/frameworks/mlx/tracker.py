"""Runs and evaluates each MLX call, and keeps track of which value each array holds."""

import copy
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import mlx.core as mx

from graphwidget.capture.core.operands import attributes, map_operands, operands_in
from graphwidget.capture.core.session import Session
from graphwidget.capture.core.tape import UNKNOWN, Pullback, Slot, Step, Tape
from graphwidget.capture.frameworks.mlx.compat import ARRAY, seed_of
from graphwidget.capture.frameworks.mlx.pending import origins
from graphwidget.model import Node
from graphwidget.model.edits import EDIT_OP, Edit
from graphwidget.tensors import library_of
from graphwidget.tensors.mlx_arrays import LIBRARY


def is_array(item: Any) -> bool:
    return isinstance(item, ARRAY)


def is_floating(array: Any) -> bool:
    return bool(mx.issubdtype(array.dtype, mx.inexact))


class Tracker:
    def __init__(self, session: Session, tape: Tape | None) -> None:
        self.leaves: list[Slot] = []
        self.session = session
        self._tape = tape
        self._thread: int | None = threading.get_ident()
        self._slots: dict[int, tuple[weakref.ref[Any], Slot]] = {}
        # The slots of arrays that are gone, which a call that was not seen may yet have read.
        self._unread: list[Slot] = []
        self._recent: deque[Slot] = deque(maxlen=8)
        self._saved: set[int] = set()
        # Inside a checkpoint: its arguments, and what it has made of them.
        self._within_reach: set[Slot] | None = None
        # While a call runs: the arrays that its callbacks read from their closures.
        self._touched: dict[int, Any] | None = None

    def close(self) -> None:
        self._slots.clear()
        self.__dict__ = {"_thread": None}

    def is_following(self) -> bool:
        return self._thread == threading.get_ident() and self._touched is None

    @contextmanager
    def paused(self) -> Iterator[dict[int, Any]]:
        outer, self._touched = self._touched, {}
        try:
            yield self._touched
        finally:
            self._touched = outer

    def checkpoint(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` as `mx.checkpoint` does: what it closes over gets no gradient."""
        if not self.is_following():
            return function(*args, **kwargs)
        with self.paused():
            given = {*map(self._operand, operands_in((args, kwargs), is_array))}
        outer, self._within_reach = self._within_reach, given
        try:
            return function(*args, **kwargs)
        finally:
            self._within_reach = None if outer is None else outer | given

    def apply(
        self,
        op: str,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        writes: bool = False,
    ) -> Any:
        if not self.is_following():
            if self._thread == threading.get_ident() and self._touched is not None:
                read = operands_in((args, dict(kwargs)), is_array)
                self._touched.update({id(array): array for array in read if self._knows(array)})
            return function(*args, **kwargs)
        with self.paused() as touched:
            operands = operands_in((args, dict(kwargs)), is_array)
            inputs = [self._operand(array) for array in operands]
            values = [slot.value for slot in inputs if slot.value is not None]
            attrs = attributes(function, args, kwargs, is_array)
            template = map_operands((args, kwargs), is_array, lambda _: _OPERAND)
            key = copy.copy(mx.random.state[0])
            session = self.session
            call = session.call(op, values, attrs)
            if writes:
                self._save(args[0])
            touched.clear()

            def execute() -> tuple[Any, list[Any]]:
                result = function(*args, **kwargs)
                made = _results(result, args, writes)
                mx.eval(made)
                return result, made

            result, made = session.run_op(call, execute)
            if not made:
                return result
            passed = set(map(id, operands))
            captured = [self.slot_of(a) for i, a in list(touched.items()) if i not in passed]
            values += [slot.value for slot in captured if slot.value is not None]
            node = session.add_op(call, [*map(session.hold, made)])
            node.overwrites = 0 if writes else None
            if any(slot.active for slot in captured) and self._tape is not None:
                session.note(f"An array that {node.name} closes over has no gradient.")
            pull = _pullback(function, template, inputs, writes, key)
            lost = [UNKNOWN] * len(captured)
            self._bind(node, [*inputs, *captured], made, lambda grads: [*pull(grads), *lost])
            for array in made:
                self._edit(array)
            return result

    def slot_of(self, array: Any) -> Slot:
        """Call it while paused."""
        if id(array) in self._slots:
            return self._slots[id(array)][1]
        named = self.session.name_of(array)
        if named is None and self._trace_back(array):
            return self._slots[id(array)][1]
        kind, name = named or ("constant", "constant")
        mx.eval(array)
        value = self.session.add_leaf(kind, name, array)
        slot = Slot(value, copy.copy(array), kind != "constant" and is_floating(array))
        self.leaves.append(slot)
        self._remember(array, slot)
        return self._edit(array)

    def _edit(self, array: Any) -> Slot:
        """Point the array at its replacement, if it has one. Returns the slot that it then has."""
        session, slot = self.session, self._slots[id(array)][1]
        edits = session.edits.take(slot.value) if session.edits else []
        if edits and slot in self.leaves:
            session.patcher.on_close(_point_at, array, copy.copy(array))
            self._saved.add(id(array))
        for edit in edits:
            assert slot.value is not None
            replace = partial(self._replaced, edit)
            _point_at(array, replace(slot.array))
            node = session.add_op(
                session.call(EDIT_OP, [slot.value], edit.attrs), [session.hold(array)]
            )
            new = Slot(node.output, copy.copy(array), is_floating(array))
            if self._tape is not None and new.active:
                pull = partial(_edit_pullback, replace if edit.is_function else None, slot)
                self._tape.steps.append(Step(node, [slot], [new], pull))
            if self._within_reach is not None and slot in self._within_reach:
                self._within_reach.add(new)
            self._remember(array, slot := new)
        return slot

    def _replaced(self, edit: Edit, array: Any) -> Any:
        assert self.session.edits is not None
        new = self.session.edits.result(edit, LIBRARY.describe(array), lambda: copy.copy(array))
        new = new if is_array(new) else mx.array(library_of(new).to_numpy(new))
        return mx.broadcast_to(new.astype(array.dtype), array.shape)

    def _operand(self, array: Any) -> Slot:
        slot = self.slot_of(array)
        if self._within_reach is None or slot in self._within_reach or not slot.active:
            return slot
        if self._tape is not None and slot.value is not None:
            self.session.note(
                f"A checkpoint closes over {slot.value.name}, so MLX sends it no gradient there."
            )
        return Slot(slot.value, slot.array)

    def _knows(self, array: Any) -> bool:
        return id(array) in self._slots or self.session.name_of(array) is not None

    def _trace_back(self, array: Any) -> bool:
        """Ask MLX whether calls that were not seen made `array` from known arrays."""
        slots = [*self._unread, *self._recent, *(slot for _, slot in list(self._slots.values()))]
        unused = [held for held in self.session.named_arrays() if id(held) not in self._slots]
        mx.eval(unused)
        positions, is_same = origins(array, [*(slot.array for slot in slots), *unused])
        inputs = [
            slots[i] if i < len(slots) else self.slot_of(unused[i - len(slots)]) for i in positions
        ]
        if is_same:
            self._remember(array, inputs[0])
        elif inputs:
            session = self.session
            mx.eval(array)
            values = [slot.value for slot in inputs if slot.value is not None]
            node = session.add_op(session.call("untraced", values), [session.hold(array)])
            self._bind(node, inputs, [array], lambda _: [UNKNOWN] * len(inputs))
            session.note(
                "An op called 'untraced' stands for calls that could not be followed. "
                "The values before it have no gradient."
            )
        return bool(inputs)

    def _bind(self, node: Node, inputs: list[Slot], made: list[Any], pullback: Pullback) -> None:
        flows = node.op != "stop_gradient" and any(slot.active for slot in inputs)
        outputs = []
        for value, array in zip(node.outputs, made, strict=True):
            outputs.append(Slot(value, copy.copy(array), flows and is_floating(array)))
            self._remember(array, outputs[-1])
        if self._within_reach is not None:
            self._within_reach.update(outputs)
        if self._tape is not None and any(slot.active for slot in outputs):
            self._tape.steps.append(Step(node, inputs, outputs, pullback))

    def _remember(self, array: Any, slot: Slot) -> None:
        key = id(array)
        self._forget(key)
        self._slots[key] = weakref.ref(array, lambda _: self._forget(key)), slot

    def _forget(self, key: int) -> None:
        if key in self._slots:
            _, slot = self._slots.pop(key)
            is_read = slot.value is not None and slot.value.readers
            (self._recent if is_read else self._unread).append(slot)

    def _save(self, array: Any) -> None:
        """Before the first write to an array of the user, arrange to put its numbers back."""
        if self.session.name_of(array) and id(array) not in self._saved:
            self._saved.add(id(array))
            self.session.patcher.on_close(_point_at, array, copy.copy(array))


_OPERAND = object()


def _point_at(array: Any, other: Any) -> None:
    """Of the indices that mean the whole array, only this one works for every rank and release."""
    array[None] = other


def _results(result: Any, args: Sequence[Any], writes: bool) -> list[Any]:
    return [args[0]] if writes else operands_in((result,), is_array)


def _edit_pullback(replace: Callable[[Any], Any] | None, slot: Slot, grads: list[Any]) -> list[Any]:
    if replace is None or not slot.active:
        return [None]
    return list(mx.vjp(replace, [slot.array], grads)[1])


def _pullback(
    function: Callable[..., Any], template: Any, inputs: list[Slot], writes: bool, key: Any
) -> Pullback:
    """Runs the call again under `mx.vjp`, with the same random numbers."""
    active = [i for i, slot in enumerate(inputs) if slot.active]

    def pull(cotangents: list[Any]) -> list[Any]:
        reached = [i for i, cotangent in enumerate(cotangents) if cotangent is not None]

        def run(*primals: Any) -> list[Any]:
            replaced = dict(zip(active, primals, strict=True))
            arrays = (copy.copy(replaced.get(i, slot.array)) for i, slot in enumerate(inputs))
            args, kwargs = map_operands(template, lambda a: a is _OPERAND, lambda _: next(arrays))
            made = _results(function(*args, **kwargs), args, writes)
            return [made[i] for i in reached]

        mx.random.seed(seed_of(key))
        primals = [inputs[i].array for i in active]
        grads = mx.vjp(run, primals, [cotangents[i] for i in reached])[1] if active else []
        mx.eval(grads)
        sent = dict(zip(active, grads, strict=True))
        return [sent.get(i) for i in range(len(inputs))]

    return pull
