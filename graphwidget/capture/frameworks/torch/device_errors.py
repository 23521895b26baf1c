"""What a recording says when a device fails, runs out of memory, or holds no values."""

import torch

from graphwidget.capture.core.failures import add_note, message_of
from graphwidget.capture.frameworks.torch.storage import Keeper
from graphwidget.model import Graph, Node
from graphwidget.tensors.torch.transfers import synchronize

LATE_NOTE = (
    "CUDA may report an error late, so its cause can be an earlier op than the one that raised. "
    "To pin it to its op, start Python again with CUDA_LAUNCH_BLOCKING=1."
)
META_NOTE = (
    "Tensors on the meta device have shapes but no values, and {op} needs values. "
    "The graph up to here is complete; for the rest, run the model on a real device."
)


def await_devices(keeper: Keeper) -> None:
    """Raises what a kernel has left unreported."""
    for device in keeper.devices:
        synchronize(device)
    keeper.devices.clear()


def note_device_errors(graph: Graph, keeper: Keeper, error: BaseException | None) -> None:
    """Call when the graph has its failure, if any."""
    has_failed = False
    try:
        await_devices(keeper)
    except RuntimeError as failure:
        has_failed = True
        graph.notes.append(
            f"The device has failed ({message_of(failure).splitlines()[0]}). "
            "Values that had not reached the host by then have no numbers."
        )
    if keeper.failure is not None and not has_failed:
        graph.notes.append(
            "Some values or gradients have no elements, or no statistics either, because keeping "
            f"them failed ({keeper.failure.splitlines()[0]})."
        )
    if has_failed or isinstance(error, torch.cuda.OutOfMemoryError):
        _append(graph, LATE_NOTE)
    if error is not None and graph.error and _lacks_values(graph.error.node, error):
        note = META_NOTE.format(op=graph.error.node.op)
        _append(graph, note)
        add_note(error, note)


def _lacks_values(node: Node, error: BaseException) -> bool:
    on_meta = node.kind == "op" and any(value.device == "meta" for value in node.inputs)
    return on_meta and (
        isinstance(error, NotImplementedError) or "meta tensor" in str(error).lower()
    )


def _append(graph: Graph, note: str) -> None:
    if graph.error is None:
        graph.notes.append(note)
    else:
        graph.error = graph.error._replace(message=f"{graph.error.message}\n{note}")
