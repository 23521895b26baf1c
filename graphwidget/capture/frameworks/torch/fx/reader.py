"""The graph of an fx graph or an exported program, read without running it."""

import operator
import re
from collections.abc import Iterator
from typing import Any

import torch

from graphwidget.capture.core.budget import DEFAULT_MAX_BYTES, Budget
from graphwidget.capture.core.containers import outputs_of
from graphwidget.capture.core.operands import attributes, operands_in
from graphwidget.capture.core.scopes import Scope, ScopeCall, ScopeTree
from graphwidget.capture.frameworks.torch import compat
from graphwidget.capture.frameworks.torch.fx.memories import Memories
from graphwidget.capture.frameworks.torch.fx.nodes import (
    is_node,
    op_name,
    picked_result,
    source_of,
    type_of,
    types_of,
    views_first_operand,
    writes_first_operand,
)
from graphwidget.model import Graph, Kind, Value, facts, new_graph
from graphwidget.tensors import library_of

_CHECKS = ("_assert", "sym_constrain", "_guards_fn")


def read_program(program: Any) -> Graph:
    is_bare = isinstance(program, torch.fx.Graph)
    fx_graph = program if is_bare else program.graph
    module = fx_graph.owning_module
    reader = _Reader("graph" if is_bare else type(program).__name__)
    names: list[str] = []
    if isinstance(program, torch.export.ExportedProgram):
        signature = program.graph_signature
        held = {**program.constants, **program.state_dict}
        for spec in signature.input_specs:
            if spec.target is not None:
                reader.lifted[spec.arg.name] = spec.target, held.get(spec.target)
        names = [*_result_names(program)]
    outputs = reader.read(fx_graph, module, ())
    for position, (name, value) in enumerate(outputs):
        reader.graph.editor.add_output(
            value, names[position] if len(names) == len(outputs) else name
        )
    reader.scopes.build_clusters()
    reader.graph.notes.append("This program has not run. For values, use trace with its inputs.")
    return reader.graph


def _result_names(program: Any) -> Iterator[str]:
    """What an exported program writes back, and then its own results by path."""
    yield from (spec.target for spec in program.graph_signature.output_specs if spec.target)
    tree = program.call_spec.out_spec
    numbered = tree.unflatten(range(tree.num_leaves))
    yield from (name for name, _ in outputs_of(numbered, lambda item: isinstance(item, int)))


class _Reader:
    def __init__(self, name: str) -> None:
        self.graph = new_graph(name)
        self.scopes = ScopeTree(self.graph)
        # The placeholders of an exported program that stand for weights.
        self.lifted: dict[str, tuple[str, Any]] = {}
        self._budget = Budget(DEFAULT_MAX_BYTES)
        self._weights: dict[int, Value] = {}
        self._values: dict[Any, tuple[Value, ...]] = {}
        self._memories = Memories(self.graph)
        self._calls: dict[str, Scope] = {}

    def read(
        self, fx_graph: Any, module: torch.nn.Module, outer: tuple[Scope, ...]
    ) -> list[tuple[str, Value]]:
        """Add a graph's nodes, and return its named results."""
        results = []
        for node in fx_graph.nodes:
            if node.op == "output":
                for name, result in outputs_of(node.args[0], is_node):
                    results += [
                        (name, value) for value in self._read(result, module, self.scopes.outside)
                    ]
            elif node.op == "placeholder" and (outer or node.name not in self.lifted):
                scope = self.scopes.resolve(outer)
                added = self.graph.editor.add_node(
                    "input", "input", (), types_of(node), name=node.name
                )
                scope.members.append(added)
                self._bind(node, added.outputs)
            elif node.op.startswith("call") and not self._is_plumbing(node):
                self._add_op(node, module, outer)
        return results

    def _is_plumbing(self, node: Any) -> bool:
        """Picking one result of an op, or a check that export inserted."""
        if (position := picked_result(node)) is not None and node.args[0] in self._values:
            self._values[node] = (self._values[node.args[0]][position],)
            return True
        return not node.users and op_name(node).startswith(_CHECKS)

    def _add_op(self, node: Any, module: torch.nn.Module, outer: tuple[Scope, ...]) -> None:
        scopes = (*outer, *(() if outer else self._scopes_of(node, module)))
        args, kwargs = _ordinary(node.args), _ordinary(node.kwargs)
        operands = operands_in((args, kwargs), is_node)
        programs = {x: _attribute(module, x.target) for x in operands if x.op == "get_attr"}
        bodies = [
            self._add_body(operand.target, program, scopes)
            for operand, program in programs.items()
            if isinstance(program, torch.fx.GraphModule)
        ]
        scope = self.scopes.resolve(scopes)
        inputs = [value for operand in operands for value in self._read(operand, module, scope)]
        op = op_name(node)
        called = _attribute(module, node.target) if node.op == "call_module" else None
        if called is not None:
            op = type(called).__name__
            for name, weight in (*called.named_parameters(), *called.named_buffers()):
                inputs.append(self._weight(f"{node.target}.{name}", weight, scope))
        if hasattr(node.target, "overloadpacket"):
            names = (argument.name for argument in compat.declared_arguments(node.target))
            args, kwargs = (), {**dict(zip(names, args, strict=False)), **kwargs}
        attrs = attributes(node.target, args, kwargs, is_node)
        added = self.graph.editor.add_node(
            "op", op, inputs, types_of(node), name=node.name, attrs=attrs
        )
        scope.members.append(added)
        added.source = source_of(node)
        if inputs and writes_first_operand(node, called):
            added.overwrites = 0
            self._memories.write(inputs[0], added.output)
        elif inputs and views_first_operand(node):
            self._memories.share(inputs[0], added.outputs)
        self.scopes.attach_bodies(added, bodies)
        self._bind(node, added.outputs)

    def _bind(self, node: Any, values: tuple[Value, ...]) -> None:
        self._values[node] = values
        for value in values:
            facts.INFERRED.set(value, value.shape is not None)

    def _add_body(self, label: str, program: Any, scopes: tuple[Scope, ...]) -> ScopeCall:
        inside = (*scopes, Scope(label))
        body = self.scopes.resolve(inside)
        body.returned = [value for _, value in self.read(program.graph, program, inside)]
        return body

    def _read(self, node: Any, module: torch.nn.Module, scope: ScopeCall) -> tuple[Value, ...]:
        """The values of an operand. A weight gets its node here, beside its first reader."""
        if node not in self._values:
            is_lifted = node.op == "placeholder"
            name, held = self.lifted[node.name] if is_lifted else (node.target, None)
            held = held if is_lifted else _attribute(module, name)
            is_program = isinstance(held, torch.fx.GraphModule)
            self._values[node] = () if is_program else (self._weight(name, held, scope),)
        return tuple(self._memories.current(value, scope) for value in self._values[node])

    def _weight(self, name: str, held: Any, scope: ScopeCall) -> Value:
        if held is not None and id(held) in self._weights:
            return self._weights[id(held)]
        kind: Kind = "parameter" if isinstance(held, torch.nn.Parameter) else "constant"
        has_numbers = type(held) in (torch.Tensor, torch.nn.Parameter) and not held.is_meta
        tensor = self._budget.hold(held, library_of(held)) if has_numbers else type_of(held)
        node = self.graph.editor.add_node(kind, kind, (), [tensor], name=name)
        scope.members.append(node)
        self._weights[id(held)] = node.output
        return node.output

    def _scopes_of(self, node: Any, module: torch.nn.Module) -> Iterator[Scope]:
        stack = node.meta.get("nn_module_stack")
        if stack is None and node.op == "call_module":
            stack = {node.name: (node.target, type(_attribute(module, node.target)))}
        if stack and node.op == "call_module":  # Older releases do not number a module's calls.
            self._calls.pop(next(reversed(stack)), None)
        outer = ""
        for call, (path, cls) in (stack or {}).items():
            path = re.sub(r"^L\['\w+'\]", "", str(path)).lstrip(".").partition("@")[0]
            if path:
                class_name = str(getattr(cls, "__name__", cls)).rpartition(".")[2]
                label = path.removeprefix(f"{outer}.")
                yield self._calls.setdefault(call, Scope(label, class_name))
                outer = path


def _ordinary(item: Any) -> Any:
    """fx keeps lists and dicts in immutable subclasses."""
    if isinstance(item, dict):
        return {key: _ordinary(entry) for key, entry in item.items()}
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(map(_ordinary, item))
    return item


def _attribute(module: torch.nn.Module, path: str) -> Any:
    return None if module is None else operator.attrgetter(path)(module)
