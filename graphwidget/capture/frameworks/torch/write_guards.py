"""Saves what a call is about to change: the graph's values and, under `trace`, the user's."""

from typing import Any

import torch

from graphwidget.capture.frameworks.torch.bindings import Bindings
from graphwidget.capture.frameworks.torch.modules import ModuleTracker
from graphwidget.capture.frameworks.torch.op_table import AS_ARRAY, Function, Role
from graphwidget.capture.frameworks.torch.rollback import Restorer
from graphwidget.capture.frameworks.torch.storage import Keeper


class Guards:
    """Every method expects `unobserved` to hold."""

    def __init__(
        self, keeper: Keeper, bindings: Bindings, modules: ModuleTracker, restorer: Restorer | None
    ) -> None:
        self._keeper = keeper
        self._bindings = bindings
        self._modules = modules
        self._restorer = restorer

    def before_write(self, tensor: torch.Tensor, *, elements: bool = True) -> None:
        memory = self._keeper.memory_of(tensor)
        if memory is not None:
            self._keeper.secure(memory)
        if self._restorer is None:
            return
        made_here = self._is_made_here(tensor)
        if not elements and not made_here:
            self._restorer.save_layout(tensor)
        elif elements and (not made_here if memory is None else memory.foreign):
            self._restorer.save_elements(tensor)

    def before_swap(self, a: Any, b: Any) -> None:
        if self._restorer is not None and not all(map(self._is_made_here, (a, b))):
            self._restorer.save_swap(a, b)

    def _is_made_here(self, tensor: torch.Tensor) -> bool:
        binding = self._bindings.find(tensor)
        return binding is not None and binding.value.producer.kind == "op"

    def before_setting(self, tensor: torch.Tensor, role: Role) -> None:
        if self._restorer is None:
            return
        if role is Role.SET_GRAD:
            self._restorer.save_grad(tensor)
        elif self._modules.owns(tensor) or (
            (binding := self._bindings.find(tensor)) and binding.value.producer.kind != "op"
        ):
            self._restorer.save_requires_grad(tensor)

    def before_escape(self, tensor: torch.Tensor, function: Function) -> None:
        memory = self._keeper.memory_of(tensor)
        if memory is None:
            return
        is_weight = memory.weight or isinstance(tensor, torch.nn.Parameter)
        if not is_weight:
            self._keeper.expose(tensor, foreign=True)
        # Weights are asked for their address too often to copy them each time.
        if self._restorer and memory.foreign and (not is_weight or function.name in AS_ARRAY):
            self._restorer.save_elements(tensor, surely_written=False)
