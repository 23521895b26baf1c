"""One node per op that the wrappers hear."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphwidget.capture.core.eager.bindings import Binding, Bindings
from graphwidget.capture.core.eager.framework import Framework
from graphwidget.capture.core.eager.gradients import Gradients
from graphwidget.capture.core.eager.wrapping import KernelCall
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.operands import map_operands, operands_in
from graphwidget.capture.core.plain_values import plain
from graphwidget.capture.core.session import Session
from graphwidget.model import Kind, Node, Value
from graphwidget.model.edits import EDIT_OP
from graphwidget.model.facts.evidence import FROZEN
from graphwidget.tensors import library_of


class Tracker:
    def __init__(self, session: Session, framework: Framework, *, backward: bool) -> None:
        self._session = session
        self._framework = framework
        self._bindings = Bindings(framework.address)
        # Ops such as batch_norm write to small vectors without saying so. These are their numbers.
        self._watched: dict[int, tuple[Any, bytes]] = {}
        self._saved: set[int] = set()
        self.gradients = Gradients(framework, session) if backward else None
        self.has_edits = session.edits is not None
        # The code may have other names for an edited tensor, so every op is given the new one.
        self._replacements: dict[int, tuple[Any, Any]] = {}

    def add_leaf(self, kind: Kind, name: str, tensor: Any, origin: Any = None) -> Binding:
        """`origin` is the autograd leaf that `tensor` is a copy of."""
        binding = self._bindings.bind(tensor, self._session.add_leaf(kind, name, tensor))
        binding.memory.is_users = True
        if kind == "parameter" and not self._framework.has_gradient(tensor):
            FROZEN.set(binding.value.producer, True)
        if self.gradients:
            self.gradients.add_leaf(tensor if origin is None else origin, binding.value)
        if len(tensor.shape) <= 1 and not self._framework.has_gradient(tensor):
            self._watched[id(tensor)] = tensor, self._numbers(tensor)
            self._save(tensor)
        return binding

    def value_of(self, tensor: Any) -> Value:
        tensor = self._replacement(tensor)
        binding = self._bindings.find(tensor) or self._adopt(tensor)
        if writes := binding.memory.writes.since(binding.writes_seen):
            node = self._add(self._session.call("view_update", [binding.value, *writes]), [tensor])
            node.overwrites = 0
            return node.output
        if self.gradients:
            self.gradients.follow(tensor, binding.value)
        return binding.value

    def run_op(self, call: KernelCall, run: Callable[[], Any]) -> Any:
        operands = self._tensors_in(*call.args, *call.kwargs.values())
        inputs = [self.value_of(tensor) for tensor in operands]
        position = self._framework.written_position(call.op) if operands else None
        if position is not None:
            # An optimizer's op writes to several of its operands.
            for tensor in operands:
                if (binding := self._bindings.find(tensor)) and binding.memory.is_users:
                    self._save(tensor)
        before = None if position is None else self._numbers(operands[position])
        op = self._session.call(call.op, inputs, self._attrs(call))

        result = self._session.run_op(op, run)
        results = self._tensors_in(result)
        # MindSpore may report a kernel's error only when its result is read.
        self._session.run_op(op, lambda: self._add_call(op, operands, results, position, before))
        if not self.has_edits:
            return result
        if position is not None:
            self.edited(operands[position])
        return map_operands(result, self._framework.is_tensor, self.edited)

    def with_edits(self, arguments: Any, operands: Any) -> Any:
        for tensor in self._tensors_in(operands):
            self.value_of(tensor)
            self.edited(tensor)
        return map_operands(arguments, self._framework.is_tensor, self._replacement)

    def edited(self, tensor: Any) -> Any:
        """The tensor that stands for `tensor`, after the edits that are due at its value."""
        framework, edits = self._framework, self._session.edits
        binding = self._bindings.find(tensor)
        for edit in edits.take(binding.value) if edits and binding else ():
            assert edits is not None
            old = self._replacement(tensor)
            call = self._session.call(EDIT_OP, [self.value_of(old)], edit.attrs)
            copy = partial(framework.like, old, old)
            new = edits.result(edit, framework.library.describe(old), copy)
            new = new if framework.is_tensor(new) else library_of(new).to_numpy(new)
            new, leaf = framework.like(old, new), None
            if self.gradients and framework.has_gradient(old) and not framework.has_gradient(new):
                leaf, new = framework.differentiable(new)
            node = self._add(call, [new])
            if self.gradients and leaf is not None:
                self.gradients.add_leaf(leaf, node.output)
            self._replacements[id(old)] = old, new
        return self._replacement(tensor)

    def _replacement(self, tensor: Any) -> Any:
        while id(tensor) in self._replacements:
            tensor = self._replacements[id(tensor)][1]
        return tensor

    def note_exit(self, tensor: Any) -> None:
        binding = self._bindings.find(tensor)
        if binding is not None and binding.value.producer.kind != "constant":
            self._session.note_exit(binding.value)

    def _tensors_in(self, *items: Any) -> list[Any]:
        return operands_in(items, self._framework.is_tensor)

    def _add_call(
        self,
        call: OpCall,
        operands: list[Any],
        results: list[Any],
        position: int | None,
        before: bytes | None,
    ) -> None:
        if position is not None and results and not self._is_twin(results[0], operands[position]):
            # On some devices MindSpore's `add_` returns a new tensor and writes nothing.
            position = None if before == self._numbers(operands[position]) else position
        for tensor in operands:
            self._bindings.locate(tensor)
        written = {id(t): t for t in operands if self._has_changed(t)}
        if position is not None:
            written = {id(operands[position]): operands[position], **written}
        # An op that hands back its operand untouched did nothing.
        known = {id(tensor) for tensor in operands}
        made = [tensor for tensor in results if id(tensor) not in known]
        has_numbers = self._framework.library.has_numbers
        made = [tensor for tensor in made if has_numbers(tensor)]
        twin = None
        if position is not None and made and self._is_twin(made[0], operands[position]):
            twin = made.pop(0)
        outputs = [*made, *written.values()] if position is None else [*written.values(), *made]
        if not outputs:
            return
        node = self._add(call, outputs, list(written.values()))
        node.overwrites = None if position is None else position % len(operands)
        if twin is not None:
            self._bind(twin, node.output)

    def _add(self, call: OpCall, outputs: Sequence[Any], written: Sequence[Any] = ()) -> Node:
        node = self._session.add_op(call, [self._session.hold(tensor) for tensor in outputs])
        for tensor, value in zip(outputs, node.outputs, strict=True):
            binding = self._bind(tensor, value)
            if any(tensor is target for target in written):
                binding.writes_seen = binding.memory.writes.add(value)
        return node

    def _bind(self, tensor: Any, value: Value) -> Binding:
        if self.gradients:
            self.gradients.follow(tensor, value)
        return self._bindings.bind(tensor, value)

    def _adopt(self, tensor: Any) -> Binding:
        """A tensor that no recorded op made: a weight, a constant, or another's second name."""
        _, name = self._session.name_of(tensor) or (None, None)
        if isinstance(tensor, self._framework.parameter_type):
            return self.add_leaf("parameter", name or tensor.name, tensor)
        if name is None and (shared := self._bindings.sharing(tensor)):
            node = self._add(
                self._session.call("alias", [self.value_of(shared.tensor())]), [tensor]
            )
            return self._bindings.bind(tensor, node.output)
        if (
            name is None
            and self._framework.has_gradient(tensor)
            and not self._framework.is_leaf(tensor)
        ):
            self._session.note(
                f"A tensor read at {self._session.sources.here()} was computed where the "
                "recording could not see it. It shows as a constant."
            )
        return self.add_leaf("constant", name or "constant", tensor)

    def _is_twin(self, result: Any, target: Any) -> bool:
        """Whether the result of a write is the written tensor, as another Python object."""
        address = self._framework.address
        return tuple(result.shape) == tuple(target.shape) and address(result) == address(target)

    def _has_changed(self, tensor: Any) -> bool:
        if id(tensor) not in self._watched:
            return False
        before, now = self._watched[id(tensor)][1], self._numbers(tensor)
        self._watched[id(tensor)] = tensor, now
        return before != now

    def _save(self, tensor: Any) -> None:
        """Have the end of the call undo a write. A needless one would upset the user's autograd."""
        if id(tensor) not in self._saved and (before := self._numbers(tensor)):
            self._saved.add(id(tensor))
            put_back = self._framework.saved(tensor)
            self._session.patcher.on_close(lambda: self._numbers(tensor) == before or put_back())

    def _numbers(self, tensor: Any) -> bytes:
        library = self._framework.library
        return (
            np.asarray(library.to_numpy(tensor)).tobytes() if library.has_numbers(tensor) else b""
        )

    def _attrs(self, call: KernelCall) -> dict[str, Any]:
        def convert(item: Any) -> Any:
            return "tensor" if self._framework.is_tensor(item) else NotImplemented

        def is_operand(item: Any) -> bool:
            items = item if isinstance(item, list | tuple) and item else [item]
            return all(map(self._framework.is_tensor, items))

        arguments = {**{f"arg{i}": item for i, item in enumerate(call.args)}, **call.kwargs}
        return {
            name: plain(item, convert)
            for name, item in arguments.items()
            if item is not None and not is_operand(item)
        }
