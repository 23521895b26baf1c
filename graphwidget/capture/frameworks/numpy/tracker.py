"""Runs each NumPy call on the real arrays, and keeps track of which value each array holds."""

import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.operands import attributes, map_operands, operands_in
from graphwidget.capture.core.session import Session
from graphwidget.capture.frameworks.numpy.call_stack import CallStack
from graphwidget.capture.frameworks.numpy.editing import replacement, write_into
from graphwidget.capture.frameworks.numpy.memory import Memory, root_of
from graphwidget.capture.frameworks.numpy.stand_ins import Traced, TracedArray, is_traced, real_of
from graphwidget.capture.frameworks.numpy.writes import written_by
from graphwidget.model import Kind, Node, Value
from graphwidget.model.edits import EDIT_OP


def is_array(item: Any) -> bool:
    return is_traced(item) or (isinstance(item, np.ndarray) and item.dtype.kind != "O")


def is_result(item: Any) -> bool:
    return is_array(item) or isinstance(item, np.number | np.bool_)


class Tracker:
    def __init__(self, session: Session) -> None:
        self.stack = CallStack()
        self._session = session
        self._thread: int | None = threading.get_ident()
        self._other_threads = threading.Lock()
        self._traced: weakref.WeakValueDictionary[int, Traced] = weakref.WeakValueDictionary()
        self._memories: weakref.WeakValueDictionary[int, Memory] = weakref.WeakValueDictionary()
        # Stand-ins whose real objects the code holds too, and may bring back.
        self._pinned: dict[int, Traced] = {}
        # What was handed to code that cannot be followed, and has not been seen to come back.
        self._exposed: dict[Value, None] = {}
        # While a call runs: the arrays that its callbacks read from their closures.
        self._touched: dict[int, Traced] | None = None
        self._last_float: float | None = None
        self._saved: set[int] = set()

    def close(self) -> None:
        """Stand-ins that the code has stored away must not keep the graph alive."""
        for traced in self._traced.values():
            traced.gw_value = traced.gw_memory = None
        self.__dict__ = {"_thread": None}

    def adopt(self, kind: Kind, name: str, array: Any) -> Traced:
        """The stand-in for an array of the user. It gets a node when it is first read."""
        traced = self._pin(array)
        self._session.name_array(kind, name, array)
        if traced.gw_memory is not None:
            traced.gw_memory.is_users = True
        return traced

    def apply(
        self,
        op: str,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        writes: bool = False,
    ) -> Any:
        real_args, real_kwargs = map_operands((tuple(args), dict(kwargs)), is_traced, real_of)
        if not self._is_following(operands_in((*args, *kwargs.values()), is_traced)):
            return function(*real_args, **real_kwargs)
        operands = operands_in((*args, *kwargs.values()), self._is_operand)
        inputs = [self.value_of(operand) for operand in operands]
        attrs = attributes(function, args, kwargs, self._is_operand)
        written = args[0] if writes else written_by(op, function, args, kwargs)
        targets = [self._pin_plain(array) for array in operands_in((written,), is_array)]
        for target in targets:
            self._save(target)
        touched: dict[int, Traced] = {}
        self._touched = touched
        call = self._call(op, inputs, attrs)
        try:
            result = self._session.run_op(call, lambda: function(*real_args, **real_kwargs))
        finally:
            self._touched = None
        inputs += [self.value_of(traced) for traced in touched.values()]
        is_number = bool(inputs) and type(result) is float
        made = [result] if is_number else operands_in((result,), is_result)
        # What comes back as it went in, as from `asarray`, is no new value.
        outputs = {id(t.gw_real): t for t in targets}
        new = [real for real in made if self._lookup(real) is None]
        outputs.update({id(real): self._wrap(real) for real in new})
        if isinstance(result, np.ndarray) and not made:  # An array of Python objects.
            self._exposed.update(dict.fromkeys(inputs))
        if outputs:
            node = self._add(call, list(outputs.values()))
            if targets:
                positions = (i for i, a in enumerate(operands) if real_of(a) is targets[0].gw_real)
                node.overwrites = next(positions, None)
            for target in targets:
                self._note_write(target)
            if self._session.edits is not None:
                for key, traced in outputs.items():
                    outputs[key] = self._edit(traced, in_place=any(traced is t for t in targets))

        def stand_in(real: Any) -> Any:
            found = outputs.get(id(real))
            return self._lookup(real) if found is None else found

        return stand_in(result) if is_number else map_operands(result, is_result, stand_in)

    def value_of(self, operand: Any) -> Value:
        """The value that an array holds now, after any writes through other views."""
        traced = self._pin_plain(operand)
        memory = traced.gw_memory
        if traced.gw_value is None:
            self._introduce(traced)
        assert traced.gw_value is not None
        if memory is None:
            return traced.gw_value
        if memory.changed_unseen(suspected=bool(self._exposed)):
            self._add_untraced(traced, traced.gw_value)
            memory.record_write(memory.root, traced.gw_value)
        elif written := memory.writes_into(traced.gw_real, traced.gw_writes_seen):
            self._add(
                self._call("view_update", [traced.gw_value, *written]), [traced]
            ).overwrites = 0
        traced.gw_writes_seen = memory.writes.count
        return traced.gw_value

    def knows(self, number: float) -> bool:
        return id(number) in self._pinned

    def expose(self, traced: Traced) -> None:
        """Note that code which cannot be followed is given the real array."""
        if self._is_following([traced]):
            self._expose(traced)

    def to_python(self, op: str, traced: Traced, number: Any) -> Any:
        """Only a float can be known again, by its identity, and only until it is computed with."""
        if self._is_following([traced]):
            self._session.note_exit()
            if type(number) is float and self._lookup(number) is None:
                self._add(self._call(op, [self.value_of(traced)]), [self._pin(number)])
                self._last_float = number
        return number

    def _expose(self, traced: Traced) -> None:
        self._exposed[self.value_of(traced)] = None
        self._save(traced)
        self._pin(traced.gw_real)
        if traced.gw_memory is not None:
            traced.gw_memory.expose()

    def _is_following(self, arrays: list[Traced]) -> bool:
        if self._thread is None:
            return False
        if self._thread != threading.get_ident():
            with self._other_threads:
                for traced in arrays:
                    self._expose(self._pin_plain(traced))
            return False
        if self._touched is not None:
            self._touched.update({id(traced): traced for traced in arrays})
        return self._touched is None

    def _is_operand(self, item: Any) -> bool:
        if is_array(item) or self.knows(item):
            return True
        return isinstance(item, np.number) and (bool(self._exposed) or self._is_cast(item))

    def _is_cast(self, item: Any) -> bool:
        """`np.float32(x)` asks `x` for a float, and nothing sees the scalar made of it."""
        if not isinstance(item, np.floating) or self._last_float is None:
            return False
        with np.errstate(all="ignore"):
            return bool(type(item)(self._last_float) == item)

    def _lookup(self, real: Any) -> Traced | None:
        # NumPy shares its two booleans, so their identity tells nothing.
        return None if isinstance(real, np.bool_) else self._traced.get(id(real))

    def _wrap(self, real: Any) -> Traced:
        traced = (TracedArray if isinstance(real, np.ndarray) else Traced)(self, real)
        if isinstance(real, np.ndarray):
            root = root_of(real)
            traced.gw_memory = memory = self._memories.setdefault(id(root), Memory(root))
            traced.gw_writes_seen = memory.writes.count
        self._traced[id(traced) if isinstance(real, np.bool_) else id(real)] = traced
        return traced

    def _pin(self, real: Any) -> Traced:
        found = self._lookup(real)
        traced = self._pinned[id(real)] = self._wrap(real) if found is None else found
        return traced

    def _pin_plain(self, operand: Any) -> Traced:
        if is_traced(operand) and operand.gw_tracker is self:
            traced: Traced = operand
            return traced
        return self._pin(real_of(operand))

    def _introduce(self, traced: Traced) -> None:
        """Add the node of an array that no recorded op has made."""
        memory = traced.gw_memory
        kind, name = self._session.name_of(traced.gw_real) or ("constant", "")
        if not name and self._is_cast(traced.gw_real):
            self._add(self._call(traced.dtype.name, [self.value_of(self._last_float)]), [traced])
        elif not name and memory is not None and self._is_view_of_known(traced, memory):
            self._add(self._call("view", [self.value_of(memory.root)]), [traced])
        elif not name and self._exposed:
            self._add_untraced(traced)
        else:
            traced.gw_value = self._session.add_leaf(kind, name or "constant", traced.gw_real)
            self._edit(traced, in_place=True)
        if memory is not None and not name:
            memory.expose()

    def _edit(self, traced: Traced, *, in_place: bool) -> Traced:
        """In place where the code has other names for the array, as it has for a leaf."""
        edits = self._session.edits
        for edit in edits.take(traced.gw_value) if edits else ():
            assert edits is not None and traced.gw_value is not None
            call = self._call(EDIT_OP, [traced.gw_value], edit.attrs)
            is_leaf = traced.gw_value.producer.kind != "op"
            self._touched = {}
            try:
                new = replacement(edits, edit, traced.gw_real)
            finally:
                self._touched = None
            if not in_place:
                traced = self._wrap(new)
            elif isinstance(traced.gw_real, np.ndarray):
                write_into(traced.gw_real, new, edit, self._session.patcher if is_leaf else None)
            else:
                traced.gw_real = new
            self._add(call, [traced]).overwrites = 0 if in_place else None
            if in_place:
                self._note_write(traced)
        return traced

    def _is_view_of_known(self, traced: Traced, memory: Memory) -> bool:
        return memory.root is not traced.gw_real and self._lookup(memory.root) is not None

    def _add_untraced(self, traced: Traced, *earlier: Value) -> None:
        inputs = list(dict.fromkeys([*earlier, *self._exposed]))
        self._exposed.clear()
        self._add(self._call("untraced", inputs), [traced])
        self._session.note(
            "An op called 'untraced' stands for code that cannot be followed, such as a compiled "
            "extension. Its edges come from every array that was handed to such code just before."
        )

    def _call(self, op: str, inputs: list[Value], attrs: Any = None) -> OpCall:
        return OpCall(op, inputs, attrs, self._session.sources.here(), self.stack.scopes())

    def _add(self, call: OpCall, outputs: list[Traced]) -> Node:
        with np.errstate(all="ignore"):
            tensors = [self._session.hold(traced.gw_real) for traced in outputs]
        node = self._session.add_op(call, tensors)
        for traced, value in zip(outputs, node.outputs, strict=True):
            traced.gw_value = value
        return node

    def _note_write(self, target: Traced) -> None:
        if target.gw_memory is not None and target.gw_value is not None:
            target.gw_memory.record_write(target.gw_real, target.gw_value)
            target.gw_writes_seen = target.gw_memory.writes.count

    def _save(self, target: Traced) -> None:
        """Before the first write to an array of the user, arrange to put its numbers back."""
        memory = target.gw_memory
        if memory is None or not memory.is_users or not memory.root.flags.writeable:
            return
        if id(memory.root) not in self._saved:
            self._saved.add(id(memory.root))
            for traced in self._pinned.values():
                if traced.gw_memory is memory and traced.gw_value is None:
                    self._introduce(traced)
            self._session.patcher.on_close(np.copyto, memory.root, memory.root.copy())
