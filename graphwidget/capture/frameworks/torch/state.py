"""The parts of one recording of PyTorch code, which its hooks share."""

from collections.abc import Callable
from typing import Any

import torch

from graphwidget.capture.core.failures import message_of
from graphwidget.capture.core.own_errors import warn
from graphwidget.capture.core.session import Session
from graphwidget.capture.frameworks.torch.autograd.gradients import Gradients
from graphwidget.capture.frameworks.torch.backward import BackwardPasses
from graphwidget.capture.frameworks.torch.bindings import Bindings
from graphwidget.capture.frameworks.torch.call_sites import CallSites
from graphwidget.capture.frameworks.torch.evidence.ops import OpEvidence
from graphwidget.capture.frameworks.torch.evidence.updates import UpdateLog
from graphwidget.capture.frameworks.torch.modules import ModuleTracker
from graphwidget.capture.frameworks.torch.rollback import Restorer
from graphwidget.capture.frameworks.torch.storage import Keeper
from graphwidget.capture.frameworks.torch.weight_updates import WeightUpdates
from graphwidget.capture.frameworks.torch.write_guards import Guards
from graphwidget.model.facts.evidence import Write
from graphwidget.progress import Progress
from graphwidget.tensors.torch.compat import unobserved


class RecordingState:
    def __init__(self, session: Session, model: Any, restorer: Restorer | None) -> None:
        self.session = session
        self.graph = graph = session.graph
        self.restorer = restorer
        self.sites = CallSites(session.sources)
        self.keeper = Keeper(session.budget)
        self.gradients = Gradients(session, self.keeper, self.guarded)
        on_new_module = restorer.save_module if restorer else None
        self.modules = ModuleTracker(session.scopes, model, on_new_module)
        self.bindings = Bindings(session, self.keeper, self.gradients, self.modules)
        self.evidence, self.update_log = OpEvidence(session, self.modules), UpdateLog()
        self.bindings.on_leaf = self.evidence.note_leaf
        self.guards = Guards(self.keeper, self.bindings, self.modules, restorer)
        self.passes = BackwardPasses(self.gradients, self.bindings, session, self.guards, restorer)
        self.updates = WeightUpdates(graph, self.keeper, self.modules)
        # While paused, ops make no nodes, but what is kept is still saved from their writes.
        self.paused = False
        # After a failure of its own, the recorder only lets the user's code run.
        self.has_given_up = False
        # Whether `trace` has replaced arguments with copies that require a gradient.
        self.has_stand_ins = False
        self.after_backward: Callable[[], None] | None = None
        self.progress: Progress | None = Progress("Recording", "ops")

    def guarded(self, hook: Callable[..., Any]) -> Callable[..., Any]:
        """For a hook that the user's code will run: its failure ends the recording alone."""

        def run(*args: Any) -> Any:
            try:
                return None if self.has_given_up else hook(*args)
            except Exception as error:
                return self.give_up(error)

        return run

    def update_unseen(self, tensors: list[torch.Tensor], optimizer: str | None = None) -> None:
        """Call before an update of weights or buffers that makes no node."""
        if not tensors:
            return
        write = Write(self.graph.editor.next_id, optimizer, self.session.sources.here())
        for tensor in tensors:
            self.evidence.note_write(self.keeper.memory_of(tensor), write)
            self.guards.before_write(tensor)
            self.bindings.note_update(tensor)
            self.gradients.leaves.pop(id(tensor), None)

    def give_up(self, error: Exception) -> None:
        """`trace` raises instead: it would otherwise go on to change the model unguarded."""
        if self.restorer is not None:
            raise error
        self.has_given_up = self.paused = True
        message = f"graphwidget stopped recording after an error of its own: {message_of(error)}"
        self.graph.notes.append(f"{message}. Later ops and gradients are missing.")
        warn(f"{message}. Your code goes on as usual.")
        with unobserved():
            self.keeper.finish()
