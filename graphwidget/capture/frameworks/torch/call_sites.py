"""Where an op is called from: the user's line, or the plumbing of a library."""

import ast
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from graphwidget.capture.core.sources import SourceFinder
from graphwidget.capture.frameworks.torch import compat
from graphwidget.model import Source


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
    return next(c for c in constants if isinstance(c, CodeType)).replace(co_name=compat.RECORDED_OP)


_TEMPLATE = _call_template()
_NOWHERE = CallSite(None, FunctionType(_TEMPLATE, globals()))


class CallSites:
    def __init__(self, sources: SourceFinder) -> None:
        self._sources = sources
        self._sites: dict[tuple[str, int], CallSite] = {}

    def here(self, own: int) -> CallSite:
        """`own` is how many of the callers are known to be graphwidget's."""
        frame = self._sources.frame(own + 1)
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
