"""`trace` for Paddle."""

from graphwidget.capture.core.eager import EagerRecorder
from graphwidget.capture.frameworks.paddle.compat import Paddle


class PaddleRecorder(EagerRecorder):
    framework = Paddle()
    library = framework.library
    packages = ("paddle",)
