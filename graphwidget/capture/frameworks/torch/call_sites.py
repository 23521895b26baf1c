"""Where an op is called from: the user's line, or the plumbing of a library."""

import ast
import sys
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from graphwidget.capture.core.sources import SourceFinder
from graphwidget.model import Source

PLACEHOLDER_OPS = frozenset(("empty", "zeros", "detach"))
_MAKERS_OF_EMPTY = ("torch.utils.checkpoint", "torch._utils")
_SHARDING = ("torch.distributed.fsdp", "torch.distributed._composable.fsdp")
_OFFLOADING = ("pre_forward", "post_forward")


class CallSite(NamedTuple):
    source: Source | None
    call: Callable[[Any, Any, Any], Any]
    """Runs a function as if from this line, so that PyTorch's warnings point here."""
    is_import: bool = False


def _call_template() -> CodeType:
    tree = ast.parse("lambda func, args, kwargs: func(*args, **kwargs)", mode="eval")
    for node in ast.walk(tree):  # A traceback must underline no part of the user's line.
        vars(node).update(col_offset=-1, end_col_offset=-1)
    constants = compile(tree, "<op>", "eval").co_consts
    return next(c for c in constants if isinstance(c, CodeType)).replace(co_name="<recorded op>")


_TEMPLATE = _call_template()
_NOWHERE = CallSite(None, FunctionType(_TEMPLATE, globals()))


class CallSites:
    def __init__(self, sources: SourceFinder) -> None:
        self._sources = sources
        self._sites: dict[tuple[str, int], CallSite] = {}

    def here(self) -> CallSite:
        frame = self._sources.frame()
        if frame is None:
            return _NOWHERE
        key = file, line = frame.f_code.co_filename, frame.f_lineno
        site = self._sites.get(key)
        if site is None:
            code = _TEMPLATE.replace(co_filename=file, co_firstlineno=line)
            site = self._sites[key] = CallSite(
                self._sources.at(file, line),
                FunctionType(code, frame.f_globals),
                file.startswith("<frozen importlib"),
            )
        return site


def makes_placeholder(op: str) -> bool:
    """Whether one of `PLACEHOLDER_OPS` makes a tensor that only PyTorch itself will read."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _is_ours(frame):
        frame = frame.f_back
    return frame is not None and (
        (op == "empty" and _module_of(frame) in _MAKERS_OF_EMPTY)
        or frame.f_code.co_name == "_nt_view_dummy"
    )


def is_moving_weights() -> bool:
    """Whether FSDP or accelerate is at work, around the forward pass of the innermost module."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "_call_impl":
        module = _module_of(frame)
        if module.startswith(_SHARDING) or (
            module == "accelerate.hooks" and frame.f_code.co_name in _OFFLOADING
        ):
            return True
        frame = frame.f_back
    return False


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_ours(frame: FrameType) -> bool:
    """A call passes each of several nested recordings."""
    return _module_of(frame).startswith("graphwidget.") or frame.f_code.co_name == _TEMPLATE.co_name
