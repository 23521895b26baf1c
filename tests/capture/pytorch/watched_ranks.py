"""One rank of a watched two-process job: `python watched_ranks.py RANK FOLDER`."""

import copy
import datetime
import sys
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

import graphwidget as gw
from graphwidget.model import facts


def main(rank):
    torch.manual_seed(0)
    twin = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
    model, parallel = copy.deepcopy(twin), nn.parallel.DistributedDataParallel(twin)
    fully_shard(model[0])
    fully_shard(model)
    batches = torch.randn(8, 2, 3, 4)[:, rank]
    batches[6] = torch.nan

    def train(module):
        optimizer = torch.optim.SGD(module.parameters(), lr=0.1)
        with gw.watch(module, every=4) as view:
            for step, x in enumerate(batches):
                optimizer.zero_grad()
                module(x).square().mean().backward()
                optimizer.step()
                if step == 4:
                    graph = view.graph
                with torch.no_grad():
                    module(x)
        assert view.steps == (0, 4, 6), view.steps
        assert "Step 6 was not recorded" in view.first_nonfinite.find_nonfinite().message
        return graph

    sharded, replicated = train(model), train(parallel)
    assert any("this rank's shard" in note for note in sharded.notes)
    for name, _ in twin.named_parameters():
        value, expected = sharded[name].output, replicated[f"module.{name}"].output
        np.testing.assert_allclose(value.data, expected.data, rtol=1e-4)
        mean = torch.tensor(value.grad) / 2
        dist.all_reduce(mean)
        np.testing.assert_allclose(mean, expected.grad, rtol=1e-3, atol=1e-6)
        weight, grad = (np.split(array, 2)[rank] for array in (expected.data, expected.grad))
        ratio = 0.1 * np.linalg.norm(grad) / np.linalg.norm(weight)
        np.testing.assert_allclose(facts.UPDATE_RATIO.of(value), ratio, rtol=1e-3)


if __name__ == "__main__":
    store = dist.FileStore(str(Path(sys.argv[2], "store")), 2)
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group(
        "gloo", store=store, rank=int(sys.argv[1]), world_size=2, timeout=timeout
    )
    main(dist.get_rank())
    dist.barrier()
    dist.destroy_process_group()
