"""Where MindSpore runs its kernels and keeps its state. Most of that is private."""

import os
import re
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import mindspore
from mindspore import _c_expression as core
from mindspore.graph.api import _pynative_executor as executor

from graphwidget.capture.core.eager import Framework, Wrappers
from graphwidget.capture.core.eager.wrapping import KernelCall, Reading, named
from graphwidget.capture.core.patching import Patcher
from graphwidget.tensors.mindspore_arrays import LIBRARY

_NO_OPS = re.compile(
    r"_[a-z].*|__(init|repr|str|[gs]etstate)__|asnumpy|requires_grad_|.*_hook|set_[a-z].*|is_.*"
)
_COMPOUNDS = re.compile(r"MatMul|[A-Z][a-z]*LU|(?<=\d)D")
_WRITERS = ("inplace_", "assign", "apply_", "adam", "sgd", "scatter_update", "scatter_nd_update")
_UPDATES = ("iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "setitem", "set_data")


@cache
def _op_name(name: str) -> str:
    """`MatMulExt`, `pyboost_matmul_ext` and `__matmul__` are all `matmul`."""
    name = re.sub(r"^pyboost_|^__|__$|(Prim|Functional)_$", "", name)
    name = _COMPOUNDS.sub(lambda word: word[0].capitalize() if word[0] != "D" else "d", name)
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name).lower()
    return re.sub(r"(_ext|_view)+$", "", name)


def _listed(op: str) -> Reading:
    """Kernels take the primitive, then one list of its arguments."""
    return lambda args, kwargs: KernelCall(op, tuple(args[-1]), kwargs)


def _primitive_call(args: tuple[Any, ...], _: Mapping[str, Any]) -> KernelCall:
    primitive, name, operands = args[-3:]
    return KernelCall(_op_name(name), tuple(operands), getattr(primitive, "init_attrs", {}))


def _wrap_grad(wrappers: Wrappers) -> None:
    """`mindspore.grad` hands the executor the function's result first, and its arguments later."""
    ended: list[Any] = []

    def end(args: tuple[Any, ...], _: Mapping[str, Any]) -> KernelCall:
        ended[:] = args[2:3]
        return KernelCall("end_graph", (), {})

    wrappers.method(type(executor), "end_graph", end)
    wrappers.method(
        type(executor), "grad", lambda args, _: KernelCall("grad", (*ended, *args[6:]), {})
    )


class MindSpore(Framework):
    library = LIBRARY
    tensor_type = core.TensorPy
    parameter_type = mindspore.Parameter
    module_type = mindspore.nn.Cell

    def named_modules(self, module: Any) -> Iterable[tuple[str, Any]]:
        return list(module.cells_and_names())

    def registered(self, module: Any) -> list[dict[str, Any]]:
        return [module._params, module._buffers]

    def prepare(self, undo: Patcher, *, backward: bool) -> None:
        if "MS_JIT" in os.environ:
            undo.on_close(os.environ.__setitem__, "MS_JIT", os.environ["MS_JIT"])
        else:
            undo.on_close(os.environ.pop, "MS_JIT", None)
        os.environ["MS_JIT"] = "0"
        if backward:
            undo.on_close(executor.set_grad_flag, executor.grad_flag())
            undo.on_close(executor.set_enable_grad, executor.enable_grad())
            executor.set_grad_flag(True)
            executor.set_enable_grad(True)
            # As `mindspore.grad` does. It cannot be used itself: it wants the weights beforehand.
            undo.on_close(executor.clear_res)
            executor.new_graph(lambda: None)
        # Under NumPy 2, the first arithmetic of a process raises. That is not the model's fault.
        with suppress(SystemError):
            mindspore.Tensor([1.0]) + 1

    def random_state(self) -> tuple[Callable[[], Any], Callable[[Any], object]]:
        return mindspore.get_rng_state, mindspore.set_rng_state

    def like(self, tensor: Any, new: Any) -> Any:
        new = new if self.is_tensor(new) else mindspore.Tensor(new)
        new = new.astype(tensor.dtype)
        return (new if new.shape == tensor.shape else new.broadcast_to(tensor.shape)).copy()

    def wrap_ops(self, wrappers: Wrappers) -> None:
        parts = vars(core).items()
        wrappers.functions(
            {kernel: _listed(_op_name(name)) for name, kernel in parts if name[:8] == "pyboost_"}
        )
        for name, kind in parts:
            if isinstance(kind, type) and "__call__" in vars(kind):
                if name.endswith("Prim_"):
                    wrappers.method(kind, "__call__", _listed(_op_name(name)))
                elif name.endswith("Functional_"):
                    wrappers.method(kind, "__call__", named(_op_name(name), skip=1))
        wrappers.method(type(executor), "run_op_async", _primitive_call)
        _wrap_grad(wrappers)
        for name, method in list(vars(core.TensorPy).items()):
            if isinstance(method, types.MethodDescriptorType) and not _NO_OPS.fullmatch(name):
                wrappers.method(core.TensorPy, name, named(_op_name(name)))
        wrappers.constructor(mindspore.Tensor, "tensor")
        wrappers.attribute(core.TensorPy, "data")
        wrappers.method(mindspore.Parameter, "set_data", named("set_data"))
        wrappers.exits(core.TensorPy, "asnumpy", "_item", "_tolist")
        # A cell's first call fills in and names its weights.
        wrappers.unheard(mindspore.nn.Cell, "_init_check", "_self_check")
        wrappers.unheard(mindspore.Tensor, "__bool__", "__str__", "__repr__")

    def written_position(self, op: str) -> int | None:
        return 0 if op.endswith("_") or op.startswith(_WRITERS) or op in _UPDATES else None

    def address(self, tensor: Any) -> int:
        try:
            return int(tensor.untyped_storage().data_ptr())
        except RuntimeError:  # It has no memory yet.
            return 0

    def saved(self, tensor: Any) -> Callable[[], None]:
        copy = mindspore.Tensor(LIBRARY.snapshot(tensor), tensor.dtype)

        def put_back() -> None:
            with mindspore._no_grad():
                mindspore.ops.assign(tensor, copy)
            executor.sync()

        return put_back

    def differentiable(self, tensor: Any) -> tuple[Any, Any]:
        leaf = mindspore.Tensor(LIBRARY.snapshot(tensor), tensor.dtype)
        leaf.requires_grad_()
        return leaf, leaf * 1

    def has_gradient(self, tensor: Any) -> bool:
        return bool(tensor._requires_grad)

    def is_leaf(self, tensor: Any) -> bool:
        return bool(tensor._is_leaf)

    def on_gradient(self, tensor: Any, hook: Callable[[Any], None]) -> Callable[[], object]:
        key = core.TensorPy.register_hook(tensor, hook)
        return lambda: core.TensorPy.remove_hook(key)

    def gradients(self, loss: Any, leaves: Sequence[Any]) -> Sequence[Any]:
        executor.set_grad_flag(False)
        grads = core.run_backward(
            (loss,), None, False, False, tuple(leaves), True, accumulate_grad=False
        )
        executor.sync()
        return list(grads)
