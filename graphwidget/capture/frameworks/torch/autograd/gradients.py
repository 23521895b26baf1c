"""The gradient of every value, taken from autograd's own backward pass.

The forward pass only tags autograd nodes with the values they stand for. Hooks exist just while a
backward pass runs, and nothing here keeps an autograd graph alive.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import GradientEdge

from graphwidget.capture.core.session import Session
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.autograd.nonfinite import NonfiniteProbes
from graphwidget.capture.frameworks.torch.autograd.saved import SavedTensors
from graphwidget.capture.frameworks.torch.autograd.timing import time_node
from graphwidget.capture.frameworks.torch.regions import Region, cut
from graphwidget.capture.frameworks.torch.storage import Keeper
from graphwidget.model import Node, Value
from graphwidget.tensors.torch.arrays import materialized, storage_of
from graphwidget.tensors.torch.compat import unobserved
from graphwidget.tensors.torch.tensors import whole_array

UNSUMMED_NOTE = (
    "Some gradients are missing: several backward passes added to them, and the earlier part "
    "was beyond max_bytes."
)


@dataclass(slots=True)
class Tap:
    """Says which value a gradient that arrives at an autograd node belongs to."""

    value: Value
    position: int
    region: Region | None = None
    """Set for views."""
    base: Region | None = None
    """Set if the node is that of the view's base, whose gradient must be cut."""


class Overwrite(NamedTuple):
    """An in-place op on a view. Autograd then bypasses the nodes of the views that led to it."""

    base: Region
    written: Region
    bypassed: list[Tap]


@dataclass(slots=True)
class Leaf:
    tensor: Any
    values: list[Value]
    had_grad: bool


class Gradients:
    """Every method but the hooks expects `unobserved` to hold."""

    def __init__(self, session: Session, keeper: Keeper, guarded: Callable[[Any], Any]) -> None:
        """`guarded` wraps each hook, so that its failure does not end the backward pass."""
        self._guarded = guarded
        self.leaves: dict[int, Leaf] = {}
        # Tensors with a history from before the recording.
        self.entrances: dict[Value, GradientEdge] = {}
        self.reached: Value | None = None
        """The value whose autograd node ran last."""
        # For each edit of a weight: the weight's value, and the way from one gradient to the other.
        self.edited_leaves: dict[Value, tuple[Value, Callable[[Any], Any]]] = {}
        self._session, self._graph = session, session.graph
        self._keeper = keeper
        self.probes = NonfiniteProbes()
        self.saved = SavedTensors(session.graph)
        # The tag is a position in these tables, so that no user's tensor keeps the graph alive.
        self._tag = object()
        self._taps: list[list[Tap]] = []
        self._overwrites: dict[int, Overwrite] = {}
        self._through_base: set[Value] = set()
        self._handles: list[Any] = []
        self._awaited: defaultdict[Value, int] = defaultdict(int)
        self._partial: dict[Value, Any] = {}
        self._unsummed: set[Value] = set()

    def taps_of(self, node: Any) -> list[Tap]:
        index = None if node is None else node.metadata.get(self._tag)
        return [] if index is None else self._taps[index]

    def follow(self, tensor: torch.Tensor, value: Value, *, through_base: bool = False) -> None:
        """Give `value` the gradient that `tensor`, as it is now, will receive."""
        base = compat.base_of(tensor)
        # Asking a written view for its node makes one, which would reorder the backward pass.
        if through_base and base is not None and base.grad_fn and storage_of(tensor) is not None:
            tap = Tap(value, base.output_nr, Region.of(tensor), Region.of(base))
            self._add_tap(base.grad_fn, tap)
            self._through_base.add(value)
        elif (node := tensor.grad_fn) is None:
            if base is None or not base.requires_grad:
                leaf = self.leaves.get(id(tensor))
                # What the leaf held during an earlier backward pass has no part in later ones.
                if leaf is None or leaf.values[-1].grad_tensor is not None:
                    leaf = self.leaves[id(tensor)] = Leaf(tensor, [], tensor.grad is not None)
                leaf.values.append(value)
        elif base is None or storage_of(tensor) is None:
            self._add_tap(node, Tap(value, tensor.output_nr))
        else:
            self._add_tap(node, Tap(value, tensor.output_nr, Region.of(tensor)))

    def follow_result(self, tensor: torch.Tensor, value: Value, *, foreign: bool) -> None:
        """An op such as `linear` may return a view of a tensor that nobody else sees.

        All gradients pass that base, also those of later in-place ops.
        """
        base, node = compat.base_of(tensor), tensor.grad_fn
        if base is None and node is not None:
            self._add_tap(node, Tap(value, tensor.output_nr))
        else:
            hidden = base is not None and not foreign and not self.taps_of(base.grad_fn)
            self.follow(tensor, value, through_base=hidden and covers_base(tensor))

    def follow_again(self, view: Any, value: Value) -> None:
        """Autograd gives a view a new node after any write to its base, wherever that went."""
        if value not in self._through_base and not self.is_tagged(view):
            self.follow(view, value)

    def is_tagged(self, tensor: torch.Tensor) -> bool:
        return any(tap.position == tensor.output_nr for tap in self.taps_of(tensor.grad_fn))

    def views_before_write(self, tensor: torch.Tensor) -> list[Tap]:
        base = compat.base_of(tensor)
        if base is None or not tensor.requires_grad:
            return []
        taps, node, position, end = [], tensor.grad_fn, tensor.output_nr, base.grad_fn
        while node is not None and node is not end and node.next_functions:
            taps += [tap for tap in self.taps_of(node) if tap.position == position]
            node, position = node.next_functions[0]
        return [t for t in taps if t.region and not t.base and not t.region.repeats_elements()]

    def follow_write(self, tensor: torch.Tensor, value: Value, bypassed: list[Tap]) -> None:
        self.follow(tensor, value, through_base=True)
        base = compat.base_of(tensor)
        if base is not None:
            self.saved.note_written_view(value.producer, tensor)
        if bypassed and base is not None and self.taps_of(base.grad_fn):
            node: Any = base.grad_fn
            index = node.metadata[self._tag]
            self._overwrites[index] = Overwrite(Region.of(base), Region.of(tensor), bypassed)

    def sources_of(self, node: Any) -> Iterator[Any]:
        """The nearest values behind an untagged node, and the leaf tensors that it reaches."""
        seen = {node}
        pending = list(reversed(node.next_functions))
        while pending:
            node, position = pending.pop()
            if taps := [tap for tap in self.taps_of(node) if tap.position == position]:
                yield taps[-1].value
            elif node is not None and node not in seen:
                seen.add(node)
                if hasattr(node, "variable"):
                    yield node.variable
                pending.extend(reversed(node.next_functions))

    def leaves_behind_entrances(self) -> Iterator[Any]:
        pending: list[Any] = [edge.node for edge in self.entrances.values()]
        seen = set(pending)
        while pending:
            node = pending.pop()
            if hasattr(node, "variable"):
                yield node.variable
            fresh = {following for following, _ in node.next_functions} - seen - {None}
            seen |= fresh
            pending += fresh

    def listen(self, roots: Iterable[Any], visit: Callable[[Any], None]) -> None:
        """Hook the autograd nodes behind `roots`, until `stop_listening`.

        `visit` first sees each node of an `autograd.Function`.
        """
        for leaf in self.leaves.values():
            self.probes.note_hooks(leaf.tensor, leaf.values)
        seen = {root for root in roots if root is not None}
        pending: list[tuple[Any, Node | None]] = [(root, None) for root in seen]
        while pending:
            node, owner = pending.pop()
            if isinstance(node, BackwardCFunction):
                visit(node)
            if taps := self.taps_of(node):
                owner = taps[0].value.producer
                self._hook(node, taps)
                if taps[0].value in self.entrances:
                    owner = None
            edges = node.next_functions
            if owner is not None and (stopwatch := self._session.stopwatch) is not None:
                self._handles += time_node(stopwatch, node, owner)
            elif owner is not None and self.probes.is_needed(node, owner):
                self._handles += self.probes.attach(node, owner, map(self._values_at, edges))
            for following, _ in edges:
                if following is not None and following not in seen:
                    seen.add(following)
                    pending.append((following, owner))

    def listen_to_leaves(self) -> None:
        for leaf in self.leaves.values():
            if leaf.tensor.requires_grad and leaf.tensor.is_leaf:
                hook = self._guarded(partial(self._on_leaf, leaf))
                self._handles.append(leaf.tensor.register_hook(hook))

    def divert(self, leaf: Leaf) -> None:
        """Take a leaf's gradient as it comes, and leave `autograd.grad` none to hold."""
        thread = threading.get_ident()

        def take(grad: torch.Tensor) -> Any:
            if grad is None or threading.get_ident() != thread:
                return None
            self._note_hook()
            with unobserved():
                for value in leaf.values:
                    self.assign(value, grad)
                is_dense = type(grad) is torch.Tensor and grad.layout is torch.strided
                return grad.new_zeros(()).expand(grad.shape) if is_dense else None

        self._handles.append(leaf.tensor.register_hook(take))

    def stop_listening(self) -> None:
        self._note_hook()
        while self._handles:
            self._handles.pop().remove()
        self._awaited.clear()
        while self._partial:
            self._add(*self._partial.popitem())

    def assign(self, value: Value, grad: torch.Tensor | None) -> None:
        if value.grad_tensor is not None:
            self._keeper.discard(value.grad_tensor)
            value.grad_tensor = None
        if grad is not None:
            kept = self._keeper.keep(grad, self._keeper.memory_of(grad, False))
            self._session.set_gradient(value, kept)
            if value in self.edited_leaves:
                original, pull_back = self.edited_leaves[value]
                self.assign(original, pull_back(grad))

    def take_from_leaves(self) -> None:
        """Show each leaf's `.grad`: accumulated and, under DDP, averaged."""
        for leaf in self.leaves.values():
            if (grad := leaf.tensor.grad) is not None:
                self._keeper.expose(grad, foreign=False)
                for value in leaf.values:
                    self.assign(value, grad)

    def clear(self) -> None:
        for node in self._graph.nodes:
            for value in node.outputs:
                self.assign(value, None)
        self.probes.clear()

    def finish(self) -> None:
        self.stop_listening()
        self.probes.finish(self._graph)
        if self._unsummed:
            self._graph.notes.append(UNSUMMED_NOTE)
        self.leaves.clear()
        self.entrances.clear()
        self.edited_leaves.clear()

    def _add_tap(self, node: Any, tap: Tap) -> None:
        self.saved.note(tap.value.producer, node)
        index = node.metadata.setdefault(self._tag, len(self._taps))
        if index == len(self._taps):
            self._taps.append([tap])
        else:
            self._taps[index].append(tap)

    def _values_at(self, edge: tuple[Any, int]) -> list[Value]:
        node, position = edge
        if (leaf := self.leaves.get(id(getattr(node, "variable", None)))) is not None:
            return leaf.values
        return [tap.value for tap in self.taps_of(node) if tap.position == position]

    def _hook(self, node: Any, taps: list[Tap]) -> None:
        custom = isinstance(node, BackwardCFunction)
        for tap in taps:
            self._awaited[tap.value] += 1
        hook = self._guarded(partial(self._on_arrival, taps, custom))
        self._handles.append(node.register_prehook(hook))
        if overwrite := self._overwrites.get(node.metadata[self._tag]):
            for tap in overwrite.bypassed:
                self._awaited[tap.value] += 1
            hook = self._guarded(partial(self._on_overwrite, overwrite))
            self._handles.append(node.register_hook(hook))

    def _note_hook(self) -> None:
        if self._session.stopwatch is not None:
            self._session.stopwatch.note_hook()

    def _on_arrival(self, taps: list[Tap], custom: bool, grads: tuple[Any, ...]) -> None:
        self._note_hook()
        self.reached = taps[0].value
        with unobserved():
            for tap in taps:
                if (grad := grads[tap.position]) is None:
                    continue
                if custom:  # A hand-written backward may work in place.
                    self._keeper.expose(grad, foreign=False)
                if tap.base and tap.region:
                    grad = cut(materialized(grad).detach(), tap.base, tap.region)
                self._receive(tap.value, grad)

    def _on_overwrite(self, overwrite: Overwrite, sent: tuple[Any, ...], _: Any) -> None:
        if sent[0] is None:
            return
        with unobserved():
            for tap in overwrite.bypassed:
                only = None if tap.region == overwrite.written else overwrite.written
                if tap.region is not None:
                    grad = materialized(sent[0]).detach()
                    self._receive(tap.value, cut(grad, overwrite.base, tap.region, only))

    def _on_leaf(self, leaf: Leaf, grad: torch.Tensor) -> None:
        self._note_hook()
        if grad is None:
            return
        with unobserved():
            # It may become `.grad`, which autograd and DDP go on to write in place.
            self._keeper.expose(grad, foreign=False)
            earlier = leaf.tensor.grad
            for value in leaf.values:
                if earlier is None or value.grad_tensor is None:
                    self.assign(value, grad)
                elif leaf.had_grad or not (grad.is_cpu or whole_array(value.grad_tensor) is None):
                    self._add(value, grad)
                elif grad.is_cpu:
                    self.assign(value, earlier.detach() + grad.detach())
                else:
                    value.grad_tensor = self._keeper.summarize_sum(earlier, grad)

    def _receive(self, value: Value, grad: torch.Tensor) -> None:
        """Waits for all parts of a gradient, since statistics cannot be added up."""
        if value in self._partial:
            grad = self._partial.pop(value) + grad.detach()
        self._awaited[value] -= 1
        if self._awaited[value] > 0:
            self._partial[value] = grad.detach()
        else:
            self._add(value, grad)

    def _add(self, value: Value, grad: torch.Tensor) -> None:
        if value.grad_tensor is None and value not in self._unsummed:
            self.assign(value, grad)
        elif value.grad_tensor and (total := self._keeper.keep_sum(value.grad_tensor, grad)):
            self._session.set_gradient(value, total)
        else:
            self._unsummed.add(value)
            self.assign(value, None)


def covers_base(view: Any) -> bool:
    return (
        storage_of(view) is not None
        and (base := compat.base_of(view)) is not None
        and view.numel() == base.numel()
        and not Region.of(view).repeats_elements()
    )
