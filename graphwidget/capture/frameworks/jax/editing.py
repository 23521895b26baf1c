"""Makes the edits of a rerun, as steps that JAX differentiates."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from graphwidget.capture.core.edits import Edits
from graphwidget.capture.core.op_call import OpCall
from graphwidget.capture.core.session import Session
from graphwidget.capture.core.tape import Slot, Step, Tape
from graphwidget.capture.frameworks.jax.equations import is_floating
from graphwidget.capture.frameworks.jax.gradients import pull_back
from graphwidget.model.edits import EDIT_OP, Edit
from graphwidget.tensors import Description, library_of


def edited(session: Session, slot: Slot, tape: Tape | None) -> Slot:
    """The slot that later ops read in the place of `slot`."""
    edits = session.edits
    for edit in edits.take(slot.value) if edits else ():
        assert edits is not None and slot.value is not None
        replace = partial(_replaced, edits, edit, slot.value.tensor.description)
        with jax.core.eval_context():
            [array] = replace([slot.array])
            call = OpCall(EDIT_OP, [slot.value], edit.attrs, slot.value.producer.source)
            node = session.add_op(call, [session.hold(array)])
        new = Slot(node.output, array, is_floating(array))
        if tape is not None and new.active:
            pull = partial(_pullback, replace if edit.is_function else None, slot)
            tape.steps.append(Step(node, [slot], [new], pull))
        slot = new
    return slot


def _replaced(edits: Edits, edit: Edit, description: Description, arrays: list[Any]) -> list[Any]:
    [old] = arrays
    new = edits.result(edit, description, lambda: old)
    new = new if isinstance(new, jax.Array) else library_of(new).to_numpy(new)
    return [jnp.broadcast_to(jnp.asarray(new, old.dtype), old.shape)]


def _pullback(
    replace: Callable[[list[Any]], list[Any]] | None, slot: Slot, grads: list[Any]
) -> list[Any]:
    return pull_back(replace, [slot], grads) if replace and slot.active else [None]
