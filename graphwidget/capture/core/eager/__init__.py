"""Recording libraries that run each op at once and offer no hook for it: Paddle and MindSpore.

For the length of one call, their kernels' entry points are wrapped. Gradients come from the
library's own backward pass, through a hook on each result.
"""

from graphwidget.capture.core.eager.framework import Framework
from graphwidget.capture.core.eager.recorder import EagerRecorder
from graphwidget.capture.core.eager.wrapping import Wrappers

__all__ = ["EagerRecorder", "Framework", "Wrappers"]
