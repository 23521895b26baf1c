"""One node per op that the wrappers hear."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from graphwidget.capture.eager.bindings import Binding, Bindings
from graphwidget.capture.eager.framework import Framework
from graphwidget.capture.eager.gradients import Gradients
from graphwidget.capture.eager.wrapping import OpCall
from graphwidget.capture.op_recording import Recording
from graphwidget.capture.plain_values import plain
from graphwidget.capture.scopes import Scope
from graphwidget.model import Kind, Node, Value


class Recorder:
    def __init__(
        self, recording: Recording, framework: Framework, restore: ExitStack, *, backward: bool
    ) -> None:
        self._recording = recording
        self._framework = framework
        self._restore = restore
        self._bindings = Bindings(framework.address)
        self._scopes: list[Scope] = []
        self._failure: tuple[BaseException, Callable[[], None]] | None = None
        # Ops such as batch_norm write to small vectors without saying so. These are their numbers.
        self._watched: dict[int, tuple[Any, bytes]] = {}
        self._saved: set[int] = set()
        self.names: dict[int, tuple[str, Any]] = {}
        self.gradients = Gradients(framework, recording.hold, restore) if backward else None

    def add_leaf(self, kind: Kind, name: str, tensor: Any, origin: Any = None) -> Binding:
        """`origin` is the autograd leaf that `tensor` is a copy of."""
        binding = self._bindings.bind(tensor, self._recording.add_leaf(kind, name, tensor))
        binding.memory.is_users = True
        if self.gradients:
            self.gradients.add_leaf(tensor if origin is None else origin, binding.value)
        if len(tensor.shape) <= 1 and not self._framework.has_gradient(tensor):
            self._watched[id(tensor)] = tensor, self._numbers(tensor)
            self._save(tensor)
        return binding

    def value_of(self, tensor: Any) -> Value:
        binding = self._bindings.find(tensor) or self._adopt(tensor)
        if writes := binding.memory.writes[binding.writes_seen :]:
            node = self._add("view_update", [binding.value, *writes], [tensor], {})
            node.overwrites = 0
            return node.output
        if self.gradients:
            self.gradients.follow(tensor, binding.value)
        return binding.value

    def run_op(self, call: OpCall, run: Callable[[], Any]) -> Any:
        operands = self.tensors_in((call.args, call.kwargs))
        inputs = [self.value_of(tensor) for tensor in operands]
        position = self._framework.written_position(call.op) if operands else None
        if position is not None:
            # An optimizer's op writes to several of its operands.
            for tensor in operands:
                if (binding := self._bindings.find(tensor)) and binding.memory.is_users:
                    self._save(tensor)
        before = None if position is None else self._numbers(operands[position])
        try:
            result = run()
            results = self.tensors_in(result)
            if (
                position is not None
                and results
                and not self._is_twin(results[0], operands[position])
            ):
                # On some devices MindSpore's `add_` returns a new tensor and writes nothing.
                position = None if before == self._numbers(operands[position]) else position
            self._add_call(call, operands, inputs, results, position)
        except Exception as error:
            facts = inputs, (), self._attrs(call), [*self._scopes], self._recording.sources.here()
            recording, raised = self._recording, error
            # The user's code may yet catch it, so the node waits for `fail`.
            self._failure = error, lambda: recording.fail(recording.add_op(call.op, *facts), raised)
            raise
        return result

    def note_exit(self, tensor: Any) -> None:
        binding = self._bindings.find(tensor)
        if binding is not None and binding.value.producer.kind != "constant":
            self._recording.note(
                f"A tensor is turned into Python numbers or NumPy at "
                f"{self._recording.sources.here()}. Neither edges nor gradients pass through those."
            )

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        self._scopes.append(scope)
        try:
            yield
        except Exception as error:
            if not self._failed_with(error):
                scopes, raised = [*self._scopes], error
                self._failure = error, lambda: self._recording.fail_outside_ops(raised, scopes)
            raise
        finally:
            self._scopes.pop()

    def fail(self, error: BaseException) -> None:
        if self._failure is not None and self._failed_with(error):
            self._failure[1]()
        else:
            self._recording.fail_outside_ops(error, ())

    def tensors_in(self, operands: Any) -> list[Any]:
        """In operand order, and also where they bound a slice."""
        found, pending = [], [operands]
        while pending:
            item = pending.pop()
            if self._framework.is_tensor(item):
                found.append(item)
            elif isinstance(item, slice):
                pending += [item.step, item.stop, item.start]
            elif isinstance(item, tuple | list | dict):
                pending.extend(reversed(item.values() if isinstance(item, dict) else item))
        return found

    def _add_call(
        self,
        call: OpCall,
        operands: list[Any],
        inputs: list[Value],
        results: list[Any],
        position: int | None,
    ) -> None:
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
        node = self._add(
            call.op, inputs, outputs, self._attrs(call), written=list(written.values())
        )
        node.overwrites = None if position is None else position % len(operands)
        if twin is not None:
            self._bind(twin, node.output)

    def _add(
        self,
        op: str,
        inputs: Sequence[Value],
        outputs: Sequence[Any],
        attrs: dict[str, Any],
        written: Sequence[Any] = (),
    ) -> Node:
        recording = self._recording
        held = [recording.hold(tensor) for tensor in outputs]
        node = recording.add_op(op, inputs, held, attrs, self._scopes, recording.sources.here())
        for tensor, value in zip(outputs, node.outputs, strict=True):
            binding = self._bind(tensor, value)
            if any(tensor is target for target in written):
                binding.memory.writes.append(value)
                binding.writes_seen += 1
        return node

    def _bind(self, tensor: Any, value: Value) -> Binding:
        if self.gradients:
            self.gradients.follow(tensor, value)
        return self._bindings.bind(tensor, value)

    def _adopt(self, tensor: Any) -> Binding:
        """A tensor that no recorded op made: a weight, a constant, or another's second name."""
        name = self.names.get(id(tensor), (None,))[0]
        if isinstance(tensor, self._framework.parameter_type):
            return self.add_leaf("parameter", name or tensor.name, tensor)
        if name is None and (shared := self._bindings.sharing(tensor)):
            node = self._add("alias", [self.value_of(shared.tensor())], [tensor], {})
            return self._bindings.bind(tensor, node.output)
        if (
            name is None
            and self._framework.has_gradient(tensor)
            and not self._framework.is_leaf(tensor)
        ):
            self._recording.note(
                f"A tensor read at {self._recording.sources.here()} was computed where the "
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
            self._restore.callback(lambda: self._numbers(tensor) == before or put_back())

    def _numbers(self, tensor: Any) -> bytes:
        library = self._framework.library
        return (
            np.asarray(library.to_numpy(tensor)).tobytes() if library.has_numbers(tensor) else b""
        )

    def _attrs(self, call: OpCall) -> dict[str, Any]:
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

    def _failed_with(self, error: BaseException) -> bool:
        return self._failure is not None and self._failure[0] in (error, error.__cause__)
