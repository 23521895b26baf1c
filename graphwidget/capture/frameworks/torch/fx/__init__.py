"""`torch.fx` graphs and `torch.export` programs."""

from graphwidget.capture.frameworks.torch.fx.reader import read_program
from graphwidget.capture.frameworks.torch.fx.running import module_of

__all__ = ["module_of", "read_program"]
