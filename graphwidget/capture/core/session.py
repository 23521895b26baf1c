"""One recording of any framework: its graph, its ops, its outputs and how it ends."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol

from graphwidget.capture.core.budget import Budget, Offer
from graphwidget.capture.core.edits import Edits
from graphwidget.capture.core.failures import Failures, message_of
from graphwidget.capture.core.generators import Generators
from graphwidget.capture.core.keep import Keep, Selection
from graphwidget.capture.core.locking import Turn
from graphwidget.capture.core.missing_edges import MissingEdges
from graphwidget.capture.core.observer import Observer
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.core.scopes import Scope, ScopeCall, ScopeTree
from graphwidget.capture.core.sources import SourceFinder
from graphwidget.capture.core.stopwatch import Stopwatch
from graphwidget.collector import collect_dropped_graphs, note_graph, patient_collector
from graphwidget.model import Failure, Kind, Node, Value, new_graph
from graphwidget.model.facts.evidence import add_pass
from graphwidget.model.naming import unique_name
from graphwidget.model.unkept import unkept_in, update_note
from graphwidget.tensors import ArrayLibrary, Tensor


class Listener(Protocol):
    """What a session asks of its recorder. `Recorder` describes each step."""

    def install(self) -> None: ...

    def attempt(self, step: Callable[[], object]) -> None: ...

    def end_run(self) -> None: ...

    def explain(self, error: Exception, call: OpCall) -> OpCall: ...

    def finish(self, error: Exception | None) -> None: ...


class Session:
    def __init__(
        self, name: str, max_bytes: int, library: ArrayLibrary, packages: Sequence[str]
    ) -> None:
        collect_dropped_graphs()
        self.graph = new_graph(name)
        self.budget = Budget(max_bytes)
        self.sources = SourceFinder(*packages)
        self.scopes = ScopeTree(self.graph)
        self.failures = Failures()
        self.missing_edges = MissingEdges(self.graph)
        self.turn = Turn()
        self.hooks = Patcher()
        """What hears the framework. It is removed before the graph is finished."""
        self.patcher = Patcher()
        """What is put back at the very end."""
        self.generators = Generators(self.turn, self.patcher)
        self.observers: list[Observer] = []
        self.unheard: Callable[[], AbstractContextManager[Any]] = nullcontext
        """A block in which the recorder hears no op."""
        self.edits: Edits | None = None
        self.stopwatch: Stopwatch | None = None
        self.skips_backward = False
        self.checksums: dict[Node, int] | None = None
        """Of leaves that may not be kept, where a later run will ask. Statistics miss an order."""
        self.leaf_names: dict[Node, str] = {}
        """As first given. Those of a lone model's weights are shortened at the end."""
        self._library = library
        self._stack: list[Scope] = []
        self._names: dict[int, tuple[Kind, str, Any]] = {}
        self._outputs: dict[str, Value] = {}
        self._output_repeats: dict[str, int] = {}

    @contextmanager
    def recording(self, recorder: Listener) -> Iterator[None]:
        """However the block ends, the graph is whole and no hook stays installed."""
        error, around = None, Patcher()
        self.patcher.on_close(around.close)  # In case an interrupt keeps this block from ending.
        with around:
            around.enter(self.graph.editor.batch())
            around.enter(patient_collector())
            around.on_close(self.hooks.close)
            try:
                with self.hooks:
                    recorder.install()
                    yield
            except BaseException as raised:
                error = raised
                raise
            finally:
                self._finish(recorder, error if isinstance(error, Exception) else None)
                del error

    def keep_first(self, keep: Keep | None) -> None:
        if keep is not None:
            self.observers.append(Selection(self.graph, self.scopes, self.budget, keep))

    def call(self, op: str, inputs: Sequence[Value], attrs: Any = None) -> OpCall:
        """A call from the user's current line, inside the scopes that `inside` has opened."""
        return OpCall(op, inputs, attrs, self.sources.here(), tuple(self._stack))

    def run_op(self, call: OpCall, execute: Callable[[], Any]) -> Any:
        """Every op of the user's runs through here."""
        if self.observers:
            self._tell("before_op", call)
        try:
            return execute() if self.stopwatch is None else self.stopwatch.time(call, execute)
        except Exception as error:
            call.describe()
            self.failures.note(error, call)
            raise

    def add_op(self, call: OpCall, tensors: Sequence[Tensor] = (), kind: Kind = "op") -> Node:
        scope = self.scopes.resolve(call.where)
        node = self.graph.editor.add_node(
            kind, call.op, call.inputs, tensors, attrs=call.attrs, source=call.source
        )
        scope.members.append(node)
        if self.stopwatch is not None:
            self.stopwatch.note_node(call, node)
        if self.observers:
            self._tell("on_node", node, scope)
        return node

    def add_leaf(self, kind: Kind, name: str, array: Any) -> Value:
        return self.add_held_leaf(
            kind, name, self.hold(array), lambda: self._library.to_numpy(array)
        )

    def add_held_leaf(
        self, kind: Kind, name: str | None, tensor: Tensor, read: Callable[[], Any] | None
    ) -> Value:
        """`read` gives the elements as a NumPy array, where that is cheap."""
        node = self.graph.editor.add_node(kind, kind, (), [tensor], name=name)
        if read and self.checksums is not None and (tensor.is_summary or isinstance(tensor, Offer)):
            with self.unheard():
                self.checksums[node] = zlib.crc32(read().tobytes())
        self.leaf_names[node] = node.name
        if self.observers:
            self._tell("on_node", node, None)
        return node.output

    def set_gradient(self, value: Value, tensor: Tensor) -> None:
        value.grad_tensor = tensor
        if self.observers:
            self._tell("on_gradient", value)

    def note_return(self, scope: ScopeCall | None, values: Sequence[Value]) -> None:
        """A scope in which no op ran has no call."""
        if scope is not None:
            scope.returned = list(values)
            if self.observers:
                self._tell("on_return", scope)

    def hold(self, array: Any) -> Tensor:
        return self.budget.hold(array, self._library)

    def name_array(self, kind: Kind, name: str, array: Any) -> None:
        """Say what to call an array of the user's, should the code turn out to read it."""
        self._names.setdefault(id(array), (kind, name, array))

    def name_of(self, array: Any) -> tuple[Kind, str] | None:
        known = self._names.get(id(array))
        return None if known is None else known[:2]

    def named_arrays(self) -> list[Any]:
        return [array for _, _, array in self._names.values()]

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        self._stack.append(scope)
        try:
            yield
        except Exception as error:
            self.failures.note(error, OpCall("raise", where=tuple(self._stack)))
            raise
        finally:
            self._stack.pop()

    def add_output(self, value: Value, name: str) -> None:
        """A model that is called twice, or a loss that is scaled, would repeat a name."""
        name = unique_name(name, "_", 1, self._outputs, self._output_repeats)
        self._outputs[name] = value
        self.graph.editor.add_output(value, name)
        self._tell("on_output", value)

    def add_loss(self, value: Value) -> None:
        add_pass(self.graph, value)
        if value not in self._outputs.values():
            self.add_output(value, "loss")

    def note(self, text: str) -> None:
        if text not in self.graph.notes:
            self.graph.notes.append(text)

    def note_exit(self, value: Value | None = None) -> None:
        """The user's current line takes the numbers out of an array."""
        self.missing_edges.note_read(self.sources.here(), value)

    def _tell(self, event: str, *arguments: Any) -> None:
        for observer in self.observers:
            with self.unheard():
                getattr(observer, event)(*arguments)

    def _finish(self, recorder: Listener, error: Exception | None) -> None:
        recorder.attempt(recorder.end_run)
        recorder.attempt(self.missing_edges.finish)
        if error is not None:
            recorder.attempt(lambda: self._add_failure(recorder, error))
        self.failures.clear()
        recorder.attempt(self.scopes.build_clusters)
        recorder.attempt(lambda: recorder.finish(error))
        if self.graph.error is not None:
            self.graph.editor.add_output(self.graph.error.node.output)
        self._names.clear()
        recorder.attempt(lambda: self._tell("finish"))
        if self.budget.has_refused or self.budget.makes_offers:
            update_note(self.graph.notes, unkept_in(self.graph.nodes), has_call=False)
        note_graph(self.graph, self.budget.used)

    def _add_failure(self, recorder: Listener, error: Exception) -> None:
        call = self.failures.call_behind(error) or OpCall("raise", where=())
        if call.op == "raise":
            call.source = self.sources.of_error(error) or self.sources.here()
            call = recorder.explain(error, call)
        node = self.add_op(call, kind="statement" if call.op == "raise" else "op")
        self.graph.error = Failure(node, message_of(error))
