"""Small models and loops for planting faults in."""

import contextlib
import itertools

import graphwidget as gw
from tests.capture.pytorch.helpers import nn, randn, torch

F = nn.functional
X, Y, LABELS = randn(32, 8), randn(32, seed=2), torch.arange(32) % 4


class Net(nn.Module):
    """Its forward is a function of the module and the arguments."""

    def __init__(self, forward, **parts):
        super().__init__()
        self.run = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *args):
        return self.run(self, *args)


def net(forward, **parts):
    """With layers `a` (8 to 16), `b` (16 to 16) and `head` (16 to 4)."""
    return Net(forward, a=nn.Linear(8, 16), b=nn.Linear(16, 16), head=nn.Linear(16, 4), **parts)


def mlp(depth=1, activation=nn.ReLU, width=32, out=4, std=None):
    sizes = [8, *[width] * depth, out]
    layers = [nn.Linear(a, b) for a, b in itertools.pairwise(sizes)]
    for layer in layers if std else ():
        nn.init.normal_(layer.weight, std=std)
    return nn.Sequential(*[part for layer in layers for part in (layer, activation())][:-1])


def classified(model, x=X, labels=LABELS):
    return gw.trace(model, x, backward=lambda y: F.cross_entropy(y, labels), errors="keep")


def traced(loss, *args):
    return gw.trace(loss, args, backward=True, errors="keep")


def recorded(step, model=None, times=1):
    with contextlib.suppress(RuntimeError), gw.record(model) as graph:
        for _ in range(times):
            step()
    return graph


def trained(model, optimizer, times=2, x=X, clear=None):
    def step():
        (clear or optimizer.zero_grad)()
        F.cross_entropy(model(x), LABELS).backward()
        optimizer.step()

    return recorded(step, model, times)


def alarms(findings):
    """The errors and warnings, once it is certain that no rule broke."""
    assert not [why for why in findings.unchecked.values() if "failed on this graph" in why]
    return [finding for finding in findings if finding.severity != "note"]
