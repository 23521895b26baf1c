"""What each PyTorch function means to a recording: its name, and what it writes to."""

import dataclasses
from collections.abc import Callable, Iterable
from enum import IntEnum, auto
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch

from graphwidget.capture.core.containers import replace_leaves
from graphwidget.capture.core.operands import operands_in
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.unreported_calls import announce_swap
from graphwidget.tensors.torch.arrays import PLAIN_TYPES
from graphwidget.tensors.torch.compat import is_wrapped, unwrapped

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# Bound once: this runs for every operand.
is_tensor: Callable[[Any], bool] = partial(type(torch.Tensor).__instancecheck__, torch.Tensor)
_PLAIN_TENSORS = frozenset(PLAIN_TYPES)
_NO_TENSORS = frozenset((int, float, bool, str, type(None), torch.dtype, torch.device, torch.Size))


class Role(IntEnum):
    OP = auto()
    PASSIVE = auto()
    """Reads or sets a fact about a tensor, and makes no node."""
    ESCAPE = auto()
    """Hands out a tensor's memory, which may then be written unseen."""
    BACKWARD = auto()
    AUTOGRAD_GRAD = auto()
    GET_GRAD = auto()
    SET_GRAD = auto()
    SET_REQUIRES_GRAD = auto()
    REGISTER_HOOK = auto()
    SWAP = auto()
    """Two tensors are about to trade their contents."""


class Function(NamedTuple):
    name: str
    role: Role
    in_place: bool = False
    changes_elements: bool = True
    """False for the in-place ops that only change how a tensor looks at its memory."""
    written: tuple[tuple[int, str], ...] = ()
    """Position and name of the arguments that a `torch.ops` schema declares mutable."""
    side_effects: Callable[[Arguments, Keywords], Iterable[Any]] | None = None
    """Finds the tensors that the op updates without returning them."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PASSIVE = _names(
    "size dim ndimension numel nelement stride storage_offset element_size is_contiguous "
    "is_floating_point is_complex get_device retain_grad "
    "register_post_accumulate_grad_hook share_memory_ record_stream _is_view __len__ __hash__ "
    "__repr__ __format__ __dir__ __reduce_ex__ __setstate__ _set_grad_enabled"
)
AS_ARRAY = _names("numpy __array__ __dlpack__ __cuda_array_interface__")
AS_NUMBERS = _names("item tolist float int index complex numpy __array__")
_ESCAPES = AS_ARRAY | _names("data_ptr storage untyped_storage _typed_storage")
_TENSOR_PROPERTIES = _names("T mT H mH data real imag")
_RESHAPING_IN_PLACE = _names(
    "squeeze_ unsqueeze_ t_ transpose_ swapaxes_ swapdims_ as_strided_ detach_ set_ rename_ "
    "resize_ resize_as_"
)
_AUGMENTED = _names("add sub mul div truediv floordiv mod pow and or xor lshift rshift matmul")
_ROLES = {
    torch.Tensor.backward: Role.BACKWARD,
    torch.autograd.backward: Role.BACKWARD,
    torch.autograd.grad: Role.AUTOGRAD_GRAD,
    torch.Tensor.requires_grad_: Role.SET_REQUIRES_GRAD,
    torch.Tensor.register_hook: Role.REGISTER_HOOK,
    announce_swap: Role.SWAP,
}


def _running_statistics(args: Arguments, kwargs: Keywords) -> Iterable[Any]:
    # The functional forms pass the mode by name; the builtins pass it as the first flag.
    flag = next((arg for arg in args if isinstance(arg, bool)), False)
    if not kwargs.get("training", kwargs.get("use_input_stats", flag)):
        return ()
    if "training" in kwargs or "use_input_stats" in kwargs:
        return (*args[1:3], kwargs.get("running_mean"), kwargs.get("running_var"))
    return args[3:5]


def _renormalized_weight(args: Arguments, kwargs: Keywords) -> Iterable[Any]:
    return () if kwargs.get("max_norm") is None else args[1:2]


_SIDE_EFFECTS: dict[str, Callable[[Arguments, Keywords], Iterable[Any]]] = {
    "batch_norm": _running_statistics,
    "native_batch_norm": _running_statistics,
    "_native_batch_norm_legit": _running_statistics,
    "instance_norm": _running_statistics,
    "embedding": _renormalized_weight,
    "embedding_bag": _renormalized_weight,
    "fused_moving_avg_obs_fake_quant": lambda args, _: args[3:7],
    "_amp_update_scale_": lambda args, _: args[1:2],
    "_amp_foreach_non_finite_check_and_unscale_": lambda args, _: args[1:2],
}


@lru_cache(maxsize=4096)
def classify(func: Any) -> Function:
    if isinstance(func, torch.jit.ScriptFunction):
        return Function(str(func.name), Role.OP)
    name = str(getattr(func, "__name__", type(func).__name__))
    if func in _ROLES:
        return Function(name, _ROLES[func])
    if name in ("__get__", "__set__", "__delete__"):
        return _classify_property(func.__self__, name)
    if name in _PASSIVE or name in _ESCAPES:
        return Function(name, Role.PASSIVE if name in _PASSIVE else Role.ESCAPE)
    name = name.partition(".")[0]
    if name.startswith("__") and name.endswith("__"):
        name = name[2:-2]
        if name[0] == "i" and name[1:] in _AUGMENTED:
            name = f"{name[1:]}_"
    if name.startswith(("linalg_", "fft_", "special_")):
        name = name.partition("_")[2]
    return Function(
        name,
        Role.OP,
        in_place=name.endswith("_") or name in ("setitem", "set_real", "set_imag"),
        changes_elements=name not in _RESHAPING_IN_PLACE,
        written=tuple(
            (position, argument.name)
            for position, argument in enumerate(compat.declared_arguments(func))
            if argument.alias_info is not None and argument.alias_info.is_write
        ),
        side_effects=_SIDE_EFFECTS.get(name),
    )


def _classify_property(descriptor: Any, access: str) -> Function:
    name = str(getattr(getattr(descriptor, "fget", descriptor), "__name__", ""))
    if access == "__get__" and name in _TENSOR_PROPERTIES:
        return Function(name, Role.OP)
    if name in ("grad", "_grad"):
        return Function(name, Role.GET_GRAD if access == "__get__" else Role.SET_GRAD)
    if access == "__set__" and name == "requires_grad":
        return Function(name, Role.SET_REQUIRES_GRAD)
    if access == "__set__" and name == "data":
        return Function("set_data", Role.OP, in_place=True, changes_elements=False)
    return Function(name, Role.ESCAPE if name in _ESCAPES else Role.PASSIVE)


def tensors_in(items: Iterable[Any]) -> list[Any]:
    """The tensors among an op's arguments or results, in order."""
    found = []
    for item in items:
        kind = type(item)
        if kind in _PLAIN_TENSORS:
            found.append(unwrapped(item) if is_wrapped(item) else item)
        elif kind not in _NO_TENSORS:
            found += map(unwrapped, operands_in((item,), is_tensor))
    return found


def new_results(result: Any, operands: list[torch.Tensor]) -> list[Any]:
    """A call that hands back its operand, as `contiguous` often does, made nothing."""
    results = tensors_in((result,))
    if len(results) == 1:
        for operand in operands:
            if operand is results[0]:
                return []
        return results
    known = set(map(id, operands))
    return [tensor for tensor in results if id(tensor) not in known]


def tensors_returned(result: Any) -> list[Any]:
    """Unlike `outputs_of`, enters no objects: every block may return the same large cache."""
    if isinstance(result, torch.Tensor):
        return [unwrapped(result)]
    if isinstance(result, dict):
        result = list(result.values())
    elif dataclasses.is_dataclass(result):
        result = [getattr(result, field.name, None) for field in dataclasses.fields(result)]
    if isinstance(result, tuple | list):
        return [tensor for item in result for tensor in tensors_returned(item)]
    return []


def with_tensor(result: Any, old: Any, new: Any) -> Any:
    """`result` with `new` in the place of `old`. A cache that it refers to is left as it is."""

    def is_leaf(item: Any) -> bool:
        return not (isinstance(item, tuple | list | dict) or dataclasses.is_dataclass(item))

    return replace_leaves(result, is_leaf, lambda item: new if item is old else item)


def written_tensors(function: Function, args: Arguments, kwargs: Keywords) -> list[Any]:
    """The tensors that a call is about to overwrite with its results."""
    if function.written:
        return tensors_in(args[i] if i < len(args) else kwargs.get(k) for i, k in function.written)
    if function.in_place or (kwargs and kwargs.get("inplace") is True):
        return tensors_in(args[:1]) if args else tensors_in(kwargs.values())[:1]
    return tensors_in((kwargs["out"],)) if "out" in kwargs else []
