"""The module behind each node, as exporters record it in names and in metadata."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from graphwidget.formats.onnx.fields import text
from graphwidget.formats.program import Level, Scope, nested_scope
from graphwidget.formats.program.scopes import shared_scope
from graphwidget.model import Source

_Chain = tuple[str, ...]
_QUOTED = re.compile(r"'([^']*)'")
_REPEAT = re.compile(r"(.+)_([1-9]\d{0,5})")
_FRAME = re.compile(r'^\s*File "([^"\n]+)", line (\d{1,9}), in .*\n(.*)', re.MULTILINE)


def scopes_of(nodes: Sequence[Any], weights: Container[str]) -> list[Scope | None]:
    """A scope for each of a graph's nodes, or None where the file gives none."""
    by_name, by_metadata = _NamedModules(nodes, weights), _RecordedModules(weights)
    scopes = []
    for node in nodes:
        scope = by_metadata.scope(node)
        name = text(node.name)
        if scope is None and name.startswith("/"):
            scope = by_name.scope(name)
        elif scope is None and "/" in name:
            scope = nested_scope(name.partition(";")[0].split("/")[:-1])
        scopes.append(scope)
    scattered = _scattered_containers(scopes)
    return [scope and _without(scattered, scope) for scope in scopes]


def _scattered_containers(scopes: Sequence[Scope | None]) -> set[Scope]:
    """Those with other ops between their modules, which no one cluster can hold."""
    runs: Counter[Scope] = Counter()
    previous: Scope = ()
    for scope in (scope for scope in scopes if scope is not None):
        entered = range(len(shared_scope(previous, scope)), len(scope))
        runs.update(scope[: depth + 1] for depth in entered if scope[depth].is_container)
        previous = scope
    return {container for container, count in runs.items() if count > 1}


def _without(containers: set[Scope], scope: Scope) -> Scope:
    levels, prefix = [], ""
    for depth, level in enumerate(scope):
        if level.is_container and scope[: depth + 1] in containers:
            prefix += f"{level.label}."
        else:
            levels.append(level._replace(label=prefix + level.label))
            prefix = ""
    return tuple(levels)


def source_of(node: Any) -> Source | None:
    """The innermost line outside PyTorch itself, from the stack that its exporter noted."""
    frames = _FRAME.findall(_metadata(node, "stack_trace"))
    for file, line, code in reversed(frames):
        if "/torch/" not in file.replace("\\", "/"):
            return Source(file, int(line), code.strip())
    return None


def _metadata(node: Any, key: str) -> str:
    wanted = f"pkg.torch.onnx.{key}"
    return next((text(entry.value) for entry in node.metadata_props if entry.key == wanted), "")


def _with_module(scope: Scope, path: str, class_name: str | None, call: int) -> Scope:
    """Add a module, and the containers between it and its caller."""
    outer = f"{scope[-1].path}." if scope else ""
    if not path.startswith(outer) or not path.removeprefix(outer).strip("."):
        return (*scope, Level(path, path, class_name, call))
    *around, module = nested_scope(path.removeprefix(outer).split("."), scope)
    containers = (level._replace(is_container=True) for level in around[len(scope) :])
    return (*scope, *containers, module._replace(class_name=class_name, call=call))


class _RecordedModules:
    """PyTorch's current exporter lists the modules around a node, but not which call it is."""

    def __init__(self, weights: Container[str]) -> None:
        self._weights = weights
        self._first_step: dict[str, tuple[Any, ...]] = {}
        self._calls: dict[str, int] = {}

    def scope(self, node: Any) -> Scope | None:
        paths = _QUOTED.findall(_metadata(node, "name_scopes"))[:-1]
        if not paths:
            return None
        classes = _QUOTED.findall(_metadata(node, "class_hierarchy"))
        weights = [name for name in map(text, node.input) if name in self._weights]
        step = (paths[-1], node.op_type, weights)
        scope: Scope = ()
        for path, class_path in zip(paths, classes + [""] * len(paths), strict=False):
            if not path:
                continue
            # PyTorch's own layers have no loops: to take their first step again is a new call.
            first = self._first_step.setdefault(path, step)
            if weights and first is not step and first == step and "torch.nn." in class_path:
                self._calls[path] = self._calls.get(path, 0) + 1
            class_name = class_path.rpartition(".")[2] or None
            scope = _with_module(scope, path, class_name, self._calls.get(path, 0))
        return scope


class _NamedModules:
    """PyTorch's TorchScript exporter writes names such as `/encoder/layers/layers.0/Add`.

    It leaves out the names of containers that are never called, unless an index follows them.
    A repeated call gets `_1`, `_2`, but only on the innermost module of each name.
    """

    def __init__(self, nodes: Sequence[Any], weights: Container[str]) -> None:
        named = [(_chain(text(node.name)), node) for node in nodes if text(node.name)[:1] == "/"]
        self._paths: dict[_Chain, str] = {}
        for chain, node in named:
            for name in map(text, node.input):
                if name in weights:
                    self._learn_paths(chain, name.split(".")[:-1])
        chains = dict.fromkeys(chain for chain, _ in named)
        self._outer = {chain[:depth] for chain in chains for depth in range(len(chain))}
        self._known = self._outer | chains.keys()
        self._totals: dict[_Chain, int] = {}
        for module, call in map(self._split_repeat, chains):
            self._totals[module] = max(self._totals.get(module, 0), call + 1)
        self._calls: dict[_Chain, int] = {}

    def scope(self, name: str) -> Scope:
        module, call = self._split_repeat(_chain(name))
        scope: Scope = ()
        for depth in range(1, len(module) + 1):
            outer = module[:depth]
            self._count_call(outer, module, call)
            own = ".".join(_own_names(outer))
            path = self._paths.get(outer) or (f"{scope[-1].path}.{own}" if scope else own)
            scope = _with_module(scope, path, None, self._calls.get(outer, 0))
        return scope

    def _split_repeat(self, chain: _Chain) -> tuple[_Chain, int]:
        repeat = _REPEAT.fullmatch(chain[-1]) if chain else None
        is_module = chain in self._paths or chain in self._outer
        if repeat and not is_module and (*chain[:-1], repeat[1]) in self._known:
            return (*chain[:-1], repeat[1]), int(repeat[2])
        return chain, 0

    def _count_call(self, outer: _Chain, module: _Chain, call: int) -> None:
        """Work out which call of `outer` holds this call of a module in it."""
        total = self._totals[module]
        # A Sequential has no ops to be counted by, but it runs each child once.
        is_sequential = module[:-1] == outer and module[-1].startswith(f"{outer[-1]}.")
        outer_total = self._totals.get(outer, total if is_sequential else 1)
        if total % outer_total == 0:
            outer_call = call // (total // outer_total)
            self._calls[outer] = max(self._calls.get(outer, 0), outer_call)

    def _learn_paths(self, chain: _Chain, names: list[str]) -> None:
        """A weight's name spells out its module's path, with the containers that were left out."""
        paths: dict[_Chain, str] = {}
        end = len(names)
        for depth in range(len(chain), 0, -1):
            own = _own_names(chain[:depth])
            while paths and end >= len(own) and names[end - len(own) : end] != own:
                end -= 1
            if end < len(own) or names[end - len(own) : end] != own:
                return
            paths[chain[:depth]] = ".".join(names[:end])
            end -= len(own)
        self._paths.update(paths)


def _chain(name: str) -> _Chain:
    return tuple(level.label for level in nested_scope(name.split("/")[:-1]))


def _own_names(chain: _Chain) -> list[str]:
    """What the last module adds to its caller's path: `layers.0` under `layers` adds `0`."""
    own = chain[-1].removeprefix(f"{chain[-2]}.") if len(chain) > 1 else chain[-1]
    return own.split(".")
