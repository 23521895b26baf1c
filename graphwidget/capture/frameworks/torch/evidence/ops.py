"""Evidence about ops and weights: what is frozen, where gradients stop, and in which mode."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

import torch

from graphwidget.capture.core.session import Session
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.modules import ModuleTracker
from graphwidget.capture.frameworks.torch.op_table import tensors_in
from graphwidget.capture.frameworks.torch.storage import Memory
from graphwidget.capture.frameworks.torch.variable_names import variable_name
from graphwidget.model import Node, Value
from graphwidget.model.facts import evidence as facts

_DROPOUTS = "dropout dropout_ dropout1d dropout2d dropout3d alpha_dropout feature_alpha_dropout"
# By op, the argument that is true in training, and the one that says how much is dropped.
_MODE_ARGUMENTS = {
    **dict.fromkeys(_DROPOUTS.split(), ("training", "p")),
    "multi_head_attention_forward": ("training", "dropout_p"),
    "scaled_dot_product_attention": ("dropout_p", "dropout_p"),
    "batch_norm": ("training", "training"),
}
_requires_grad = attrgetter("requires_grad")
_MAKING_LEAVES = frozenset(("tensor", "new_tensor", "asarray", "deepcopy"))


class OpEvidence:
    """An ordinary op of a training step gets no fact. Methods expect `unobserved` to hold."""

    def __init__(self, session: Session, modules: ModuleTracker) -> None:
        self.weights: dict[Node, Any] = {}
        """The trainable weights that ran. One that is read after an update has several nodes."""
        self._session, self._graph = session, session.graph
        self._modules = modules
        self._first_versions: dict[int, Node] = {}
        self._read_earlier: set[int] = set()
        self._cut: facts.Cut | None = None
        self._last_pass = 0

    def note_leaf(self, node: Node, tensor: torch.Tensor, has_history: bool) -> None:
        if node.kind != "parameter":
            if has_history:
                self._name_carried(node.output, tensor)
            return
        module = self._modules.current.module
        if module is not None and not module.training:
            facts.IN_EVAL.set(node, True)
        if not tensor.requires_grad:
            facts.FROZEN.set(node, True)
        elif not self._modules.is_transient(tensor):
            self.weights[node] = tensor
            if (first := self._first_versions.setdefault(id(tensor), node)) is not node:
                facts.FIRST_VERSION.set(node, first)

    def note_op(self, node: Node, operands: list[torch.Tensor], result: Any) -> None:
        if not torch.is_grad_enabled():
            if any(map(_requires_grad, operands)):
                self._note_without_gradients(node)
        else:
            self._cut = None
            is_new = not result.requires_grad or (node.op in _MAKING_LEAVES and result.is_leaf)
            if is_new and any(map(_requires_grad, operands)):
                facts.CUT.set(node, facts.Cut("op", node.id))
        if self._last_pass:
            for tensor, value in zip(operands, node.inputs, strict=True):
                producer = value.producer
                if producer.id < self._last_pass and producer.kind == "op" and tensor.requires_grad:
                    self._name_carried(value, tensor)
        if node.op in _MODE_ARGUMENTS:
            self._note_mode(node)

    def note_pass(self) -> None:
        self._last_pass = self._graph.editor.next_id

    def note_write(self, memory: Memory | None, write: facts.Write) -> None:
        """For an update that makes no node."""
        for value in reversed(memory.values) if memory is not None else ():
            if (node := value.producer).kind != "op":
                if facts.WRITE.of(node) is None:
                    facts.WRITE.set(node, write)
                return

    def note_earlier_reads(self, weights: Iterable[Any]) -> None:
        """For the weights behind tensors that were computed before the recording."""
        self._read_earlier.update(map(id, weights))

    def finish(self, reached: Value | None) -> None:
        """`reached` is the last value that a backward pass came to."""
        graph = self._graph
        facts.KNOWS_MODES.set(graph, True)
        if graph.error and graph.error.node.op in ("backward", "grad") and reached is not None:
            facts.FAILED_IN.set(graph, reached.producer)
        if facts.PASSES.of(graph) and not self._modules.moves_weights:
            unread = (
                name
                for tensor, name in self._modules.owned_tensors()
                if isinstance(tensor, torch.nn.Parameter)
                and tensor.requires_grad
                and id(tensor) not in self._first_versions
                and id(tensor) not in self._read_earlier
                and name not in graph
            )
            facts.UNREAD_WEIGHTS.set(graph, tuple(unread) or None)
        self.weights = {}

    def _note_without_gradients(self, node: Node) -> None:
        reason = _why_no_gradients()
        if self._cut is None or self._cut.reason != reason:
            self._cut = facts.Cut(reason, node.id)
        facts.CUT.set(node, self._cut)

    def _name_carried(self, value: Value, tensor: torch.Tensor) -> None:
        if facts.CARRIED_AS.of(value) is None:
            facts.CARRIED_AS.set(value, self._attribute_name(tensor) or variable_name(tensor) or "")

    def _attribute_name(self, tensor: torch.Tensor) -> str | None:
        """A recurrent state is often a pair, and is read by a child of the module that holds it."""
        for module in self._running_modules():
            for name, held in (*compat.own_buffers(module).items(), *vars(module).items()):
                if name != "_buffers" and any(item is tensor for item in _tensors_of(held)):
                    return f"{type(module).__name__}.{name}"
        return None

    def _note_mode(self, node: Node) -> None:
        (switch, share), attrs = _MODE_ARGUMENTS[node.op], node.raw_attrs
        if not (attrs.get(switch, attrs.get("train")) and attrs.get(share)):
            return
        inner, *outer = [*self._running_modules()] or [None]
        is_dropout = node.op != "batch_norm"
        if inner is not None and not inner.training:
            # A batch norm without running statistics always uses the batch's.
            facts.MODE.set(node, "eval" if is_dropout else None)
        elif is_dropout and outer and _was_missed_by_eval(inner, outer):
            facts.MODE.set(node, "unregistered")
        elif not torch.is_grad_enabled() and not compat.is_in_custom_function():
            facts.MODE.set(node, "no_grad")

    def _running_modules(self) -> Iterator[Any]:
        """From the inside out."""
        call = self._modules.current
        while call.parent is not None:
            if call.module is not None:
                yield call.module
            call = call.parent


def _was_missed_by_eval(inner: Any, outer: list[Any]) -> bool:
    """A dropout layer that the user switched back on, to sample from a model, is a child."""
    caller = next((module for module in outer if not module.training), None)
    return caller is not None and not any(child is inner for child in caller.modules())


def _tensors_of(held: Any) -> list[Any]:
    return tensors_in(held.values() if type(held) is dict else (held,))


def _why_no_gradients() -> facts.CutReason:
    if torch.is_inference_mode_enabled():
        return "inference_mode"
    if not compat.is_in_custom_function():
        return "no_grad"
    checkpoints = compat.reentrant_checkpoints()
    return "checkpoint" if checkpoints and not any(checkpoints[-1].needs_input_grad) else "function"
