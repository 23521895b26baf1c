"""Names and labels for axes, which follow the computation from where they are known."""

from graphwidget.analysis.axes.carrying import carry_axes
from graphwidget.analysis.axes.contents import Scores
from graphwidget.analysis.axes.graph_axes import GraphAxes, axes_of_graph
from graphwidget.analysis.axes.requests import labels_of, name_axes

__all__ = ["GraphAxes", "Scores", "axes_of_graph", "carry_axes", "labels_of", "name_axes"]
