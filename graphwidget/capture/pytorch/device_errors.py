"""What a recording says when an accelerator fails or runs out of memory."""

import torch

from graphwidget.capture.failures import message_of
from graphwidget.capture.pytorch.keeping import Keeper
from graphwidget.model import Graph
from graphwidget.tensors.torch_transfers import synchronize

LATE_NOTE = (
    "CUDA may report an error late, so its cause can be an earlier op than the one that raised. "
    "To pin it to its op, start Python again with CUDA_LAUNCH_BLOCKING=1."
)


def await_devices(keeper: Keeper) -> None:
    """Raises what a kernel has left unreported."""
    for device in keeper.devices:
        synchronize(device)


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
        if graph.error is None:
            graph.notes.append(LATE_NOTE)
        else:
            graph.error = graph.error._replace(message=f"{graph.error.message}\n{LATE_NOTE}")
