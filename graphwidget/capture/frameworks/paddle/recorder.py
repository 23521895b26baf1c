"""`trace` for Paddle."""

import paddle

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.eager import EagerRecorder
from graphwidget.capture.frameworks.paddle.compat import Paddle
from graphwidget.errors import GraphWidgetError


class PaddleRecorder(EagerRecorder):
    framework = Paddle()
    library = framework.library
    packages = ("paddle",)
    timing = "Each is that of one op's forward kernel, run eagerly. Backward ops are not timed."

    def prepare(self, call: Call) -> Call:
        if self.session.stopwatch is not None and paddle.get_device() != "cpu":
            raise GraphWidgetError("profile times Paddle's ops on the CPU alone.")
        return super().prepare(call)
