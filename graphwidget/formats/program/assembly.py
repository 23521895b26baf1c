"""Building the graph of a program."""

from collections.abc import Iterable

from graphwidget.errors import GraphWidgetError
from graphwidget.formats.program.clusters import Clusters, settled_scopes, shared_cluster
from graphwidget.formats.program.parts import Block, Slot, Step, Task, run_nested
from graphwidget.input_limits import check_limit
from graphwidget.model import Cluster, Graph, Kind, Node, Value, facts, new_graph
from graphwidget.progress import Progress


def assemble(
    main: Block,
    *,
    others: Iterable[Block] = (),
    notes: Iterable[str] = (),
    values: dict[Slot, Value] | None = None,
) -> Graph:
    """The graph of `main`. Those of `others` that no step runs become bodies without an op.

    `values` is filled with the value of each slot.
    """
    graph = new_graph(main.label)
    graph.notes.extend(notes)
    with Progress(f"Building {main.label}", "ops") as progress:
        assembly = _Assembly(graph, progress, {} if values is None else values)
        run_nested(assembly.fill(main, None))
        for block in others:
            run_nested(assembly.add_body(block, None))
        assembly.finish(main)
    return graph


class _Assembly:
    def __init__(self, graph: Graph, progress: Progress, values: dict[Slot, Value]) -> None:
        self._graph = graph
        self._progress = progress
        self._values = values
        self._bodies: dict[Block, Cluster | None] = {}
        self._homes: dict[Slot, Cluster | None] = {}
        # Ops that a file lists before their operands.
        self._early: list[tuple[Node, Step]] = []
        self._edges = 0

    def fill(self, block: Block, root: Cluster | None) -> Task:
        self._bodies[block] = root
        self._homes.update(dict.fromkeys(block.stored, root))
        for slot in block.arguments:
            self._add("input", "input", slot.name, [slot], root)
        clusters = Clusters(self._graph, root)
        for step, scope in zip(block.steps, settled_scopes(block), strict=True):
            made = [self._values[slot] for slot in step.inputs if slot in self._values]
            cluster = clusters.enter(scope, made)
            for slot in step.inputs:
                self._place_stored(slot, cluster)
            for body in step.bodies:
                yield self.add_body(body, cluster)
            self._add_step(step, cluster)
            self._progress.advance()
        for slot in block.results:
            self._place_stored(slot, root)
        for slot in block.stored:
            if slot not in self._values:
                self._place_stored(slot, root)

    def add_body(self, block: Block, parent: Cluster | None) -> Task:
        if block not in self._bodies:
            path = f"{parent.path}.{block.label}" if parent else block.label
            body = self._graph.editor.add_cluster(path, block.label, parent)
            body.is_body = True
            yield from self.fill(block, body)

    def finish(self, main: Block) -> None:
        for node, step in self._early:
            self._graph.editor.connect((self._value(slot), node) for slot in step.inputs)
        for block, body in self._bodies.items():
            if body is not None:
                body.returned = tuple(self._value(slot) for slot in block.results)
        names = main.result_names or [slot.name for slot in main.results]
        for name, slot in zip(names, main.results, strict=True):
            self._graph.editor.add_output(self._value(slot), name)
        _put_main_results_first(self._graph)

    def _add_step(self, step: Step, cluster: Cluster | None) -> None:
        self._edges += len(step.inputs)
        check_limit("edges", self._edges)
        is_ready = all(slot in self._values for slot in step.inputs)
        inputs = [self._values[slot] for slot in step.inputs] if is_ready else []
        node = self._add("op", step.op, step.name, step.outputs, cluster, inputs)
        if not is_ready:
            self._early.append((node, step))
        node.raw_attrs = {**step.attrs, **node.raw_attrs}
        node.overwrites, node.source = step.overwrites, step.source
        bodies = [self._bodies[block] for block in step.bodies]
        self._graph.editor.attach_bodies(node, [body for body in bodies if body is not None])

    def _place_stored(self, slot: Slot, reader: Cluster | None) -> None:
        """A weight sits with its first reader. A shared constant sits above all of them."""
        if slot.kind is None:
            return
        if slot not in self._values:
            self._add(slot.kind, slot.kind, slot.name, [slot], self._outside_bodies(slot, reader))
        elif slot.kind == "constant":
            node = self._values[slot].producer
            if node.cluster is not reader:
                self._graph.editor.move(node, shared_cluster(node.cluster, reader))

    def _outside_bodies(self, slot: Slot, reader: Cluster | None) -> Cluster | None:
        """A body reads the weights of the blocks around it, but does not hold them."""
        if slot not in self._homes:
            return reader
        place = around = reader
        while around is not None and around is not self._homes[slot]:
            place = around.parent if around.is_body else place
            around = around.parent
        return place

    def _add(
        self,
        kind: Kind,
        op: str,
        name: str | None,
        slots: list[Slot],
        cluster: Cluster | None,
        inputs: Iterable[Value] = (),
    ) -> Node:
        check_limit("nodes", len(self._graph) + len(slots[1:]) + 1)
        tensors = [slot.tensor for slot in slots]
        node = self._graph.editor.add_node(
            kind, op, inputs, tensors, name=name or None, cluster=cluster
        )
        for position, (slot, value) in enumerate(zip(slots, node.outputs, strict=False)):
            if slot in self._values:
                raise GraphWidgetError(f"it makes the value {slot.name!r} twice.")
            self._values[slot] = value
            facts.INFERRED.set(value, slot.tensor.state == "absent" and value.shape is not None)
            if slot.name and (slot.name != name or len(slots) > 1):
                value.name = slot.name
            suffix = f":{position}" if len(slots) > 1 else ""
            attrs = {key + suffix: item for key, item in slot.attrs.items()}
            self._graph.editor.update_attributes(node, attrs)
        return node

    def _value(self, slot: Slot) -> Value:
        if slot not in self._values:
            raise GraphWidgetError(f"it reads the value {slot.name!r}, which nothing makes.")
        return self._values[slot]


def _put_main_results_first(graph: Graph) -> None:
    """Files do not say what a module returned. Of all that leaves one, the deepest leads.

    That is a block's hidden state, rather than the keys that it caches on the way.
    """
    depth: dict[Node, int] = {}
    for node in graph.nodes:
        depth[node] = 1 + max((depth.get(value.producer, 0) for value in node.inputs), default=0)
    leaving: dict[Cluster, list[Value]] = {}
    results = set(graph.outputs)
    results.update(value for cluster in graph.clusters.values() for value in cluster.returned)
    for node in graph.nodes:
        if node.kind != "op" or node.cluster is None:
            continue
        for value in node.outputs:
            readers = {reader.cluster for reader in value.readers} - {node.cluster}
            around = None if value in results else node.cluster
            for reader in readers:
                around = shared_cluster(around, reader)
            left: Cluster | None = node.cluster
            while left is not None and left is not around and not left.is_body:
                leaving.setdefault(left, []).append(value)
                left = left.parent
    for cluster, values in leaving.items():
        cluster.returned = (max(values, key=lambda value: depth[value.producer]),)
