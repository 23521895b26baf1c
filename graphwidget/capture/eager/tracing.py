"""One call from start to end: find the modules, run it, go backward, put everything back."""

import math
from contextlib import ExitStack
from typing import Any

from graphwidget.capture.call import Call
from graphwidget.capture.containers import join_path, leaves, outputs_of, replace_leaves
from graphwidget.capture.eager.framework import Framework
from graphwidget.capture.eager.recorder import Recorder
from graphwidget.capture.eager.wrapping import Wrappers
from graphwidget.capture.module_calls import ModuleCalls
from graphwidget.capture.op_recording import Recording
from graphwidget.capture.variables import reachable
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph, Value
from graphwidget.tensors import Tensor


class _Recording(Recording):
    def hold(self, array: Any) -> Tensor:
        """Paddle's tensors have no `nbytes`."""
        if not self._library.has_numbers(array):
            return super().hold(array)
        return self._budget.hold(array, math.prod(array.shape) * array.itemsize, self._library)


def trace_with(framework: Framework, call: Call) -> Graph:
    recording = _Recording(call, framework.library, framework.package)
    # The wrappers go first, so that restoring the model is not recorded.
    with ExitStack() as restore, ExitStack() as unwrap:
        backward = bool(call.backward)
        framework.prepare(restore, backward=backward)
        recorder = Recorder(recording, framework, restore, backward=backward)
        wrappers = Wrappers(recorder, unwrap)

        def values_in(result: Any) -> list[Value]:
            with wrappers.paused():
                return [recorder.value_of(t) for _, t in leaves(result, framework.is_tensor)]

        modules = ModuleCalls(
            recording, framework.named_modules, recorder.inside, values_in, unwrap
        )
        for name, item in _reachable(framework, call):
            if framework.is_tensor(item):
                recorder.names.setdefault(id(item), (name, item))
            else:
                modules.watch(name, item)
                _name_and_save_state(framework, recorder, name, item, restore)
        args, kwargs = _add_inputs(framework, recorder, call)
        framework.wrap_ops(wrappers)
        try:
            result = call.fn(*args, **kwargs)
            for name, tensor in outputs_of(result, framework.is_tensor):
                recording.graph._add_output(values_in(tensor)[0], name)
            if recorder.gradients:
                loss = call.loss_of(result, framework.is_tensor)
                if (root := values_in(loss)[0]) not in recording.graph.outputs:
                    recording.graph._add_output(root, "loss")
                unwrap.close()
                recorder.gradients.run(loss)
        except Exception as error:
            if not call.keep_errors or isinstance(error, GraphWidgetError):
                raise
            recorder.fail(error)
    return recording.finish()


def _reachable(framework: Framework, call: Call) -> list[tuple[str, Any]]:
    """The modules and tensors that the call can get at, under the names that its code has."""

    def is_part(item: Any) -> bool:
        return isinstance(item, (framework.module_type, framework.tensor_type))

    own = getattr(call.fn, "__self__", call.fn)
    found = [("", own)] if isinstance(own, framework.module_type) else []
    variables = reachable([call.fn, dict(call.named_arguments())], is_part)
    return found + [(v.name, v.value) for v in variables if is_part(v.value) and v.value is not own]


def _name_and_save_state(
    framework: Framework, recorder: Recorder, name: str, root: Any, restore: ExitStack
) -> None:
    for path, module in framework.named_modules(root):
        prefix = join_path(name, path) if path else name
        # A module may assign a new tensor to a buffer, or keep one in an attribute.
        for holder in (*framework.registered(module), vars(module)):
            tensors = {key: item for key, item in holder.items() if framework.is_tensor(item)}
            for key, tensor in tensors.items():
                recorder.names.setdefault(id(tensor), (join_path(prefix, key), tensor))
            restore.callback(_reset_tensors, framework, holder, dict(holder))


def _reset_tensors(framework: Framework, holder: dict[str, Any], before: dict[str, Any]) -> None:
    for key, item in list(holder.items()):
        if key in before and (framework.is_tensor(item) or framework.is_tensor(before[key])):
            holder[key] = before[key]
        elif framework.is_tensor(item) and not isinstance(item, framework.parameter_type):
            del holder[key]


def _add_inputs(framework: Framework, recorder: Recorder, call: Call) -> Any:
    """The arguments to run with. For gradients, floating inputs give way to copies."""
    copies: dict[int, Any] = {}
    for name, tensor in call.inputs(framework.is_tensor):
        if id(tensor) in copies:
            continue
        leaf = copies[id(tensor)] = tensor
        is_weight = isinstance(tensor, framework.parameter_type)
        dtype = str(framework.library.describe(tensor).dtype)
        if recorder.gradients and not is_weight and ("float" in dtype or "complex" in dtype):
            leaf, copies[id(tensor)] = framework.differentiable(tensor)
        recorder.add_leaf("parameter" if is_weight else "input", name, copies[id(tensor)], leaf)
    return replace_leaves(
        (call.args, call.kwargs), framework.is_tensor, lambda t: copies.get(id(t), t)
    )
