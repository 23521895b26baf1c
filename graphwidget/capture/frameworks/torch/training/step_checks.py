"""The check of every training step for NaN and Inf, recorded or not, and what it reports."""

import weakref
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import torch

from graphwidget.capture.core.budget import Budget
from graphwidget.capture.frameworks.torch.compat import uncompiled
from graphwidget.capture.frameworks.torch.op_table import is_tensor
from graphwidget.capture.frameworks.torch.storage import Keeper
from graphwidget.capture.frameworks.torch.training.finite_checks import FiniteChecks
from graphwidget.capture.frameworks.torch.training.samples import is_finite, is_finite_summary
from graphwidget.capture.frameworks.torch.training.update_blame import Writer, listed
from graphwidget.model import Cause, Graph, Node, add_cause, analyses, new_graph
from graphwidget.tensors import Tensor
from graphwidget.tensors.torch.arrays import describe, has_numbers, local_part
from graphwidget.tensors.torch.compat import unobserved

Kind = Literal["at first", "loss", "gradient", "update"]
_ORDER: tuple[Kind, ...] = ("at first", "loss", "gradient", "update")


class Fault(NamedTuple):
    """A check that failed."""

    step: int
    kind: Kind
    names: list[str]
    """Of the weights concerned."""
    message: str


class StepChecks:
    """Each kind of fault is reported once, until a healthy step shows that the run recovered."""

    def __init__(self, model: Any, every: int, stops: bool) -> None:
        self.log: FiniteChecks[tuple[Kind, Writer | None]] = FiniteChecks()
        self._model = uncompiled(model)
        self._every = every
        self._stops = stops
        self._faults: dict[Kind, Fault] = {}
        self._unrecorded: set[int] = set()
        self._optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        # Weights that were not finite to begin with, as a learned mask may be.
        self._excused: set[int] = set()

    def check_loss(self, step: int, roots: list[torch.Tensor]) -> None:
        with unobserved():
            losses = [root for root in roots if is_tensor(root) and root.numel() == 1]
        self._check("loss", None, step, enumerate(losses))

    def check_gradients(self, step: int, weights: list[Any], optimizer: Any = None) -> None:
        if optimizer is not None and optimizer not in self._optimizers:
            self._optimizers.add(optimizer)
            self._check("at first", None, step, ((id(w), w) for w in weights))
        skipped = getattr(optimizer, "found_inf", None)
        self._check("gradient", None, step, ((id(w), w.grad) for w in weights), skipped)

    def check_update(self, step: int, weights: list[Any], optimizer: torch.optim.Optimizer) -> None:
        written = ((id(w), w) for w in weights if id(w) not in self._excused)
        self._check("update", Writer.of(optimizer), step, written)

    def read(self, *, wait: bool) -> list[Fault]:
        """The new faults, earliest first."""
        found = self.log.read(wait=wait)
        self._excused |= found.pop(("at first", None), {}).keys()
        events = []
        for (kind, writer), steps in found.items():
            if kind == "update":
                steps = {key: step for key, step in steps.items() if key not in self._excused}
            if steps:
                first = min(steps.values())
                keys = {key for key, step in steps.items() if step == first}
                events.append((first, kind, writer, keys))
        faults = []
        for step, kind, writer, keys in sorted(events, key=lambda e: (e[0], _ORDER.index(e[1]))):
            if kind not in self._faults and "update" not in self._faults:
                is_consequence = "gradient" in self._faults
                self._faults[kind] = self._fault(step, kind, writer, keys)
                faults += [] if is_consequence else [self._faults[kind]]
        return faults

    def explain(self, graph: Graph, faults: list[Fault]) -> None:
        """Give a recorded step the causes that lie outside of it."""
        ruined = self._ruined_nodes(graph)
        earlier = [fault for fault in self._faults.values() if fault not in faults]
        if ruined and earlier:
            self._explain_weights(graph, ruined)
        elif faults and faults[0].kind == "update":
            add_cause(graph, Cause(_node_for(graph, faults[0]), "update", faults[0].message))
        elif faults and not analyses(graph).find_nonfinite():
            message = (
                f"{faults[0].message} The recorded pass had none, so look at what else the step "
                "ran: another pass, or code between backward and the update."
            )
            add_cause(graph, Cause(_node_for(graph, faults[0]), "forward", message))
        elif earlier and not faults and not analyses(graph).find_nonfinite():
            self._faults.clear()

    def unrecorded_step(self, fault: Fault, max_bytes: int | None) -> Graph:
        """A graph of just the weights. `max_bytes` is None if their numbers have moved on."""
        self._unrecorded.add(fault.step)
        graph = _weights_graph(self._model, max_bytes)
        message = fault.message
        if fault.kind == "update":
            message += (
                f" Step {fault.step} was not recorded (every={self._every}), so other code that "
                "writes to the weights is not ruled out."
            )
        else:
            if ruined := [node.name for node in self._ruined_nodes(graph)]:
                message += (
                    f" There was NaN or Inf in {listed(ruined)} before this step's update: "
                    "look for other code that writes to the weights."
                )
            message += f" {self._advice(fault.step)}"
        phase: Literal["update", "forward"] = "update" if fault.kind == "update" else "forward"
        if fault.kind == "update":
            node = _node_for(graph, fault)
        else:  # Any weight would be an innocent one.
            node = graph.editor.add_node("statement", "unrecorded", name=f"step {fault.step}")
        # It also stands for each bad gradient, which no op of this graph explains.
        bad = [n.output for n in graph if not is_finite_summary(n.output.grad_stats)]
        causes = [Cause(node, phase, message, value=value) for value in bad]
        for cause in causes or [Cause(node, phase, message)]:
            add_cause(graph, cause)
        return graph

    def _check(
        self, kind: Kind, writer: Writer | None, step: int, tensors: Any, unless: Any = None
    ) -> None:
        if kind not in self._faults and "update" not in self._faults:
            with unobserved():
                self.log.add((kind, writer), step, tensors, unless)

    def _fault(self, step: int, kind: Kind, writer: Writer | None, keys: set[int]) -> Fault:
        if kind == "loss":
            return Fault(step, kind, [], f"The loss of step {step} was NaN or Inf.")
        weights = {name: w for name, w in self._model.named_parameters() if id(w) in keys}
        names = list(weights)
        if writer is None:
            message = f"At step {step} there was NaN or Inf in the gradient of {listed(names)}."
        else:
            with unobserved():
                message = writer.blamed_for(names, weights[names[0]], f" at step {step}")
        return Fault(step, kind, names, message)

    def _ruined_nodes(self, graph: Graph) -> list[Node]:
        names = {n for n, w in self._model.named_parameters() if id(w) not in self._excused}
        return [node for node in graph if node.name in names and not is_finite(node.output)]

    def _explain_weights(self, graph: Graph, ruined: Iterable[Node]) -> None:
        origin = self._faults.get("gradient") or [*self._faults.values()][-1]
        story = origin.message
        if origin.kind != "update" and origin.step in self._unrecorded:
            story += f" Step {origin.step} was not recorded. To find the op, watch with every=1."
        for node in ruined:
            message = f"{node.name!r} was not finite when this step began. {story}"
            add_cause(
                graph, Cause(node, "update" if origin.kind == "update" else "forward", message)
            )

    def _advice(self, step: int) -> str:
        again = (
            "To find it, run that batch's forward and backward pass again inside "
            "`with gw.record(model) as graph:` and call graph.find_nonfinite()"
        )
        if step % self._every == 0:  # As in a compiled function.
            return f"Step {step} could not be recorded, so the op is not known. {again}."
        opening = f"Step {step} was not recorded (every={self._every}), so the op is not known."
        if self._stops:
            return f"{opening} {again}, or watch with every=1."
        return (
            f"{opening} To find it, run again with every=1, or with stop_on_nonfinite=True, "
            "which stops before the update."
        )


def _node_for(graph: Graph, fault: Fault) -> Node:
    named = [graph[name] for name in fault.names if name in graph]
    return (named or [n for n in graph if n.kind == "parameter"] or graph.nodes)[0]


def _weights_graph(model: Any, max_bytes: int | None) -> Graph:
    graph = new_graph(type(model).__name__)
    keeper = Keeper(Budget(max_bytes or 0))
    with unobserved():
        for name, weight in model.named_parameters():
            if not has_numbers(local_part(weight)):
                continue
            cluster = None
            for label in name.split(".")[:-1]:
                cluster = graph.editor.child_cluster(cluster, label)
                cluster.class_name = type(model.get_submodule(cluster.path)).__name__
            kept = Tensor(describe(weight)) if max_bytes is None else keeper.keep(weight, None)
            node = graph.editor.add_node(
                "parameter", "parameter", (), [kept], name=name, cluster=cluster
            )
            if max_bytes is not None and weight.grad is not None:
                node.output.grad_tensor = keeper.keep(weight.grad, None)
        keeper.finish()
    return graph
