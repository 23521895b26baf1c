"""What can be read off one fx node."""

import operator
import os
import re
from typing import Any

import torch

from graphwidget.model import Source
from graphwidget.tensors import Description, Tensor

_FRAME = re.compile(r'File "([^"]+)", line (\d+), in [^\n]*(?:\n +(?!File ")([^\n]*))?')


def is_node(item: Any) -> bool:
    return isinstance(item, torch.fx.Node)


def op_name(node: Any) -> str:
    target = getattr(node.target, "overloadpacket", node.target)
    return target if isinstance(target, str) else str(getattr(target, "__name__", target))


def example_of(node: Any) -> Any:
    meta = getattr(node, "meta", {})
    for key in ("val", "example_value", "tensor_meta"):
        if key in meta:
            # The TensorMetadata of ShapeProp is a named tuple, yet stands for one tensor.
            return _Shaped(meta[key]) if hasattr(meta[key], "memory_format") else meta[key]
    return None


class _Shaped:
    def __init__(self, metadata: Any) -> None:
        self.shape, self.dtype = metadata.shape, metadata.dtype


def types_of(node: Any) -> list[Tensor]:
    example = example_of(node)
    return [type_of(x) for x in (example if isinstance(example, list | tuple) else [example])]


def type_of(example: Any) -> Tensor:
    if not (hasattr(example, "shape") and hasattr(example, "dtype")):
        is_size = isinstance(example, torch.SymInt | int)
        return Tensor(Description((), "int64") if is_size else Description())
    shape = tuple(size if isinstance(size, int) else str(size) for size in example.shape)
    device = str(example.device) if hasattr(example, "device") else None
    return Tensor(Description(shape, str(example.dtype).removeprefix("torch."), device))


def source_of(node: Any) -> Source | None:
    for file, line, text in reversed(_FRAME.findall(node.stack_trace or "")):
        if not file.startswith(torch.__path__[0] + os.sep):
            return Source(file, int(line), text.strip())
    return None


def picked_result(node: Any) -> int | None:
    """The position of the result that `node` picks from those of its first operand."""
    if node.target not in (operator.getitem, getattr):
        return None
    source, key = node.args[:2]
    if not isinstance(example_of(source), list | tuple):
        return None
    fields = getattr(source.meta.get("type"), "__match_args__", ())
    return key if isinstance(key, int) else fields.index(key) if key in fields else None


def writes_first_operand(node: Any, called: Any) -> bool:
    """`called` is the module that the node calls, if any."""
    op = op_name(node)
    if node.op == "call_module":
        return getattr(called, "inplace", False) is True
    is_marked = op.endswith("_") and not op.endswith("__") and op not in ("and_", "or_")
    return is_marked or op == "setitem" or node.kwargs.get("inplace") is True


def views_first_operand(node: Any) -> bool:
    if node.target is operator.getitem:
        index = node.args[1] if isinstance(node.args[1], tuple) else node.args[1:]
        return not any(is_node(part) or isinstance(part, list) for part in index)
    if node.target is getattr:
        return node.args[1] in ("T", "mT", "H", "mH", "real", "imag", "data")
    packet = None if node.op == "call_module" else getattr(torch.ops.aten, op_name(node), None)
    overloads: list[str] = getattr(packet, "overloads", list)()
    return any(getattr(packet, name).is_view for name in overloads)
