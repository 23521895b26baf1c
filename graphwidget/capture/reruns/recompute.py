"""Fills in dropped values and gradients, if a second run proves to be the same as the first."""

from collections.abc import Sequence

from graphwidget.capture.core.budget import Offer
from graphwidget.capture.core.failures import message_of
from graphwidget.capture.core.keep.ledger import Place
from graphwidget.capture.core.observer import Observer
from graphwidget.capture.core.op_keys import OpKeys
from graphwidget.capture.core.scopes import ScopeCall
from graphwidget.capture.core.session import Session
from graphwidget.capture.reruns.differences import (
    changed_checksum,
    changed_code,
    changed_leaf,
    gap,
    rounding_of,
)
from graphwidget.capture.reruns.runs import Run
from graphwidget.errors import GraphWidgetError, InvalidValueError
from graphwidget.model import Node, Value
from graphwidget.model.unkept import bytes_of, unkept_in, update_note
from graphwidget.tensors import Tensor

UNBOUNDED = 1 << 62
# Earlier requests stay while all recomputed values together fit in this share of `max_bytes`.
RECOMPUTED_SHARE = 0.25


class Recomputer:
    def __init__(self, run: Run, max_bytes: int) -> None:
        self._run = run
        self._room = max_bytes * RECOMPUTED_SHARE
        # What each recomputed tensor took the place of, the oldest first.
        self._summaries: dict[Place, Tensor] = {}

    def recompute(self, values: Sequence[Value]) -> None:
        asked = [Place(value, field) for value in values for field in ("tensor", "grad_tensor")]
        places = [place for place in dict.fromkeys(asked) if _is_lost(place.get())]
        for value in values:
            if value.tensor.state == "absent":
                raise InvalidValueError(f"{value.name!r} had no numbers in the first run either.")
        found = self._fetch(places) if places else {}
        graph = self._run.graph
        with graph.editor.batch():
            for place, tensor in found.items():
                self._summaries[place] = _first(place)
                place.set(tensor)
                if apart := gap(self._summaries[place], tensor):
                    graph.notes.append(_rounding_note(place, apart))
            self._make_room(asked)
            update_note(graph.notes, unkept_in(graph.nodes), has_call=True)

    def _fetch(self, places: list[Place]) -> dict[Place, Tensor]:
        refills: list[_Refill] = []

        def set_up(session: Session, keys: OpKeys) -> None:
            session.budget.makes_offers = True
            session.skips_backward = all(place.field == "tensor" for place in places)
            refills.append(_Refill(self._run, keys, places))
            session.observers.append(refills[-1])

        try:
            later = self._run.again(set_up, max_bytes=UNBOUNDED)
        except Exception as error:
            cause = next((refill.change for refill in refills if refill.change), None)
            raise _refusal(places, cause or f"the call now raises {message_of(error)}") from error
        refill = next(r for r in refills if all(p.value in later.graph for p in r.twins.values()))
        if (
            cause := refill.change
            or changed_checksum(self._run, later)
            or changed_code(self._run, later)
        ):
            raise _refusal(places, cause)
        found = {}
        for place in places:
            tensor = refill.twins[place].get() if place in refill.twins else None
            if tensor is None or tensor.state not in ("kept", "live"):
                raise _refusal(places, f"the second run could not keep {_subject(place)}")
            first = _first(place)
            if first.description[:2] != tensor.description[:2] or (
                gap(first, tensor) > rounding_of(first)
            ):
                raise _refusal(
                    places,
                    f"{_subject(place)} has other statistics now, though the same ops ran. The "
                    "call may read state or random numbers that a trace does not see, or a weight "
                    "may have changed in a few elements",
                )
            found[place] = tensor
        # The second graph is garbage with cycles, which would hold these past their time.
        for twin in refill.twins.values():
            twin.set(Tensor(twin.value.tensor.description))
        return found

    def _make_room(self, asked: list[Place]) -> None:
        for place in asked:
            if place in self._summaries:
                self._summaries[place] = self._summaries.pop(place)
        size = sum(map(bytes_of, self._summaries.values()))
        notes = self._run.graph.notes
        for place in [place for place in self._summaries if place not in asked]:
            if size > self._room:
                place.set(self._summaries.pop(place))
                size -= bytes_of(_first(place))
                notes[:] = [note for note in notes if not note.startswith(_recomputed(place))]


class _Refill(Observer):
    """Keeps the wanted values alone, and takes no statistics. Leaves are checked as they come."""

    def __init__(self, first: Run, keys: OpKeys, places: list[Place]) -> None:
        self.twins: dict[Place, Place] = {}
        self.change: str | None = None
        self._keys, self._places = keys, set(places)
        self._earlier = {key: node for node, key in first.keys.items()}

    def on_node(self, node: Node, scope: ScopeCall | None) -> None:
        first = self._earlier.get(self._keys.of[node])
        if scope is None and first is not None and self.change is None:
            offer = node.output.tensor
            taken = offer.take() if isinstance(offer, Offer) else offer
            self.change = None if taken is None else changed_leaf(first, taken)
        for value in node.outputs:
            self._settle(Place(value, "tensor"))

    def on_gradient(self, value: Value) -> None:
        self._settle(Place(value, "grad_tensor"))

    def _settle(self, twin: Place) -> None:
        first, index = self._earlier.get(self._keys.of[twin.value.producer]), twin.value.index
        is_wanted = False
        if first is not None and index < len(first.outputs):
            place = Place(first.outputs[index], twin.field)
            if is_wanted := place in self._places:
                self.twins[place] = twin
        if isinstance(offer := twin.get(), Offer):
            twin.set((offer.take() if is_wanted else None) or Tensor(offer.description))


def _is_lost(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.state in ("dropped", "changed")


def _first(place: Place) -> Tensor:
    tensor = place.get()
    assert tensor is not None
    return tensor


def _subject(place: Place) -> str:
    return "the gradient of " * (place.field != "tensor") + repr(place.value.name)


def _recomputed(place: Place) -> str:
    return f"Recomputed, {_subject(place)} differs"


def _rounding_note(place: Place, apart: float) -> str:
    return (
        f"{_recomputed(place)} from the first run by {apart:.0e} of its largest element, "
        "as with kernels that are not deterministic."
    )


def _refusal(places: list[Place], cause: str) -> GraphWidgetError:
    return GraphWidgetError(
        f"Cannot recompute {places[0].value.name!r}: {cause}. The numbers would be those of "
        "another run. Trace again, with keep= for what you want to see."
    )
