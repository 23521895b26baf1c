"""What a graph, a module or an op costs, and the table of it."""

from graphwidget.analysis.costs.summary import Summary, SummaryRow, summarize
from graphwidget.analysis.costs.totals import Cost, GraphCosts, costs_of_graph

__all__ = ["Cost", "GraphCosts", "Summary", "SummaryRow", "costs_of_graph", "summarize"]
