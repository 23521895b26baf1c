"""Reading a .gw file, and trusting nothing in it."""

import json
from pathlib import Path

from graphwidget.collector import paused_collector
from graphwidget.formats.gw import GRAPH_MEMBER
from graphwidget.formats.gw.archive import Archive
from graphwidget.formats.gw.fields import Fields, damaged
from graphwidget.formats.gw.index_reader import read_index
from graphwidget.formats.gw.records import RecordReader, check_format
from graphwidget.formats.gw.tensors import read_tensor
from graphwidget.input_limits import check_limit
from graphwidget.model import Graph


@paused_collector()
def read(path: Path) -> Graph:
    archive = Archive(path)
    return read_index(archive) or _read_records(archive)


def _read_records(archive: Archive) -> Graph:
    try:
        document = Fields(json.loads(archive.text(GRAPH_MEMBER)), "the graph")
    except (ValueError, RecursionError) as error:
        raise damaged(f"{GRAPH_MEMBER} is no valid JSON ({error})") from error
    check_format(document)
    check_limit("nodes", len(document.get("nodes", list, ())))
    tensors = [read_tensor(record, archive) for record in document.parts("tensors")]
    reader = RecordReader(document, archive, tensors)
    cluster_records, node_records = document.parts("clusters"), document.parts("nodes")
    check_limit("edges", sum(len(record.get("inputs", list, ())) for record in node_records))

    # Everything first exists, and is then linked: an edge may point to a later node.
    clusters = [reader.read_cluster(record) for record in cluster_records]
    nodes = [reader.add_node(record) for record in node_records]
    for link in (reader.link_node, reader.link_values):
        for node, record in zip(nodes, node_records, strict=True):
            link(node, record)
    for cluster, record in zip(clusters, cluster_records, strict=True):
        reader.link_cluster(cluster, record)
    reader.finish()
    return reader.graph
