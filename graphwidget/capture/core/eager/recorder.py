"""`trace` for these libraries: finds the modules, wraps the kernels, and saves the state."""

from typing import Any, ClassVar

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import join_path, leaves, replace_leaves
from graphwidget.capture.core.eager.framework import Framework
from graphwidget.capture.core.eager.tracker import Tracker
from graphwidget.capture.core.eager.wrapping import Wrappers
from graphwidget.capture.core.introspection import reachable
from graphwidget.capture.core.module_calls import ModuleCalls
from graphwidget.capture.core.recorder import Recorder
from graphwidget.capture.core.session import Session
from graphwidget.model import Value


class EagerRecorder(Recorder):
    framework: ClassVar[Framework]

    def prepare(self, call: Call) -> Call:
        call, session = super().prepare(call), self.session
        session.generators.save(*self.framework.random_state())
        self.framework.prepare(session.patcher, backward=bool(call.backward))
        self._tracker = Tracker(session, self.framework, backward=bool(call.backward))
        return call

    def run(self, call: Call) -> Any:
        framework, session = self.framework, self.session
        self._wrappers = Wrappers(self._tracker, session.hooks)
        session.unheard = self._wrappers.paused
        modules = ModuleCalls(session, framework.named_modules, self._values_in)
        for name, item in _reachable(framework, call):
            if framework.is_tensor(item):
                session.name_array("constant", name, item)
            else:
                modules.watch(name, item)
                _name_and_save_state(framework, session, name, item)
        args, kwargs = _add_inputs(framework, self._tracker, call)
        framework.wrap_ops(self._wrappers)
        return call.fn(*args, **kwargs)

    def is_array(self, item: Any) -> bool:
        return self.framework.is_tensor(item)

    def value_of(self, array: Any) -> Value:
        with self._wrappers.paused():
            return self._tracker.value_of(array)

    def backward(self, loss: Any) -> None:
        self.session.hooks.close()
        assert self._tracker.gradients is not None
        self._tracker.gradients.run(loss)

    def _values_in(self, result: Any) -> list[Value]:
        return [self.value_of(tensor) for _, tensor in leaves(result, self.is_array)]


def _reachable(framework: Framework, call: Call) -> list[tuple[str, Any]]:
    """The modules and tensors that the call can get at, under the names that its code has."""

    def is_part(item: Any) -> bool:
        return isinstance(item, (framework.module_type, framework.tensor_type))

    own = getattr(call.fn, "__self__", call.fn)
    found = [("", own)] if isinstance(own, framework.module_type) else []
    variables = reachable([call.fn, dict(call.named_arguments())], is_part)
    return found + [(v.name, v.value) for v in variables if is_part(v.value) and v.value is not own]


def _name_and_save_state(framework: Framework, session: Session, name: str, root: Any) -> None:
    for path, module in framework.named_modules(root):
        prefix = join_path(name, path) if path else name
        # A module may assign a new tensor to a buffer, or keep one in an attribute.
        for holder in (*framework.registered(module), vars(module)):
            tensors = {key: item for key, item in holder.items() if framework.is_tensor(item)}
            for key, tensor in tensors.items():
                session.name_array("constant", join_path(prefix, key), tensor)
            session.patcher.on_close(_reset_tensors, framework, holder, dict(holder))


def _reset_tensors(framework: Framework, holder: dict[str, Any], before: dict[str, Any]) -> None:
    for key, item in list(holder.items()):
        if key in before and (framework.is_tensor(item) or framework.is_tensor(before[key])):
            holder[key] = before[key]
        elif framework.is_tensor(item) and not isinstance(item, framework.parameter_type):
            del holder[key]


def _add_inputs(framework: Framework, tracker: Tracker, call: Call) -> Any:
    """The arguments to run with. For gradients, floating inputs give way to copies."""
    copies: dict[int, Any] = {}
    for name, tensor in call.inputs(framework.is_tensor):
        if id(tensor) in copies:
            continue
        leaf = copies[id(tensor)] = tensor
        is_weight = isinstance(tensor, framework.parameter_type)
        dtype = str(framework.library.describe(tensor).dtype)
        if tracker.gradients and not is_weight and ("float" in dtype or "complex" in dtype):
            leaf, copies[id(tensor)] = framework.differentiable(tensor)
        tracker.add_leaf("parameter" if is_weight else "input", name, copies[id(tensor)], leaf)
        copies[id(tensor)] = tracker.edited(copies[id(tensor)])
    return replace_leaves(
        (call.args, call.kwargs), framework.is_tensor, lambda t: copies.get(id(t), t)
    )
