"""An op's arguments other than tensors, under the names of their parameters."""

import inspect
import re
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from graphwidget.capture.core.plain_values import plain
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.op_table import Arguments, Keywords, tensors_in

Slot = tuple[str, int | slice]
"""A parameter's name, and its position or run of positions."""

_SCALARS = frozenset((int, float, bool, str))
_MAX_ARRAY_ITEMS = 256
_NOT_DIFFERENTIABLE = re.compile(r"not differentiable with respect to argument '(\w+)'")
# Functions that no ATen schema describes.
_KNOWN = {
    "getitem": ("input", "index"),
    "setitem": ("input", "index", "value"),
    "tensor": ("data",),
    "as_tensor": ("data", "dtype", "device"),
    "asarray": ("data",),
    "new_tensor": ("input", "data"),
    "type": ("input", "dtype", "non_blocking"),
    "cuda": ("input", "device", "non_blocking"),
    "deepcopy": ("input", "_memo"),
    "einsum": ("equation",),
}
_CONVERSION_TARGETS = {torch.dtype: "dtype", torch.device: "device", str: "device", int: "device"}
_NUMBERS = (int, float, complex, np.number, np.bool_)
_ACCEPTED: dict[str, Any] = {
    "Tensor": torch.Tensor,
    "number": (torch.Tensor, *_NUMBERS),
    "float": (torch.Tensor, *_NUMBERS),
    "int": (torch.Tensor, int, np.integer, torch.dtype, torch.memory_format, torch.layout),
    "bool": bool,
    "str": str,
    "Device": (torch.device, str, int),
    "List[int]": (tuple, list, int, np.integer, torch.Tensor),
}


def attributes_of(func: Any, name: str, args: Arguments, kwargs: Keywords) -> dict[str, Any]:
    attrs: dict[str, Any] = {}
    for key, place in _plan(func, name, *map(type, args)):
        _add_attribute(attrs, key, args[place])
    for key in kwargs:
        _add_attribute(attrs, key, kwargs[key])
    if name == "multi_head_attention_forward":
        # Its two masks may have one shape, so an edge does not tell which of them was given.
        masks = [key for key in ("key_padding_mask", "attn_mask") if kwargs.get(key) is not None]
        if len(masks) == 1:
            attrs["mask"] = masks[0]
    return attrs


def _add_attribute(attrs: dict[str, Any], key: str, arg: Any) -> None:
    if key[0] == "_" or (arg is None and key != "index"):
        return
    kind = type(arg)
    if kind in _SCALARS or (kind is tuple and len(arg) < 9 and _SCALARS.issuperset(map(type, arg))):
        attrs[key] = arg
    elif _is_shown(arg):
        attrs[key] = plain(arg, _convert)


def in_signature_order(func: Any, name: str, kwargs: Keywords) -> list[Any]:
    """The values of `kwargs`, so that `sub(other=a, input=b)` has the operands b and a."""
    return [kwargs[key] for key in _keyword_order(func, name, tuple(kwargs))]


def without_history(
    func: Any, name: str, args: Arguments, kwargs: Keywords, error: RuntimeError
) -> tuple[Arguments, Keywords] | None:
    """The arguments with the one detached that `error` calls not differentiable; or None."""
    if (refusal := _NOT_DIFFERENTIABLE.search(str(error))) is None:
        return None
    key, names = refusal[1], _parameter_names(func, name, tuple(map(type, args)))[0][: len(args)]
    tensor = args[names.index(key)] if key in names else kwargs.get(key)
    if not getattr(tensor, "requires_grad", False):
        return None
    if key in kwargs:
        return args, {**kwargs, key: kwargs[key].detach()}
    position = names.index(key)
    return (*args[:position], args[position].detach(), *args[position + 1 :]), kwargs


@lru_cache(maxsize=4096)
def _keyword_order(func: Any, name: str, keys: tuple[str, ...]) -> list[str]:
    signatures = [
        [argument.name for argument in s.arguments] for s in compat.schemas_of(func, name)
    ]
    if inspect.isfunction(func):
        signatures.insert(0, list(inspect.signature(func).parameters))
    aliases = [["input" if n == "self" else n for n in names] for names in signatures]
    names = max([*signatures, *aliases], key=lambda names: len({*keys} & {*names}), default=[])
    return sorted(keys, key=lambda key: names.index(key) if key in names else len(names))


@lru_cache(maxsize=4096)
def _plan(func: Any, name: str, *types: type) -> list[Slot]:
    """The positional arguments that are no tensors. A run of sizes counts as one."""
    names, gathers = _parameter_names(func, name, types)
    count = len(names) - 1 if gathers else len(types)
    named: list[Slot] = [
        (names[position] if position < len(names) else f"arg{position}", position)
        for position in range(count)
        if not issubclass(types[position], torch.Tensor)
    ]
    return [*named, (names[-1], slice(count, None))] if gathers else named


def _is_shown(arg: Any) -> bool:
    """Tensors are edges instead."""
    if isinstance(arg, (tuple, list)):
        return not arg or len(tensors_in(arg)) != len(arg) or isinstance(arg[0], tuple | list)
    return not isinstance(arg, torch.Tensor)


def _convert(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return "<tensor>"
    if isinstance(value, torch.dtype | torch.device | torch.layout | torch.memory_format):
        return str(value).removeprefix("torch.")
    if isinstance(value, np.ndarray):
        small = value.size <= _MAX_ARRAY_ITEMS
        return plain(value.tolist()) if small else f"{value.dtype}{list(value.shape)}"
    return NotImplemented


def _parameter_names(func: Any, name: str, types: tuple[type, ...]) -> tuple[tuple[str, ...], bool]:
    """Names by position, and whether the last gathers the rest, as in `view(2, 3)`."""
    if name in _KNOWN:
        return _KNOWN[name], False
    if name == "to":
        return tuple(_CONVERSION_TARGETS.get(kind, "non_blocking") for kind in types), False
    if name == "view" and torch.dtype in types:
        return ("input", "dtype"), False
    if inspect.isfunction(func) and not func.__name__.startswith("__"):
        parameters = inspect.signature(func, follow_wrapped=False).parameters.values()
        names = [p.name for p in parameters if p.kind < inspect.Parameter.VAR_POSITIONAL]
        if len(names) >= len(types):
            return tuple(names), False
    for schema in compat.schemas_of(func, name):
        positional = [argument for argument in schema.arguments if not argument.kwarg_only]
        if (match := _match(positional, types)) is not None:
            return match
    return (("input", "other") if len(types) == 2 else ()), False


def _match(parameters: list[Any], types: tuple[type, ...]) -> tuple[tuple[str, ...], bool] | None:
    kinds = [str(parameter.type) for parameter in parameters]
    if len(types) > len(parameters) and kinds[-1:] != ["List[int]"]:
        return None
    if not all(parameter.has_default_value() for parameter in parameters[len(types) :]) and not (
        kinds and kinds[0] == "Tensor" and len(types) > 1
    ):
        return None
    if not all(map(_accepts, kinds, types)):
        return None
    names = tuple("input" if p.name == "self" else p.name for p in parameters)
    spread = kinds[-1:] == ["List[int]"] and len(types) >= len(kinds)
    gathers = spread and not issubclass(types[len(kinds) - 1], tuple | list)
    sizes_alone = names[-1:] in (("size",), ("shape",), ("repeats",))
    return names, gathers and (len(types) > len(kinds) or sizes_alone)


def _accepts(kind: str, given: type) -> bool:
    if kind.startswith("Optional["):
        return given is type(None) or _accepts(kind[len("Optional[") : -1], given)
    return issubclass(given, _ACCEPTED.get(kind, (tuple, list) if "List" in kind else object))
