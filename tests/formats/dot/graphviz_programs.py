"""Graphviz's own reading and drawing, as the independent answer."""

import json
import os
import shutil
import subprocess
from typing import NamedTuple

import pytest

from graphwidget.model import facts

needs_graphviz = pytest.mark.skipif(
    not (shutil.which("dot") and shutil.which("gvpr"))
    and not os.environ.get("GRAPHWIDGET_REQUIRE_LIBRARIES"),
    reason="Graphviz is not installed",
)

# Prints a record for each node, edge, subgraph, attribute and member.
_DUMP = r"""
BEGIN {
  graph_t queue[int]; graph_t g, s; node_t n; edge_t e; int i, count; string a;
  void attrs(obj_t o, string kind) {
    for (a = fstAttr(o.root, kind); a != ""; a = nxtAttr(o.root, kind, a))
      if (aget(o, a) != "") printf("A\001%s\001%s\002", a, aget(o, a));
  }
}
BEG_G {
  for (n = fstnode($G); n; n = nxtnode(n)) { printf("N\001%s\002", n.name); attrs(n, "N"); }
  for (n = fstnode($G); n; n = nxtnode(n)) for (e = fstout(n); e; e = nxtout(e)) {
    printf("E\001%s\001%s\002", e.tail.name, e.head.name); attrs(e, "E");
  }
  queue[0] = $G; count = 1;
  for (i = 0; i < count; i++) {
    g = queue[i]; printf("G\001%s\002", g.name); attrs(g, "G");
    for (n = fstnode(g); n; n = nxtnode_sg(g, n)) printf("M\001%s\002", n.name);
    for (s = fstsubg(g); s; s = nxtsubg(s)) { queue[count] = s; count++; }
  }
}
"""


class Reading(NamedTuple):
    """Attributes are sorted pairs, without the empty ones: those count as unset."""

    attrs: list
    nodes: list
    edges: list
    clusters: list


def pairs(attrs):
    skipped = ("key", "charset")
    return sorted((k, str(v)) for k, v in (attrs or {}).items() if v and k not in skipped)


def read_by_graphviz(source, encoding="utf-8"):
    data = source.encode() if isinstance(source, str) else source
    run = subprocess.run(["gvpr", _DUMP], input=data, capture_output=True, timeout=60)
    assert run.stdout, run.stderr
    parts = {"N": [], "E": [], "G": []}
    attrs, members = {}, []
    for record in run.stdout.decode(encoding).split("\2")[:-1]:
        kind, *fields = record.split("\1")
        if kind == "A":
            attrs[fields[0]] = fields[1]
        elif kind == "M":
            members.append(fields[0])
        else:
            attrs, members = {}, []
            parts[kind].append((fields, attrs, members))
    root, *subgraphs = parts["G"]
    return Reading(
        pairs(root[1]),
        [(name, pairs(attrs)) for (name,), attrs, _ in parts["N"]],
        sorted((tail, head, pairs(attrs)) for (tail, head), attrs, _ in parts["E"]),
        sorted(
            (name, pairs(attrs), sorted(members))
            for (name,), attrs, members in subgraphs
            if name.lower().startswith("cluster")
        ),
    )


def reading_of(graph):
    """The same facts, of a graph that was read as written."""
    return Reading(
        pairs(facts.DOT_STYLE.of(graph).dot),
        [(node.name, pairs(facts.NODE_LOOK.of(node))) for node in graph.nodes],
        sorted(
            (
                value.producer.name,
                node.name,
                pairs(dict(facts.EDGE_LOOKS.of(node) or ()).get(position)),
            )
            for node in graph.nodes
            for position, value in enumerate(node.inputs)
        ),
        sorted(
            (
                path,
                pairs(facts.CLUSTER_LOOK.of(cluster)),
                sorted(node.name for node in cluster.nodes),
            )
            for path, cluster in graph.clusters.items()
        ),
    )


def drawn_by_graphviz(text):
    """The layout as JSON. Any warning fails the test."""
    run = subprocess.run(["dot", "-Tjson"], input=text.encode(), capture_output=True, timeout=60)
    assert (run.returncode, run.stderr.decode(errors="replace")) == (0, "")
    return json.loads(run.stdout, strict=False)


def drawn_texts(drawing):
    """For each node and cluster, by name, the lines of text that Graphviz drew in it."""
    return {
        part["name"]: [step["text"] for step in part.get("_ldraw_", ()) if step["op"] == "T"]
        for part in drawing.get("objects", ())
    }
