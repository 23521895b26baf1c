"""Where Paddle runs its kernels and keeps its state. Most of that is private."""

import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import paddle
from paddle.jit.dy2static.program_translator import ProgramTranslator

from graphwidget.capture.core.eager import Framework, Wrappers
from graphwidget.capture.core.eager.wrapping import KernelCall, named
from graphwidget.capture.core.patching import Patcher
from graphwidget.errors import InvalidValueError
from graphwidget.tensors.paddle.arrays import LIBRARY

# The methods of a tensor that compute without going through `paddle._C_ops`.
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "pow", "mod", "matmul")
_METHODS = {
    **{f"__{op}__": op for op in (*_ARITHMETIC, "gt", "ge", "lt", "le", "eq", "ne")},
    **{f"__r{op}__": f"r{op}" for op in _ARITHMETIC},
    **{name: name for name in ("clone", "contiguous", "copy_", "detach", "to_sparse_csr")},
    "_copy_to": "to",
    "_getitem_dygraph": "getitem",
    "_setitem_dygraph": "setitem",
    "set_value": "set_data",
}


class Paddle(Framework):
    library = LIBRARY
    tensor_type = paddle.Tensor
    parameter_type = paddle.base.framework.EagerParamBase
    module_type = paddle.nn.Layer

    def named_modules(self, module: Any) -> Iterable[tuple[str, Any]]:
        return list(module.named_sublayers(include_self=True))

    def registered(self, module: Any) -> list[dict[str, Any]]:
        return [module._parameters, module._buffers]

    def prepare(self, undo: Patcher, *, backward: bool) -> None:
        if not paddle.in_dynamic_mode():
            raise InvalidValueError(
                "trace needs Paddle's dynamic mode: call paddle.disable_static()."
            )
        undo.on_close(paddle.jit.enable_to_static, ProgramTranslator().enable_to_static)
        paddle.jit.enable_to_static(False)
        if backward:
            undo.enter(paddle.enable_grad())

    def random_state(self) -> tuple[Callable[[], Any], Callable[[Any], object]]:
        return paddle.get_rng_state, paddle.set_rng_state

    def like(self, tensor: Any, new: Any) -> Any:
        new = new if self.is_tensor(new) else paddle.to_tensor(new, place=tensor.place)
        return new.astype(tensor.dtype).broadcast_to(tensor.shape).clone()

    def wrap_ops(self, wrappers: Wrappers) -> None:
        wrappers.functions(
            {
                function: named(name.removesuffix("_v2"))
                for module in (paddle._legacy_C_ops, paddle._C_ops)
                for name, function in vars(module).items()
                if isinstance(function, types.BuiltinFunctionType)
            }
        )
        for method, op in _METHODS.items():
            wrappers.method(paddle.Tensor, method, named(op))
        wrappers.method(
            paddle.base.core.eager,
            "run_partial_grad",
            lambda args, _: KernelCall("grad", args[:3], {}),
        )
        wrappers.attribute(paddle.Tensor, "data")
        wrappers.exits(paddle.Tensor, "numpy", "item", "tolist")
        wrappers.unheard(paddle.Tensor, "__bool__", "__str__", "__repr__", "__format__")

    def written_position(self, op: str) -> int | None:
        if op == "assign_out_":
            return -1
        return 0 if op.endswith("_") or op in ("setitem", "set_data") else None

    def address(self, tensor: Any) -> int:
        if not tensor._is_dense_tensor_hold_allocation():
            return 0
        return int((tensor.data_ptr() or 0) and tensor.data_ptr() - tensor._offset())

    def saved(self, tensor: Any) -> Callable[[], None]:
        copy = LIBRARY.snapshot(tensor)

        def put_back() -> None:
            with paddle.no_grad():
                if tensor.shape != copy.shape:
                    tensor.reshape_(copy.shape)
                paddle.assign(copy, tensor)

        return put_back

    def differentiable(self, tensor: Any) -> tuple[Any, Any]:
        leaf = tensor.detach()
        leaf.stop_gradient = False
        return leaf, leaf.clone()

    def has_gradient(self, tensor: Any) -> bool:
        return not tensor.stop_gradient

    def is_leaf(self, tensor: Any) -> bool:
        return bool(tensor.is_leaf)

    def on_gradient(self, tensor: Any, hook: Callable[[Any], None]) -> Callable[[], object]:
        remove: Callable[[], object] = tensor.register_hook(hook).remove
        return remove

    def gradients(self, loss: Any, leaves: Sequence[Any]) -> Sequence[Any]:
        # A recomputed block runs a backward pass of its own, which stores its part in `.grad`.
        before = [_take_grad(leaf) for leaf in leaves]
        try:
            returned = paddle.grad([loss], list(leaves), allow_unused=True)
        finally:
            stored = [_take_grad(leaf) for leaf in leaves]
            for leaf, grad in zip(leaves, before, strict=True):
                if grad is not None:
                    leaf.grad = grad
        return [
            part if rest is None else rest if part is None else part + rest
            for part, rest in zip(returned, stored, strict=True)
        ]


def _take_grad(leaf: Any) -> Any:
    if not leaf.is_leaf or leaf.grad is None or leaf.grad.is_selected_rows():
        return None
    grad = leaf.grad.clone()
    leaf.clear_gradient(False)
    return grad
