"""The names of modules, weights and buffers, and the calls that are under way."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from graphwidget.capture.core.containers import join_path
from graphwidget.capture.core.scopes import ScopeCall, ScopeTree
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.compat import uncompiled
from graphwidget.capture.frameworks.torch.sharding import (
    is_dispatched,
    is_sharded,
    moves_own_weights,
)
from graphwidget.capture.frameworks.torch.variable_names import owner_of, variable_name
from graphwidget.model import Node, Value


class ModuleTracker:
    def __init__(
        self, scopes: ScopeTree, model: Any, on_new_module: Callable[[Any], None] | None
    ) -> None:
        self.scopes = scopes
        self.class_names = scopes.class_names
        self.owned_nodes: list[tuple[Node, str]] = []
        # Of the modules with children that were called without being part of a given model.
        self.root_names: list[str] = []
        self.model = None if model is None else uncompiled(model)
        # Whether FSDP or accelerate manages any of the modules.
        self.moves_weights = False
        self._on_new_module = on_new_module
        self._names: dict[int, list[str]] = {}
        # The labels of weightless modules that a model calls without owning them.
        self._borrowed: dict[int, str] = {}
        self._modules: list[Any] = []
        self._owned: dict[int, tuple[Any, str]] = {}
        if model is not None:
            self._register(model, "")

    @property
    def current(self) -> ScopeCall:
        return self.scopes.current

    @property
    def is_outside(self) -> bool:
        return self.scopes.current is self.scopes.outside

    def enter(self, module: torch.nn.Module, arguments: list[Value]) -> None:
        if id(module) in self._borrowed:
            self._rename(module, join_path(self.current.name, self._borrowed[id(module)]))
        if id(module) not in self._names:
            self.find_owner(module)
        if id(module) not in self._names:
            self._register_stranger(module)
        names = self._names[id(module)]
        name = names[0]
        if len(names) > 1:  # Shared between several parents.
            name = next((n for n in names if n.startswith(f"{self.current.name}.")), name)
        call = self.scopes.enter(name, type(module).__name__)
        call.module, call.arguments = module, arguments

    def find_owner(self, part: Any) -> None:
        """Learn the names of a model that is used without being called, as in `model.encode`."""
        owner = owner_of(part) if self.is_outside else None
        if owner is not None and id(owner) not in self._names:
            self._register_stranger(owner)

    def owns(self, tensor: torch.Tensor) -> bool:
        return id(tensor) in self._owned

    def owned_tensors(self) -> Iterable[tuple[Any, str]]:
        """The weights and buffers of all known modules, with their names."""
        return self._owned.values()

    def is_transient(self, weight: torch.Tensor) -> bool:
        """Whether a weight is in its place only for the call that is under way."""
        return self.moves_weights and (self.is_moving_own_weights() or not self.owns(weight))

    def is_moving_own_weights(self) -> bool:
        """Whether FSDP or accelerate will free the very weights that the running module holds."""
        call = self.current
        while call.parent is not None and not moves_own_weights(call.module):
            call = call.parent
        return call.parent is not None

    def qualified_name(self, tensor: torch.Tensor) -> str | None:
        """For a parameter, a buffer, or another attribute of the running module."""
        if (owned := self._owned.get(id(tensor))) is not None:
            return owned[1]
        if (module := self.current.module) is not None:
            for table in (compat.own_parameters(module), compat.own_buffers(module), vars(module)):
                for key, value in table.items():
                    if value is tensor:
                        return join_path(self.current.name, key)
        return None

    def _register_stranger(self, module: torch.nn.Module) -> None:
        if self.model is not None and any(child is self.model for child in module.modules()):
            self._register(module, "")  # A wrapper, such as DistributedDataParallel.
            return
        label = variable_name(module) or type(module).__name__
        name = join_path(self.current.name, label)
        if not self.is_outside and not [*module.parameters(), *module.buffers()]:
            self._borrowed[id(module)] = label
        base, number = name, 0
        while name in self.class_names and (
            compat.own_modules(module) or compat.own_parameters(module)
        ):
            number += 1
            name = f"{base}_{number}"
        if self.is_outside and compat.own_modules(module):
            self.root_names.append(name)
            self.scopes.only_model = (
                name if self.model is None and not self.root_names[1:] else None
            )
        self._register(module, name)

    def _rename(self, root: Any, root_name: str) -> None:
        """A name from another caller would put the call in the wrong layer."""
        earlier = self._names[id(root)][0]
        for module in root.modules():
            names = self._names.get(id(module), [])
            for index, name in enumerate(names):
                if name == earlier or name.startswith(f"{earlier}."):
                    names[index] = root_name + name[len(earlier) :]
                    self.class_names.setdefault(names[index], type(module).__name__)

    def _register(self, root: Any, root_name: str) -> None:
        names, known = self._names, set(self._names)
        pending: list[tuple[Any, str, tuple[int, ...]]] = [(root, root_name, ())]
        while pending:
            module, name, around = pending.pop()
            module = uncompiled(module)
            key = id(module)
            if module is None or key in known or key in around:
                continue
            prefix = f"{name}." if name else ""
            self.class_names.setdefault(name, type(module).__name__)
            if key in names:
                names[key].append(name)
            else:
                names[key] = [name]
                self._adopt(module, prefix)
            if compat.own_modules(module):
                around = (*around, key)
                children = [
                    (c, prefix + label, around) for label, c in compat.own_modules(module).items()
                ]
                pending += reversed(children)

    def _adopt(self, module: torch.nn.Module, prefix: str) -> None:
        self._modules.append(module)  # So that its id is not reused.
        self.moves_weights = self.moves_weights or is_dispatched(module) or is_sharded(module)
        if self._on_new_module is not None:
            self._on_new_module(module)
        for label, tensor in (
            *compat.own_parameters(module).items(),
            *compat.own_buffers(module).items(),
        ):
            if id(tensor) not in self._owned:
                self._owned[id(tensor)] = (tensor, prefix + label)
