"""`record`: the graph of the user's own PyTorch step."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from graphwidget.capture.announcing import announce_recording
from graphwidget.capture.budget import DEFAULT_MAX_BYTES, checked_max_bytes
from graphwidget.errors import InvalidTypeError
from graphwidget.extras import require
from graphwidget.model import Graph


def record(
    model: Any = None, *, max_bytes: float = DEFAULT_MAX_BYTES
) -> AbstractContextManager[Graph]:
    """Record the PyTorch code in a `with` block, which has its usual effects and results.

    The graph is complete when the block ends. An exception passes through, and the graph then
    ends at the op that raised.

    Args:
        model: The module whose names the clusters and weights take.
        max_bytes: How much of the values and gradients to keep. The rest keep their statistics
            and a preview.
    """
    torch = require("torch", extra="torch", purpose="record")
    if model is not None and not isinstance(model, torch.nn.Module):
        raise InvalidTypeError(
            f"record needs a torch.nn.Module or None, got {type(model).__name__}. "
            "For a function or another framework, use trace."
        )
    announce_recording()
    return _recording(model, checked_max_bytes(max_bytes))


@contextmanager
def _recording(model: Any, max_bytes: int) -> Iterator[Graph]:
    from graphwidget.capture.pytorch.optimizers import steps_left_out
    from graphwidget.capture.pytorch.recorder import TorchRecorder
    from graphwidget.capture.pytorch.settings import usual_fast_paths

    recorder = TorchRecorder.for_model(model, max_bytes)
    with usual_fast_paths(), recorder.session.recording(recorder), steps_left_out(recorder):
        yield recorder.graph
