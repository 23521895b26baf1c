"""`torch.fx` graphs and `torch.export` programs, read without running them."""

import functools
import inspect
import operator
import os
import re
from collections.abc import Iterator
from typing import Any

import torch

from graphwidget.capture.budget import DEFAULT_MAX_BYTES, Budget
from graphwidget.capture.containers import outputs_of
from graphwidget.capture.operands import attributes, operands_in
from graphwidget.capture.scopes import Scope, ScopeClusters
from graphwidget.errors import InvalidValueError
from graphwidget.model import Cluster, Graph, Kind, Source, Value
from graphwidget.tensors import Description, Tensor

_FRAME = re.compile(r'File "([^"]+)", line (\d+), in [^\n]*(?:\n +(?!File ")([^\n]*))?')
_CHECKS = ("_assert", "sym_constrain", "_guards_fn")


def module_of(program: Any) -> Any:
    """A module that runs an fx graph or an exported program."""
    if isinstance(program, torch.export.ExportedProgram):
        return _unflattened(program)
    if program.owning_module is None:
        raise InvalidValueError("This fx graph belongs to no module. Wrap it in a GraphModule.")
    return program.owning_module


def _unflattened(program: Any) -> Any:
    """Unlike `program.module()`, this has the submodules. It lacks the arguments' names."""
    module = torch.export.unflatten(program)
    names = program.module_call_graph[0].signature.forward_arg_names or ()
    parameters = [
        inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names
    ]
    module.forward = functools.partial(module.forward)
    module.forward.__signature__ = inspect.Signature(parameters)
    return module


def read_program(program: Any) -> Graph:
    is_bare = isinstance(program, torch.fx.Graph)
    fx_graph = program if is_bare else program.graph
    module = fx_graph.owning_module
    reader = _Reader("graph" if is_bare else type(program).__name__)
    names = None
    if isinstance(program, torch.export.ExportedProgram):
        signature = program.graph_signature
        held = {**program.constants, **program.state_dict}
        for spec in signature.input_specs:
            if spec.target is not None:
                reader.lifted[spec.arg.name] = spec.target, held.get(spec.target)
        names = [spec.target for spec in signature.output_specs]
    outputs = reader.read(fx_graph, module, ())
    for position, (name, value) in enumerate(outputs):
        written = names[position] if names and len(names) == len(outputs) else None
        is_alone = names is not None and len(outputs) == 1
        reader.graph._add_output(value, written or ("output" if is_alone else name))
    reader.clusters.finish()
    reader.graph.notes.append("This program has not run. For values, use trace with its inputs.")
    return reader.graph


def _is_node(item: Any) -> bool:
    return isinstance(item, torch.fx.Node)


class _Reader:
    def __init__(self, name: str) -> None:
        self.graph = Graph(name)
        self.clusters = ScopeClusters(self.graph)
        # The placeholders of an exported program that stand for weights.
        self.lifted: dict[str, tuple[str, Any]] = {}
        self._budget = Budget(DEFAULT_MAX_BYTES)
        self._weights: dict[int, Value] = {}
        self._values: dict[Any, tuple[Value, ...]] = {}
        self._calls: dict[str, Scope] = {}

    def read(self, fx_graph: Any, module: Any, outer: tuple[Scope, ...]) -> list[tuple[str, Value]]:
        """Add a graph's nodes, and return its named results."""
        results = []
        for node in fx_graph.nodes:
            if node.op == "output":
                for name, result in outputs_of(node.args[0], _is_node):
                    results += [(name, value) for value in self._read(result, module, None)]
            elif node.op == "placeholder" and (outer or node.name not in self.lifted):
                cluster = self.clusters.cluster_for(outer)
                added = self.graph._add_node(
                    "input", "input", (), _types_of(node), name=node.name, cluster=cluster
                )
                self._bind(node, added.outputs)
            elif node.op.startswith("call") and not self._is_plumbing(node):
                self._add_op(node, module, outer)
        return results

    def _is_plumbing(self, node: Any) -> bool:
        """Picking one result of an op, or a check that export inserted."""
        if node.target is operator.getitem and isinstance(node.args[1], int):
            source = node.args[0]
            if isinstance(_example_of(source), list | tuple) and source in self._values:
                self._values[node] = (self._values[source][node.args[1]],)
                return True
        return not node.users and _op_name(node).startswith(_CHECKS)

    def _add_op(self, node: Any, module: Any, outer: tuple[Scope, ...]) -> None:
        scopes = (*outer, *(() if outer else self._scopes_of(node, module)))
        args, kwargs = _ordinary(node.args), _ordinary(node.kwargs)
        operands = operands_in((args, kwargs), _is_node)
        programs = {x: _attribute(module, x.target) for x in operands if x.op == "get_attr"}
        bodies = [
            self._add_body(operand.target, program, scopes)
            for operand, program in programs.items()
            if isinstance(program, torch.fx.GraphModule)
        ]
        cluster = self.clusters.cluster_for(scopes)
        inputs = [value for operand in operands for value in self._read(operand, module, cluster)]
        op = _op_name(node)
        if node.op == "call_module" and (called := _attribute(module, node.target)) is not None:
            op = type(called).__name__
            for name, weight in (*called.named_parameters(), *called.named_buffers()):
                inputs.append(self._weight(f"{node.target}.{name}", weight, cluster))
        schema = getattr(node.target, "_schema", None)
        if schema is not None:
            names = (argument.name for argument in schema.arguments)
            args, kwargs = (), {**dict(zip(names, args, strict=False)), **kwargs}
        attrs = attributes(node.target, args, kwargs, _is_node)
        added = self.graph._add_node(
            "op", op, inputs, _types_of(node), name=node.name, cluster=cluster, attrs=attrs
        )
        added.source = _source_of(node)
        if inputs and op.endswith("_") and not op.endswith("__") and op not in ("and_", "or_"):
            added.overwrites = 0
        self.graph._attach_bodies(added, bodies)
        self._bind(node, added.outputs)

    def _bind(self, node: Any, values: tuple[Value, ...]) -> None:
        self._values[node] = values
        for value in values:
            value._inferred = value.shape is not None

    def _add_body(self, label: str, program: Any, scopes: tuple[Scope, ...]) -> Cluster:
        inside = (*scopes, Scope(label))
        body = self.clusters.cluster_for(inside)
        assert body is not None
        body._returned = [value for _, value in self.read(program.graph, program, inside)]
        return body

    def _read(self, node: Any, module: Any, cluster: Cluster | None) -> tuple[Value, ...]:
        """The values of an operand. A weight gets its node here, beside its first reader."""
        if node not in self._values:
            is_lifted = node.op == "placeholder"
            name, held = self.lifted[node.name] if is_lifted else (node.target, None)
            held = held if is_lifted else _attribute(module, name)
            is_program = isinstance(held, torch.fx.GraphModule)
            self._values[node] = () if is_program else (self._weight(name, held, cluster),)
        return self._values[node]

    def _weight(self, name: str, held: Any, cluster: Cluster | None) -> Value:
        if held is not None and id(held) in self._weights:
            return self._weights[id(held)]
        kind: Kind = "parameter" if isinstance(held, torch.nn.Parameter) else "constant"
        has_numbers = type(held) in (torch.Tensor, torch.nn.Parameter) and not held.is_meta
        if has_numbers:
            tensor = self._budget.hold(held, held.numel() * held.element_size())
        else:
            tensor = _type_of(held)
        node = self.graph._add_node(kind, kind, (), [tensor], name=name, cluster=cluster)
        self._weights[id(held)] = node.output
        return node.output

    def _scopes_of(self, node: Any, module: Any) -> Iterator[Scope]:
        stack = node.meta.get("nn_module_stack")
        if stack is None and node.op == "call_module":
            stack = {node.name: (node.target, type(_attribute(module, node.target)))}
        outer = ""
        for call, (path, cls) in (stack or {}).items():
            path = str(path).removeprefix("L['self']").lstrip(".").partition("@")[0]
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


def _attribute(module: Any, path: str) -> Any:
    return None if module is None else operator.attrgetter(path)(module)


def _op_name(node: Any) -> str:
    target = getattr(node.target, "overloadpacket", node.target)
    return target if isinstance(target, str) else str(getattr(target, "__name__", target))


def _example_of(node: Any) -> Any:
    meta = getattr(node, "meta", {})
    for key in ("val", "example_value", "tensor_meta"):
        if key in meta:
            # The TensorMetadata of ShapeProp is a named tuple, yet stands for one tensor.
            return _Shaped(meta[key]) if hasattr(meta[key], "memory_format") else meta[key]
    return None


class _Shaped:
    def __init__(self, metadata: Any) -> None:
        self.shape, self.dtype = metadata.shape, metadata.dtype


def _types_of(node: Any) -> list[Tensor]:
    example = _example_of(node)
    return [_type_of(x) for x in (example if isinstance(example, list | tuple) else [example])]


def _type_of(example: Any) -> Tensor:
    if not (hasattr(example, "shape") and hasattr(example, "dtype")):
        is_size = isinstance(example, torch.SymInt | int)
        return Tensor(Description((), "int64") if is_size else Description())
    shape = tuple(size if isinstance(size, int) else str(size) for size in example.shape)
    device = str(example.device) if hasattr(example, "device") else None
    return Tensor(Description(shape, str(example.dtype).removeprefix("torch."), device))


def _source_of(node: Any) -> Source | None:
    for file, line, text in reversed(_FRAME.findall(node.stack_trace or "")):
        if not file.startswith(torch.__path__[0] + os.sep):
            return Source(file, int(line), text.strip())
    return None
