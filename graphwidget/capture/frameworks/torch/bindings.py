"""Which value of the graph each of the user's tensors holds right now."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import get_gradient_edge

from graphwidget.capture.core.identity import ById
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.session import Session
from graphwidget.capture.core.write_log import Extent
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.autograd.gradients import Gradients, covers_base
from graphwidget.capture.frameworks.torch.modules import ModuleTracker
from graphwidget.capture.frameworks.torch.regions import Region
from graphwidget.capture.frameworks.torch.storage import Keeper, Memory
from graphwidget.capture.frameworks.torch.variable_names import variable_name
from graphwidget.model import Kind, Node, Value
from graphwidget.tensors.torch.arrays import local_part
from graphwidget.tensors.torch.compat import unobserved, version_of
from graphwidget.tensors.torch.tensors import read_copy, same_bits, whole_array


class Binding:
    __slots__ = ("followed", "memory", "reference", "value", "version", "writes_seen")

    def __init__(self, tensor: torch.Tensor, value: Value, memory: Memory | None) -> None:
        self.reference: Callable[[], Any] = weakref.ref(tensor)
        self.value = value
        self.memory = memory
        self.version = version_of(tensor)
        self.writes_seen = 0 if memory is None else memory.writes.count
        self.followed = False


class Bindings:
    """Every method expects `unobserved` to hold."""

    def __init__(
        self, session: Session, keeper: Keeper, gradients: Gradients, modules: ModuleTracker
    ) -> None:
        # Whether a tensor that first appears outside every module is an input.
        self.finds_inputs = True
        self.on_leaf: Callable[[Node, Any, bool], None] = lambda *_: None
        """Is told a new leaf, its tensor, and whether that has a history."""
        self._session = session
        self._keeper = keeper
        self._gradients = gradients
        self._modules = modules
        self._first_autograd_node = compat.next_node_number()
        self._table: ById[Binding] = ById()
        # By the address of the contents, which `swap_tensors` hands to another tensor.
        self._swapped: dict[int, Binding] = {}
        # The weights that are loaded anew for each call, by name.
        self._transient: dict[str, Value] = {}
        self._transient_ids: list[int] = []

    def find(self, tensor: torch.Tensor) -> Binding | None:
        binding = self._table.get(id(tensor))
        if binding is not None and binding.reference() is tensor:
            return binding
        return self._find_swapped(tensor) if self._swapped else None

    def is_activation(self, tensor: torch.Tensor) -> bool:
        binding = self.find(tensor)
        return binding is not None and binding.value.producer.kind in ("op", "input")

    def bind(self, tensor: torch.Tensor, value: Value, memory: Memory | None) -> Binding:
        binding = self._table.add(tensor, Binding(tensor, value, memory))
        if memory is not None:
            memory.values.append(value)
        return binding

    def note_update(self, tensor: torch.Tensor) -> None:
        """For a write that makes no node: the next use of any view of it is a new node."""
        self._table.pop(id(tensor), None)
        if (memory := self._keeper.memory_of(tensor)) is not None:
            memory.last_update = memory.writes.add()
        if self._transient:  # What was updated is the shard or the offloaded original.
            self._transient.clear()
            while self._transient_ids:
                self._table.pop(self._transient_ids.pop(), None)

    def note_side_effect(self, tensor: torch.Tensor, result: Value) -> None:
        """For a tensor that an op updates besides its `result`, such as running statistics."""
        memory = self._keeper.memory_of(tensor)
        if memory is None or memory.weight:
            self.note_update(tensor)
        else:
            memory.writes.add(result, _extent(tensor))

    def note_swap(self, *tensors: Any) -> None:
        for tensor in tensors:
            self._gradients.leaves.pop(id(tensor), None)
            if (binding := self.find(tensor)) is not None:
                del self._table[id(tensor)]
                binding.reference = _dead_reference
                binding.followed = binding.followed and not tensor.is_leaf
                self._swapped[compat.contents_id(tensor)] = binding

    def clear(self) -> None:
        self._table.clear()
        self._swapped.clear()

    def value_of(self, tensor: torch.Tensor, input_name: str | None = None) -> Value:
        """Adds a node if the tensor is new, or was changed by something other than its own op."""
        binding = self.find(tensor)
        if binding is None:
            return self._adopt(tensor, input_name).value
        memory = binding.memory
        if memory is not None and memory.writes.count != binding.writes_seen:
            if memory.last_update > binding.writes_seen:
                if binding.value.producer.kind != "op":
                    return self._adopt(tensor, input_name).value
                return self._derive(tensor, "external_write", [binding.value], overwrites=0).value
            binding = self._catch_up(tensor, binding, memory)
        if not binding.followed and tensor.requires_grad:
            binding = self._follow_late(tensor, binding)
        if _was_written_unseen(tensor, binding):
            if self._keeper.memory_of(tensor) is not memory:  # As by `set_`, which passes no hook.
                return self._adopt(tensor, input_name).value
            binding = self._derive(tensor, "external_write", [binding.value], overwrites=0)
            self._session.missing_edges.note_write(binding.value.producer.source)
        return binding.value

    def known_values(self, tensors: Sequence[torch.Tensor]) -> list[Value]:
        return list(map(self.value_of, filter(self.find, tensors)))

    def note_write(self, tensor: torch.Tensor, *, elements: bool) -> None:
        """Let the other views of this memory know of an in-place op that was just bound."""
        binding = self._table[id(tensor)]
        if (memory := binding.memory) is not None:
            value = binding.value if elements else None
            binding.writes_seen = memory.writes.add(value, _extent(tensor))

    def _find_swapped(self, tensor: torch.Tensor) -> Binding | None:
        with unobserved():
            binding = self._swapped.pop(compat.contents_id(tensor), None)
            # Once freed, the address may have gone to another tensor.
            if binding is None or self._keeper.memory_of(tensor) is not binding.memory:
                return None
        binding.reference = weakref.ref(tensor)
        self._table[id(tensor)] = binding
        return binding

    def _catch_up(self, tensor: torch.Tensor, binding: Binding, memory: Memory) -> Binding:
        """Take in the writes that went through other views of the same memory."""
        if writes := memory.writes.since(binding.writes_seen, _extent(tensor)):
            return self._derive(tensor, "view_update", [binding.value, *writes], overwrites=0)
        binding.writes_seen, binding.version = memory.writes.count, version_of(tensor)
        if binding.followed and _history(tensor) is not None:
            self._gradients.follow_again(tensor, binding.value)
        return binding

    def _follow_late(self, tensor: torch.Tensor, binding: Binding) -> Binding:
        """The result of an `autograd.Function` gets its history after its op has run."""
        node = _history(tensor)
        if isinstance(node, BackwardCFunction) and not self._gradients.is_tagged(tensor):
            value = binding.value
            opaque = _was_written_unseen(tensor, binding) or not value.producer.inputs
            if opaque or value.producer.kind != "op":
                return self._derive(tensor, _function_name(node), self._sources_of(node))
        elif node is not None and not torch.is_grad_enabled():
            return binding
        if node is not None or (base := compat.base_of(tensor)) is None or not base.requires_grad:
            self._gradients.follow(tensor, binding.value)
            binding.followed = True
        return binding

    def _adopt(self, tensor: torch.Tensor, input_name: str | None) -> Binding:
        memory = self._keeper.memory_of(tensor)
        node = _history(tensor)
        is_weight = isinstance(tensor, torch.nn.Parameter)
        is_custom = isinstance(node, BackwardCFunction)
        is_named = input_name is not None or self._modules.owns(tensor)
        if memory and not (is_weight or is_custom) and (origin := self._aliased(tensor, is_named)):
            return self._derive(tensor, "alias", [origin])
        if node is not None and compat.node_number(node) >= self._first_autograd_node:
            if memory is not None and not memory.values:
                memory.foreign, memory.exposed = False, True
            return self._derive(tensor, _function_name(node), self._sources_of(node))

        if is_weight and input_name is None and not self._modules.owns(tensor):
            self._modules.find_owner(tensor)
        owned_name = self._modules.qualified_name(tensor)
        kind: Kind = "constant"
        if is_weight and (owned_name or input_name is None):
            kind = "parameter"
        elif input_name is not None or (
            owned_name is None and self.finds_inputs and self._modules.current.module is None
        ):
            kind = "input"
        elif tensor.requires_grad and node is None:
            kind = "parameter"
        name = input_name if kind == "input" and input_name else owned_name
        is_transient = bool(owned_name) and kind != "input" and self._modules.is_transient(tensor)
        # A parameter that accelerate made for this call alone would stay on the device if followed.
        is_disposable = is_transient and not self._modules.is_moving_own_weights()
        is_followed = tensor.requires_grad and (torch.is_grad_enabled() or not is_disposable)
        if memory is not None and kind == "parameter":
            memory.weight, memory.transient = True, is_transient
        if is_disposable and not is_followed and name in self._transient:
            return self._bind_transient(tensor, self._transient[name], memory)
        kept = self._keeper.keep(tensor, memory)
        is_cheap = kind != "parameter" and tensor.is_cpu and memory is not None
        read = partial(read_copy, local_part(tensor), ()) if is_cheap else None
        leaf = self._session.add_held_leaf(kind, name or variable_name(tensor), kept, read).producer
        self.on_leaf(leaf, tensor, node is not None)
        if kind == "parameter":
            self._gradients.saved.note_weight(leaf, tensor, owned_name)
        if kind != "input":
            self._modules.current.members.append(leaf)
            if owned_name is not None:
                self._modules.owned_nodes.append((leaf, owned_name.rpartition(".")[0]))
        if is_transient and kind == "parameter" and name:
            self._transient[name] = leaf.output
            binding = self._bind_transient(tensor, leaf.output, memory)
        else:
            binding = self.bind(tensor, leaf.output, memory)
        if is_followed:
            self._gradients.follow(tensor, leaf.output)
            binding.followed = True
            if node is not None:
                self._gradients.entrances[leaf.output] = get_gradient_edge(tensor)
        return binding

    def _bind_transient(self, weight: torch.Tensor, value: Value, memory: Memory | None) -> Binding:
        binding = self.bind(weight, value, memory)
        binding.followed = weight.requires_grad
        self._transient_ids.append(id(weight))
        return binding

    def _aliased(self, tensor: torch.Tensor, is_named: bool) -> Value | None:
        """`as_subclass`, `copy`, DLPack and a few constructors make a tensor past every hook."""
        local, memory = local_part(tensor), self._keeper.memory_of(tensor)
        if memory is None or (memory.foreign and is_named):
            return None
        if memory.values and not memory.foreign:
            return _in_same_place(local, memory.values) or memory.values[0]
        if memory.values:  # Memory from before the recording may hold several unrelated tensors.
            return _in_same_place(local, memory.values)
        if local.untyped_storage().resizable() or not (owner := self._keeper.memory_around(local)):
            return None
        origin = _in_same_place(local, owner.values) or (None if owner.foreign else owner.values[0])
        if origin is not None:
            self._keeper.secure(owner)
            owner.exposed = memory.exposed = True
        return origin

    def _derive(
        self, tensor: torch.Tensor, op: str, inputs: Sequence[Value], overwrites: int | None = None
    ) -> Binding:
        memory = self._keeper.memory_of(tensor, False)
        call = OpCall(op, inputs, source=self._session.sources.here())
        node = self._session.add_op(call, [self._keeper.keep(tensor, memory)])
        node.overwrites = overwrites
        binding = self.bind(tensor, node.output, memory)
        if tensor.requires_grad and (tensor.is_leaf or _history(tensor) is not None):
            base = compat.base_of(tensor)
            hidden = base is not None and overwrites is not None and self.find(base) is None
            self._gradients.follow(tensor, node.output, through_base=hidden and covers_base(tensor))
            binding.followed = True
        return binding

    def _sources_of(self, node: Any) -> list[Value]:
        sources = list(self._gradients.sources_of(node))
        values = (s if isinstance(s, Value) else self.value_of(s) for s in sources)
        return list(dict.fromkeys(values))


def _in_same_place(alias: Any, values: list[Value]) -> Value | None:
    """The latest of the values in one storage that has the address and shape of `alias`."""
    place = (alias.data_ptr(), tuple(alias.shape))
    alike = (v for v in reversed(values) if (v.tensor.description.address, v.shape) == place)
    return next(alike, None)


def _extent(tensor: torch.Tensor) -> Extent:
    return Region.of(local_part(tensor)).extent()


def _dead_reference() -> None:
    return None


def _history(tensor: torch.Tensor) -> Any:
    try:
        return tensor.grad_fn
    except RuntimeError:  # A view that was made under no_grad, of a base that was written since.
        return None


def _was_written_unseen(tensor: torch.Tensor, binding: Binding) -> bool:
    memory = binding.memory
    if memory is not None and memory.witness:
        memory.notice_writes()
    if version_of(tensor) != binding.version:
        return True
    if memory is None or not memory.exposed:
        return False
    if (kept := whole_array(binding.value.tensor)) is None:
        return binding.value in memory.overwritten
    return not same_bits(kept, local_part(tensor).detach())


def _function_name(node: Any) -> str:
    return str(node.name()).rpartition("::")[2].rstrip("0123456789").removesuffix("Backward")
