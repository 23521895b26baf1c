"""`trace` for MindSpore."""

from graphwidget.capture.core.eager import EagerRecorder
from graphwidget.capture.frameworks.mindspore.compat import MindSpore


class MindSporeRecorder(EagerRecorder):
    framework = MindSpore()
    library = framework.library
    packages = ("mindspore",)
    unrepeatable_ops = ("dropout", "rand", "uniform", "standard_normal", "bernoulli", "multinomial")
