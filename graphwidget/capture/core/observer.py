"""What follows a recording as it grows, whatever its framework."""

from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.scopes import ScopeCall
from graphwidget.model import Node, Value


class Observer:
    """No recorder hears what its methods do."""

    def before_op(self, call: OpCall) -> None:
        """Some recorders know the op's inputs only once it has run."""

    def on_node(self, node: Node, scope: ScopeCall | None) -> None:
        """A leaf has no scope."""

    def on_return(self, scope: ScopeCall) -> None:
        pass

    def on_output(self, value: Value) -> None:
        pass

    def on_gradient(self, value: Value) -> None:
        pass

    def finish(self) -> None:
        """The graph is whole."""
