"""Which value of the graph each of the user's tensors holds right now."""

import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import get_gradient_edge

from graphwidget.capture.pytorch.gradients import Gradients, covers_base
from graphwidget.capture.pytorch.keeping import Keeper, Memory
from graphwidget.capture.pytorch.modules import ModuleTracker
from graphwidget.capture.pytorch.regions import Region
from graphwidget.capture.pytorch.variables import variable_name
from graphwidget.capture.pytorch.write_log import WriteLog
from graphwidget.capture.sources import SourceFinder
from graphwidget.model import Graph, Kind, Node, Value
from graphwidget.tensors import Tensor
from graphwidget.tensors.torch_arrays import local_part
from graphwidget.tensors.torch_tensors import same_bits, version_of, whole_array


class Binding:
    __slots__ = ("followed", "memory", "reference", "value", "version", "writes_seen")

    def __init__(self, tensor: Any, value: Value, memory: Memory | None) -> None:
        self.reference = weakref.ref(tensor)
        self.value = value
        self.memory = memory
        self.version = version_of(tensor)
        self.writes_seen = 0 if memory is None else memory.write_count
        self.followed = False


class Bindings:
    """Every method expects `unobserved` to hold."""

    def __init__(
        self, graph: Graph, keeper: Keeper, gradients: Gradients, modules: ModuleTracker
    ) -> None:
        # Whether a tensor that first appears outside every module is an input.
        self.finds_inputs = True
        self._graph = graph
        self._keeper = keeper
        self._gradients = gradients
        self._modules = modules
        self._sources = SourceFinder("torch", "copy")
        self._first_autograd_node = torch._C._autograd._get_sequence_nr()
        self._table: dict[int, Binding] = {}

    def find(self, tensor: Any) -> Binding | None:
        binding = self._table.get(id(tensor))
        return binding if binding is not None and binding.reference() is tensor else None

    def bind(self, tensor: Any, value: Value, memory: Memory | None) -> Binding:
        binding = self._table[id(tensor)] = Binding(tensor, value, memory)
        if memory is not None:
            memory.values.append(value)
        return binding

    def note_update(self, tensor: Any) -> None:
        """For a write that makes no node: the next use of any view of it is a new node."""
        self._table.pop(id(tensor), None)
        if (memory := self._keeper.memory_of(tensor)) is not None:
            memory.last_update = memory.write_count = memory.write_count + 1

    def clear(self) -> None:
        self._table.clear()

    def add_op(
        self,
        op: str,
        inputs: Sequence[Value],
        tensors: Sequence[Tensor] = (),
        attrs: dict[str, Any] | None = None,
    ) -> Node:
        node = self._graph._add_node("op", op, inputs, tensors, attrs=attrs)
        node.source = self._sources.here()
        self._modules.current.members.append(node)
        return node

    def value_of(self, tensor: Any, input_name: str | None = None) -> Value:
        """Adds a node if the tensor is new, or was changed by something other than its own op."""
        binding = self.find(tensor)
        if binding is None:
            return self._adopt(tensor, input_name).value
        memory = binding.memory
        if memory is not None and memory.write_count != binding.writes_seen:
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
        return binding.value

    def known_values(self, tensors: Sequence[Any]) -> list[Value]:
        return [self.value_of(tensor) for tensor in tensors if self.find(tensor) is not None]

    def note_write(self, tensor: Any, *, elements: bool) -> None:
        """Let the other views of this memory know of an in-place op that was just bound."""
        binding = self._table[id(tensor)]
        if (memory := binding.memory) is not None:
            binding.writes_seen = memory.write_count = memory.write_count + 1
            if elements:
                memory.writes = memory.writes or WriteLog()
                memory.writes.add(Region.of(local_part(tensor)), memory.write_count, binding.value)

    def _catch_up(self, tensor: Any, binding: Binding, memory: Memory) -> Binding:
        """Take in the writes that went through other views of the same memory."""
        region = Region.of(local_part(tensor))
        if memory.writes and (writes := memory.writes.touching(region, after=binding.writes_seen)):
            return self._derive(tensor, "view_update", [binding.value, *writes], overwrites=0)
        binding.writes_seen, binding.version = memory.write_count, version_of(tensor)
        if binding.followed and _history(tensor) is not None:
            self._gradients.follow_again(tensor, binding.value)
        return binding

    def _follow_late(self, tensor: Any, binding: Binding) -> Binding:
        """The result of an `autograd.Function` gets its history after its op has run."""
        node = _history(tensor)
        if isinstance(node, BackwardCFunction) and not self._gradients.is_tagged(tensor):
            value = binding.value
            opaque = _was_written_unseen(tensor, binding) or not value.producer._inputs
            if opaque or value.producer.kind != "op":
                return self._derive(tensor, _function_name(node), self._sources_of(node))
        elif node is not None and not torch.is_grad_enabled():
            return binding
        if node is not None or tensor._base is None or not tensor._base.requires_grad:
            self._gradients.follow(tensor, binding.value)
            binding.followed = True
        return binding

    def _adopt(self, tensor: Any, input_name: str | None) -> Binding:
        memory = self._keeper.memory_of(tensor)
        node = _history(tensor)
        is_weight = isinstance(tensor, torch.nn.Parameter)
        is_custom = isinstance(node, BackwardCFunction)
        # `as_subclass` and a few constructors make a tensor without passing any hook.
        if memory is not None and memory.values and not (memory.foreign or is_weight or is_custom):
            return self._derive(tensor, "alias", [_origin(tensor, memory.values)])
        if node is not None and node._sequence_nr() >= self._first_autograd_node:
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
        if memory is not None and kind == "parameter":
            memory.weight = True
        kept = self._keeper.keep(tensor, memory)
        leaf = self._graph._add_node(kind, kind, (), [kept], name=name or variable_name(tensor))
        if kind != "input":
            self._modules.current.members.append(leaf)
            if owned_name is not None:
                self._modules.owned_nodes.append((leaf, owned_name.rpartition(".")[0]))
        binding = self.bind(tensor, leaf.output, memory)
        if tensor.requires_grad:
            self._gradients.follow(tensor, leaf.output)
            binding.followed = True
            if node is not None:
                self._gradients.entrances[leaf.output] = get_gradient_edge(tensor)
        return binding

    def _derive(
        self, tensor: Any, op: str, inputs: Sequence[Value], overwrites: int | None = None
    ) -> Binding:
        memory = self._keeper.memory_of(tensor, False)
        node = self.add_op(op, inputs, [self._keeper.keep(tensor, memory)])
        node.overwrites = overwrites
        binding = self.bind(tensor, node.output, memory)
        if tensor.requires_grad and (tensor.is_leaf or _history(tensor) is not None):
            base = tensor._base
            hidden = base is not None and overwrites is not None and self.find(base) is None
            self._gradients.follow(tensor, node.output, through_base=hidden and covers_base(tensor))
            binding.followed = True
        return binding

    def _sources_of(self, node: Any) -> list[Value]:
        sources = list(self._gradients.sources_of(node))
        values = (s if isinstance(s, Value) else self.value_of(s) for s in sources)
        return list(dict.fromkeys(values))


def _origin(alias: Any, values: list[Value]) -> Value:
    """Of the values in one storage, the latest in the same place, or else the first."""
    place = (local_part(alias).data_ptr(), tuple(alias.shape))
    alike = (v for v in reversed(values) if (v._tensor.description.address, v.shape) == place)
    return next(alike, values[0])


def _history(tensor: Any) -> Any:
    try:
        return tensor.grad_fn
    except RuntimeError:  # A view that was made under no_grad, of a base that was written since.
        return None


def _was_written_unseen(tensor: Any, binding: Binding) -> bool:
    if version_of(tensor) != binding.version:
        return True
    if binding.memory is None or not binding.memory.exposed:
        return False
    kept = whole_array(binding.value._tensor)
    return kept is not None and not same_bits(kept, local_part(tensor).detach())


def _function_name(node: Any) -> str:
    return str(node.name()).rpartition("::")[2].rstrip("0123456789").removesuffix("Backward")
