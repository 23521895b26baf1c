"""One run of a held call."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from graphwidget.capture.core.call import Call
from graphwidget.capture.core.edits import Edits, PlannedEdit
from graphwidget.capture.core.observer import Observer
from graphwidget.capture.core.op_keys import Key, OpKeys, leaf_key
from graphwidget.capture.core.patching import Patcher
from graphwidget.capture.core.recorder import Recorder
from graphwidget.capture.core.scopes import ScopeCall, ScopeTree
from graphwidget.capture.core.session import Session
from graphwidget.capture.reruns.start import Start
from graphwidget.model import Cluster, Graph, Node
from graphwidget.progress import Progress, reported_to

SetUp = Callable[[Session, OpKeys], None]


class Run:
    """All that stays of a session: enough to find each node again in a later run."""

    def __init__(
        self, recorder: type[Recorder], start: Start, plan: Sequence[PlannedEdit], session: Session
    ) -> None:
        self.recorder, self.start, self.plan = recorder, start, plan
        self.graph: Graph = session.graph
        self.seconds = 0.0
        self.modes: dict[str, bool] = {}
        """Whether each module was in training mode."""
        self.edit_origins: dict[Node, PlannedEdit] = {}
        self.leaf_names: dict[Node, str] = session.leaf_names
        self._missing_edges = session.missing_edges
        self.checksums: dict[Node, int] = {}
        session.checksums = self.checksums
        self._scopes: ScopeTree = session.scopes

    def reads_numbers(self) -> bool:
        return self._missing_edges.has_reads

    def note_modes(self) -> None:
        self.modes = {c.name: c.module.training for c in self._scopes.calls if c.module is not None}

    @property
    def keys(self) -> dict[Node, Key]:
        return self._op_keys.of

    def key_of_module_call(self, cluster: Cluster) -> Key | None:
        """None unless a hook reported what the call returned."""
        call = self._scopes.cluster_calls.get(cluster)
        is_hooked = call is not None and call.module is not None and call.returned
        return self._op_keys.of_scope(call) if call and is_hooked else None

    @cached_property
    def _op_keys(self) -> OpKeys:
        keys = OpKeys(self._scopes)
        scopes = (self._scopes.outside, *self._scopes.calls)
        homes: dict[Node, ScopeCall] = {node: scope for scope in scopes for node in scope.members}
        keys.of.update({node: leaf_key(name) for node, name in self.leaf_names.items()})
        for node in sorted(homes.keys() - self.leaf_names.keys(), key=lambda node: node.id):
            keys.on_node(node, homes[node])
        return keys

    def again(self, set_up: SetUp, more: Sequence[PlannedEdit] = (), **changes: Any) -> "Run":
        """With the same arguments, modes, random numbers and edits, and `more` edits."""
        progress = Progress("Running again", "nodes", len(self.graph))

        def set_up_counting(session: Session, keys: OpKeys) -> None:
            session.observers.append(_Counter(progress))
            set_up(session, keys)

        director = _Again(self.recorder, self.start, [*self.plan, *more], set_up_counting)
        # A recorder's own count knows no total.
        with progress, reported_to(lambda *_: None), Patcher() as undo:
            self.start.restore_arguments(undo.on_close)
            return director.run(self.start.call(director=director, **changes))


class _Counter(Observer):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_node(self, node: Node, scope: ScopeCall | None) -> None:
        self._progress.advance()


class _Director:
    """JAX may need two sessions for one call, and returns the graph of either."""

    def __init__(self, recorder: type[Recorder]) -> None:
        self._recorder = recorder
        self._runs: list[tuple[Run, Edits | None]] = []

    def run(self, call: Call) -> Run:
        began = time.perf_counter()
        graph = self._recorder.trace(call)
        run, edits = next(entry for entry in self._runs if entry[0].graph is graph)
        self._runs.clear()
        run.seconds = time.perf_counter() - began
        run.note_modes()
        if edits is not None:
            edits.check()
            run.edit_origins = edits.origins
        return run


class First(_Director):
    def __init__(
        self, recorder: type[Recorder], call: Call, set_up: Callable[[Session], None]
    ) -> None:
        super().__init__(recorder)
        self._call, self._set_up = call, set_up

    def begin(self, recorder: Recorder) -> None:
        start = Start(self._call, recorder)
        self._runs.append((Run(self._recorder, start, (), recorder.session), None))
        self._set_up(recorder.session)

    def ready(self, recorder: Recorder) -> None:
        pass


class _Again(_Director):
    def __init__(
        self, recorder: type[Recorder], start: Start, plan: Sequence[PlannedEdit], set_up: SetUp
    ) -> None:
        super().__init__(recorder)
        self._start, self._plan, self._set_up = start, plan, set_up

    def begin(self, recorder: Recorder) -> None:
        session = recorder.session
        self._start.restore_surroundings(recorder)
        keys = OpKeys(session.scopes)
        session.observers.append(keys)
        if self._plan:
            session.edits = Edits(session.graph, keys, session.generators, self._plan)
            session.observers.append(session.edits)
        self._runs.append((Run(self._recorder, self._start, self._plan, session), session.edits))
        self._set_up(session, keys)

    def ready(self, recorder: Recorder) -> None:
        self._start.restore_generators(recorder)
