"""What happens to an exception that the traced code raises."""

import sys

from graphwidget.model import Failure, Graph, Node

KEEP_HINT = 'To see the graph up to the op that raised, call trace(..., errors="keep").'


def message_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def mark_failure(graph: Graph, node: Node, error: BaseException) -> None:
    """End the graph at the op that raised."""
    graph.error = Failure(node, message_of(error))
    graph._add_output(node.output)


def add_keep_hint(error: BaseException) -> None:
    notes = getattr(error, "__notes__", [])
    if KEEP_HINT in notes:
        return
    error.__dict__["__notes__"] = [*notes, KEEP_HINT]
    # Python 3.10 prints no notes. Some exceptions, like KeyError, give their argument a meaning.
    is_message = len(error.args) == 1 and isinstance(error.args[0], str)
    if sys.version_info < (3, 11) and is_message and str(error) == error.args[0]:
        error.args = (f"{error}\n{KEEP_HINT}",)
