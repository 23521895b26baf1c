"""What a framework supplies to a session, and the life cycle of `trace` that all share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.containers import outputs_of
from graphwidget.capture.core.failures import NoGradientError, message_of
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.core.session import Session
from graphwidget.capture.core.unknown_arrays import describe_unknown_arrays
from graphwidget.errors import GraphWidgetError
from graphwidget.model import Graph, Value
from graphwidget.tensors import ArrayLibrary

# Arguments with these names hold weights, in libraries that pass weights as arguments.
WEIGHT_ARGUMENTS = ("params", "parameters", "weights", "variables")


class Recorder(ABC):
    """Hears one framework's ops, knows which value each array holds, and finds gradients."""

    library: ClassVar[ArrayLibrary]
    packages: ClassVar[tuple[str, ...]]
    """Those whose lines never count as the user's."""
    timing: ClassVar[str | None] = None
    """What the time of an op means, or None where it cannot be taken."""
    unrepeatable_ops: ClassVar[tuple[str, ...]] = ()
    """Parts of the names of ops whose random state cannot be put back."""

    def __init__(self, session: Session) -> None:
        self.session = session

    @classmethod
    def trace(cls, call: Call) -> Graph:
        session = cls.session_for(call.name, call.max_bytes)
        return cls(session).run_trace(call)

    @classmethod
    def session_for(cls, name: str, max_bytes: int) -> Session:
        return Session(name, max_bytes, cls.library, cls.packages)

    def run_trace(self, call: Call) -> Graph:
        session, patcher = self.session, self.session.patcher
        # Twice, since an interrupt may land between two steps of the first clean-up.
        with patcher, patcher:
            session.turn.start(patcher, session.generators.save_standard)
            if director := call.director:
                director.begin(self)
            call = self.prepare(call)
            if director:
                director.ready(self)
            try:
                with session.recording(self):
                    self._run(call)
            except Exception as error:
                is_misuse = isinstance(error, GraphWidgetError)
                if not call.keep_errors or (is_misuse and not isinstance(error, NoGradientError)):
                    raise
            self._restore()
        return session.graph

    def surroundings(self) -> Callable[[Patcher], None]:
        """A function that sets up the thread's present modes again, such as `no_grad`."""
        return lambda patcher: None

    def park(self, array: Any, room: int) -> tuple[Callable[[], Any], int] | None:
        """For an argument on an accelerator: a way to it that holds no device memory.

        With the bytes that this takes of the host, at most `room`. It gives None if all is lost.
        """
        return None

    def prepare(self, call: Call) -> Call:
        """Have `session.patcher` put back what the call may change. Returns the call to make."""
        # Without hooks, a framework is heard through patches that every thread would see.
        self.session.turn.claim(type(self))
        return call

    def install(self) -> None:  # noqa: B027
        """Start to hear the framework, through `session.hooks`, unless `run` does."""

    @abstractmethod
    def run(self, call: Call) -> Any:
        """Add the inputs, call the function, and return its result."""

    @abstractmethod
    def is_array(self, item: Any) -> bool: ...

    @abstractmethod
    def value_of(self, array: Any) -> Value:
        """The value that an array holds now."""

    @abstractmethod
    def backward(self, loss: Any) -> None:
        """Give every value its gradient."""

    def outputs_of(self, result: Any) -> list[tuple[str, Any]]:
        return outputs_of(result, self.is_array)

    def add_outputs(self, result: Any) -> None:
        for name, array in self.outputs_of(result):
            self.session.add_output(self.value_of(array), name)

    def await_results(self) -> None:  # noqa: B027
        """Raise what a device has yet to report."""

    def explain(self, error: Exception, call: OpCall) -> OpCall:
        """What is to blame for an error that no op raised. `call` is the line that did."""
        return call

    def attempt(self, step: Callable[[], object]) -> None:
        """Run one step of finishing the graph."""
        step()

    def end_run(self) -> None:  # noqa: B027
        """The hooks are gone, and the graph has no clusters yet."""

    def finish(self, error: Exception | None) -> None:
        """The graph has its clusters, and its failure if any."""
        graph = self.session.graph
        self.session.scopes.place_leaves_beside_readers()
        # A failure that reads nothing would leave what ran before it out of the picture.
        if graph.error is not None and not graph.error.node.inputs:
            outputs = {*graph.outputs, graph.error.node.output}
            for node in graph.nodes:
                is_read = any(value.readers or value in outputs for value in node.outputs)
                in_body = node.cluster and any(c.is_body for c in node.cluster.lineage())
                if node.kind == "op" and not is_read and not in_body:
                    graph.editor.add_output(node.output)

    def _run(self, call: Call) -> None:
        """A method of its own, so that the result is gone when a recorder asks who holds what."""
        self._note_unknown_arrays(dict(call.named_arguments()))
        result = self.run(call)
        self.add_outputs(result)
        self._note_unknown_arrays({"the result": result})
        if call.backward:
            loss = call.loss_of(result, self.is_array)
            root = self.value_of(loss)
            self.session.add_loss(root)
            if not self.session.skips_backward:
                backward = self.session.call("backward", [root])
                self.session.run_op(backward, lambda: self.backward(loss))
        self.await_results()

    def _note_unknown_arrays(self, named: dict[str, Any]) -> None:
        for text in describe_unknown_arrays(named, self.is_array, self.packages):
            self.session.note(text)

    def _restore(self) -> None:
        try:
            self.session.patcher.close()
        except RuntimeError as error:  # A device that has failed takes no writes.
            if self.session.graph.error is None:
                raise
            self.session.note(f"Not all that the call changed was put back ({message_of(error)}).")
