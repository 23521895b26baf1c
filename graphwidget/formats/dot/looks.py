"""What nodes, values, edges and clusters look like in each style of picture."""

import bisect
from collections import Counter
from collections.abc import Sequence

from graphwidget.formats.dot.quoting import printable, text_label
from graphwidget.model import Cluster, DotAttrs, Graph, Node, Value, facts

FONT = {"fontname": "Helvetica", "fontsize": "11"}
MAX_LISTED_OUTPUTS = 4

_TINTS = {
    "input": "lightyellow",
    "parameter": "#e6f4ea",
    "constant": "#eeeeee",
    "op": "white",
    "statement": "lightblue",
}
_LINE = "#5f6b7a"
_PALETTE_SIZE = 8


class Look:
    """One box for each node. Subclasses change what their style does differently."""

    draws_values = False

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.output_names: dict[Value, list[str]] = {}
        for name, value in graph.editor.outputs:
            self.output_names.setdefault(value, []).append(name)
        backends = [cluster.backend for cluster in graph.clusters.values()]
        backends += [node.backend for node in graph.nodes]
        self._backend_numbers = {
            backend: number for number, backend in enumerate(dict.fromkeys(filter(None, backends)))
        }

    def identifier(self, name: str) -> str:
        """Graphviz takes names that start with % for its own, and renumbers them."""
        return printable("_" + name if name.startswith("%") else name)

    def root(self) -> DotAttrs:
        return {}

    def node(self, node: Node) -> DotAttrs:
        listed = node.outputs[:MAX_LISTED_OUTPUTS]
        types = [value.type_text() for value in listed if value.shape is not None or value.dtype]
        more = len(node.outputs) - len(listed)
        label = text_label(
            node.name,
            "" if node.op in (node.kind, node.name, node.name.rpartition("_")[0]) else node.op,
            *types,
            f"and {more:,} more" if more else "",
        )
        attrs = self._with_outputs(
            {"label": label, **_box("rounded,filled", _TINTS[node.kind])}, [node]
        )
        return {**attrs, "color": "blue", "penwidth": "1.5"} if node.marked else attrs

    def value(self, value: Value) -> DotAttrs:
        return {"label": text_label(value.name)}

    def edge(self, node: Node, position: int) -> DotAttrs:
        """The edge to one input of `node`."""
        value = node.inputs[position]
        if len(value.producer.outputs) == 1 or self.draws_values:
            return {"color": _LINE}
        return {"color": _LINE, "taillabel": f" {value.index} ", **FONT, "fontsize": "9"}

    def plain_edge(self) -> DotAttrs:
        return {"color": _LINE}

    def cluster(self, cluster: Cluster) -> DotAttrs:
        style = "rounded,filled,dashed" if cluster.is_body else "rounded,filled"
        attrs = {"label": text_label(_heading(cluster)), "labeljust": "l", "style": style, **FONT}
        return {**attrs, "color": "#a9b2be", "fillcolor": self._cluster_fill(cluster, "#f7f8fa")}

    def folded(self, cluster: Cluster, kinds: Counter[str]) -> DotAttrs:
        """The box that stands for a cluster with this many nodes of each kind."""
        count = kinds["op"] + kinds["statement"]
        label = text_label(_heading(cluster), f"{count:,} op{'' if count == 1 else 's'}")
        fill = self._cluster_fill(cluster, "#e3e9f2")
        attrs = {"label": label, **_box("filled", fill), "shape": "box3d"}
        return attrs if self.draws_values else self._with_outputs(attrs, cluster.nodes)

    def backend_colour(self, backend: str, scheme: str) -> str:
        """ONE counts through its palettes as 2, 3, ..., 8, 1."""
        return f"/{scheme}/{(self._backend_numbers[backend] + 1) % _PALETTE_SIZE + 1}"

    def _with_outputs(self, attrs: DotAttrs, nodes: Sequence[Node]) -> DotAttrs:
        """A box that makes results of the graph is red, and names them."""
        values = (value for node in nodes for value in node.outputs)
        names = [name for value in values for name in self.output_names.get(value, ())]
        if not names:
            return attrs
        line = text_label("output" if names == [nodes[0].name] else f"output {', '.join(names)}")
        return {**attrs, "label": f"{attrs['label']}\\n{line}", "color": "red", "penwidth": "1.5"}

    def _cluster_fill(self, cluster: Cluster, otherwise: str) -> str:
        return self.backend_colour(cluster.backend, "pastel18") if cluster.backend else otherwise


class AuthorsLook(Look):
    """What a DOT file said. Parts that were added since look as they do in any graph."""

    def identifier(self, name: str) -> str:
        return name

    def root(self) -> DotAttrs:
        style = facts.DOT_STYLE.of(self.graph)
        return style.dot if style else {}

    def node(self, node: Node) -> DotAttrs:
        look = facts.NODE_LOOK.of(node)
        return super().node(node) if look is None else look

    def edge(self, node: Node, position: int) -> DotAttrs:
        looks = facts.EDGE_LOOKS.of(node) or ()
        at = bisect.bisect_left(looks, position, key=lambda look: look.position)
        return looks[at].dot if at < len(looks) and looks[at].position == position else {}

    def plain_edge(self) -> DotAttrs:
        return {}

    def cluster(self, cluster: Cluster) -> DotAttrs:
        look = facts.CLUSTER_LOOK.of(cluster)
        return super().cluster(cluster) if look is None else look

    def folded(self, cluster: Cluster, kinds: Counter[str]) -> DotAttrs:
        count = kinds.total()
        label = text_label(cluster.label, f"{count:,} node{'' if count == 1 else 's'}")
        return {**super().folded(cluster, kinds), "label": label}


class PaddleLook(Look):
    """Values are red rounded boxes and functions yellow diamonds, labelled `name(id)`."""

    draws_values = True

    def node(self, node: Node) -> DotAttrs:
        label = text_label(f"{node.op}({node.id})")
        return {"label": label, **_box("filled,rounded", "yellow"), "shape": "diamond"}

    def value(self, value: Value) -> DotAttrs:
        label = text_label(f"{value.name}({value.producer.id})")
        return {"label": label, **_box("filled,rounded", "red")}


class OneLook(Look):
    """Operations are rectangles, operands ellipses, and the model's ends double circles."""

    draws_values = True

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        values = (value for node in graph.nodes for value in node.outputs)
        self._operand_numbers = {value: number for number, value in enumerate(values)}
        self._ends = {*graph.inputs, *graph.outputs}

    def node(self, node: Node) -> DotAttrs:
        return self._shape(node, f"{node.id} : {node.op}", node.name, "rect", "pastel18")

    def value(self, value: Value) -> DotAttrs:
        shape = "doublecircle" if value in self._ends else "ellipse"
        number = str(self._operand_numbers[value])
        return self._shape(value.producer, number, value.name, shape, "set18")

    def cluster(self, cluster: Cluster) -> DotAttrs:
        attrs = super().cluster(cluster)
        # The backend's colour is on its operations, which must stand out from the frame.
        return {**attrs, "fillcolor": "lightgrey"} if cluster.backend else attrs

    def _shape(self, node: Node, title: str, name: str, shape: str, scheme: str) -> DotAttrs:
        backend = node.backend or (node.cluster.backend if node.cluster else None)
        fill = self.backend_colour(backend, scheme) if backend else "white"
        label = text_label(title, f"[{backend}]" if backend else "")
        return {"label": label, **_box("filled", fill), "shape": shape, "tooltip": text_label(name)}


def _box(style: str, fill: str) -> DotAttrs:
    return {"shape": "box", "style": style, "color": _LINE, "fillcolor": fill, **FONT}


def _heading(cluster: Cluster) -> str:
    return f"{cluster.label} ({cluster.class_name})" if cluster.class_name else cluster.label
