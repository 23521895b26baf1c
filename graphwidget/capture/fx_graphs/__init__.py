"""`torch.fx` graphs and `torch.export` programs."""

from graphwidget.capture.fx_graphs.reader import read_program
from graphwidget.capture.fx_graphs.running import module_of

__all__ = ["module_of", "read_program"]
