"""The .gw format: a zip of JSON and raw arrays. docs/saving.md describes it in full."""

FORMAT_NAME = "graphwidget"
VERSION = 1
GRAPH_MEMBER = "graph.json"
