"""A checkpoint runs its ops twice. The second run gets the edits of the first."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn.modules.module import register_module_forward_hook
from torch.overrides import TorchFunctionMode

from graphwidget.capture.core.edits import Edits
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.op_table import (
    Role,
    classify,
    new_results,
    tensors_in,
    tensors_returned,
    with_tensor,
    written_tensors,
)
from graphwidget.capture.frameworks.torch.replacing import apply, edit, saving_copies
from graphwidget.model.edits import Edit

_thread_state = threading.local()


class Made(NamedTuple):
    """An edit that was made to one of the results of an op or a module."""

    position: int
    edit: Edit


class _Region:
    """One checkpointed call. An event in it is the n-th op of a name, or return of a module."""

    def __init__(self) -> None:
        self.counts: Counter[Hashable] = Counter()
        self.made: dict[tuple[Hashable, int], list[Made]] = {}


class CheckpointEdits:
    def __init__(self, edits: Edits) -> None:
        self.edits = edits
        self.is_replaying = False
        self._open: list[_Region] = []

    def install(self, hooks: Patcher) -> None:
        hooks.on_close(setattr, _thread_state, "current", getattr(_thread_state, "current", None))
        _thread_state.current = self
        compat.wrap_checkpoints(hooks, _region_of)

    def note(self, event: Hashable, made: list[Made]) -> None:
        """Call for every op and every return, with its edits."""
        for region in self._open:
            if made:
                region.made[event, region.counts[event]] = made
            region.counts[event] += 1

    def region(self, function: Any) -> tuple[Any, AbstractContextManager[Any]]:
        region, is_over = _Region(), False

        @contextmanager
        def first_run() -> Iterator[None]:
            nonlocal is_over
            self._open.append(region)
            try:
                yield
            finally:
                self._open.remove(region)
                is_over = True

        def run(*args: Any, **kwargs: Any) -> Any:
            with self._replaying(region) if is_over else nullcontext():
                return function(*args, **kwargs)

        return run, first_run()

    @contextmanager
    def _replaying(self, region: _Region) -> Iterator[None]:
        with Patcher() as undo:
            undo.on_close(setattr, self, "_open", self._open)
            undo.on_close(setattr, self, "is_replaying", self.is_replaying)
            self._open, self.is_replaying = [], True
            if region.made:
                replay = undo.enter(_Replay(self, region))
                undo.enter(register_module_forward_hook(replay.after_module))
            yield


def _region_of(function: Any) -> tuple[Any, AbstractContextManager[Any]]:
    """Other threads' checkpoints pass through the same patch."""
    current: CheckpointEdits | None = getattr(_thread_state, "current", None)
    return (function, nullcontext()) if current is None else current.region(function)


class _Replay(TorchFunctionMode):
    def __init__(self, checkpoints: CheckpointEdits, region: _Region) -> None:
        super().__init__()
        self._checkpoints, self._region = checkpoints, region
        self._counts: Counter[Hashable] = Counter()
        self._thread = threading.get_ident()
        self._is_editing = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, function = kwargs or {}, classify(func)
        if function.role is not Role.OP or self._is_editing:
            return func(*args, **kwargs)
        made = self._next(function.name)
        written = written_tensors(function, args, kwargs) if made else []
        with saving_copies() if written else nullcontext():
            result = func(*args, **kwargs)
        if not made:
            return result
        results = written + new_results(result, tensors_in((*args, *kwargs.values())))
        return self._edit(made, result, results, len(written))

    def after_module(self, module: torch.nn.Module, _: Any, result: Any) -> Any:
        if threading.get_ident() != self._thread or self._is_editing:
            return None
        made = self._next(id(module))
        return self._edit(made, result, tensors_returned(result), 0) if made else None

    def _next(self, event: Hashable) -> list[Made]:
        made = self._region.made.get((event, self._counts[event]), [])
        self._counts[event] += 1
        self._checkpoints.note(event, made)
        return made

    def _edit(
        self, made: list[Made], result: Any, results: list[torch.Tensor], written: int
    ) -> Any:
        self._is_editing = True
        try:
            for position, planned in made:
                old, in_place = results[position], position < written
                change = partial(apply, self._checkpoints.edits, planned, in_place=in_place)
                results[position] = edit(old, change, inplace=in_place)
                result = with_tensor(result, old, results[position])
        finally:
            self._is_editing = False
        return result
