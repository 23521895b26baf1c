"""One rank of a two-process job: `python ranks.py RANK FOLDER`."""

import copy
import datetime
import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import graphwidget as gw

if torch.__version__ < "2.6":
    from torch.distributed._tensor import DTensor, Partial, Shard, init_device_mesh
else:
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import DTensor, Partial, Shard, init_device_mesh


def collectives():
    return dist.group.WORLD._get_sequence_number_for_group()


def main(rank, folder):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 2))
    parallel, x = nn.parallel.DistributedDataParallel(model), torch.randn(3, 4)
    if rank == 1:
        model[2].weight.data.mul_(3)
    with gw.record(parallel) as graph:
        parallel(x).square().sum().backward()
    graph.save(folder / f"rank{rank}.gw")

    mesh = init_device_mesh("cpu", (2,))
    shard = DTensor.from_local(torch.full((2, 3), rank + 1.0), mesh, [Shard(0)]).requires_grad_()
    summand = DTensor.from_local(torch.full((2,), rank + 1.0), mesh, [Partial()])
    before = collectives()
    gw.trace(parallel, x, backward=lambda y: y.sum())
    graph = gw.trace(
        lambda a, b: (a * 2, b.detach()), (shard, summand), backward=lambda y: y[0].to_local().sum()
    )
    report = {
        "placements": [value.placement for value in graph.outputs[:2]],
        "data": graph["mul"].output.data.tolist(),
        "grad": graph["a"].output.grad_stats.mean,
        "summand": graph["b"].output.stats.mean,
        "collectives": collectives() - before,
    }
    (folder / f"rank{rank}.json").write_text(json.dumps(report))


def sharded(rank, folder):
    """Both ranks get the same batch, so the averaged gradients equal one process's."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(1100, 1100), nn.Tanh(), nn.Linear(1100, 8), nn.Linear(8, 2))
    plain, x, mesh = copy.deepcopy(model), torch.randn(3, 1100), init_device_mesh("cpu", (2,))
    for module in (model[0], model[2], model):
        fully_shard(module, mesh=mesh)

    def save(name, capture):
        for kind, subject in (("sharded", model), ("plain", plain)):
            graph = capture(subject)
            if rank == 0:
                graph.save(folder / f"{name} {kind}.gw")

    def train(subject):
        optimizer = torch.optim.SGD(subject.parameters(), lr=0.01)
        with gw.record(subject) as graph:
            for _ in range(2):
                subject(x).square().sum().backward()
                optimizer.step()
                optimizer.zero_grad()
        return graph

    save("trace", lambda subject: gw.trace(subject, x))
    save("summaries", lambda subject: gw.trace(subject, x, max_bytes=0))
    save("backward", lambda subject: gw.trace(subject, x, backward=lambda y: y.square().sum()))
    save("record", train)
    for weight, expected in zip(model.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(weight.full_tensor(), expected)


if __name__ == "__main__":
    own_rank, shared = int(sys.argv[1]), Path(sys.argv[2])
    store = dist.FileStore(str(shared / "store"), 2)
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("gloo", store=store, rank=own_rank, world_size=2, timeout=timeout)
    main(own_rank, shared)
    if torch.__version__ >= "2.6":  # Until then FSDP2 needs CUDA.
        sharded(own_rank, shared)
    dist.barrier()
    dist.destroy_process_group()
