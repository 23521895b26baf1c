"""The rules, and which of them are mere symptoms of others."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphwidget.analysis.blame import Finding
from graphwidget.analysis.diagnoses.report import Findings
from graphwidget.analysis.diagnoses.rules import (
    backward_twice,
    broadcast,
    cut_gradient,
    dead_units,
    exploding_gradient,
    future_leak,
    index_range,
    loss_input,
    lost_update,
    mismatch,
    mixed_batch,
    nonfinite,
    not_optimized,
    overwritten,
    raised,
    saturated,
    stale_gradient,
    train_mode,
    unused_parameter,
    vanishing_gradient,
)
from graphwidget.analysis.diagnoses.run import NoEvidenceError, Rerun, Run
from graphwidget.errors import InvalidTypeError, InvalidValueError, suggestion
from graphwidget.model import Graph


class Rule(NamedTuple):
    check: Callable[[Run], Iterable[Finding]]
    follows_from: tuple[str, ...] = ()
    """It is left out where one of these has an error or a warning."""


_PROBES = ("mixed-batch", "future-leak")

RULES = {
    "index-range": Rule(index_range.check),
    "overwritten": Rule(overwritten.check),
    "backward-twice": Rule(backward_twice.check),
    "loss-input": Rule(loss_input.check),
    "mismatch": Rule(mismatch.check),
    "nonfinite": Rule(nonfinite.check),
    "cut-gradient": Rule(cut_gradient.check),
    "broadcast": Rule(broadcast.check),
    "mixed-batch": Rule(mixed_batch.check),
    "future-leak": Rule(future_leak.check),
    "not-optimized": Rule(not_optimized.check),
    "stale-gradient": Rule(stale_gradient.check),
    "train-mode": Rule(train_mode.check),
    "dead-units": Rule(dead_units.check, ("nonfinite",)),
    "exploding-gradient": Rule(exploding_gradient.check),
    "saturated": Rule(saturated.check, ("nonfinite", "exploding-gradient")),
    "vanishing-gradient": Rule(vanishing_gradient.check, ("dead-units", "saturated")),
    "lost-update": Rule(lost_update.check, ("nonfinite", "vanishing-gradient", "saturated")),
    "unused-parameter": Rule(unused_parameter.check),
    "raised": Rule(raised.check),
}


def diagnose(graph: Graph, rerun: Rerun | None, causal: bool, ignore: Iterable[str]) -> Findings:
    """With `rerun`, the probes run. Without, they report what they last found on this graph."""
    ignored = _checked_names(ignore)
    run = Run(graph, rerun, causal)
    unchecked = {}
    for name, rule in RULES.items():
        if name in ignored and name in _PROBES:
            continue
        causes = [f.rule for f in run.found if f.rule in rule.follows_from and f.severity != "note"]
        try:
            if causes:
                raise NoEvidenceError(f"Fix the {causes[0]} finding first.")
            with np.errstate(all="ignore"):
                for finding in rule.check(run):
                    run.found.append(replace(finding, rule=name))
        except NoEvidenceError as lack:
            unchecked[name] = str(lack)
        except Exception as error:  # A file may hold anything, and a view must still open.
            unchecked[name] = f"It failed on this graph ({type(error).__name__}: {error})."
    # Ignored rules have run too, lest their causes come back as symptoms under other names.
    found = (finding for finding in run.found if finding.rule not in ignored)
    return Findings(found, {name: why for name, why in unchecked.items() if name not in ignored})


def _checked_names(ignore: Iterable[str]) -> set[str]:
    if not isinstance(ignore, Iterable):
        raise InvalidTypeError(f"ignore must be a list of rules, got {ignore!r}.")
    names = [ignore] if isinstance(ignore, str) else list(ignore)
    for name in names:
        if not isinstance(name, str) or name not in RULES:
            hint = suggestion(str(name), RULES) or f" The rules are {', '.join(RULES)}."
            raise InvalidValueError(f"There is no rule {name!r} to ignore.{hint}")
    return set(names)
