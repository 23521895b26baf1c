"""Tells weights that are kept from learning on purpose: teachers, targets, frozen backbones."""

from collections import Counter
from collections.abc import Sequence

from graphwidget.analysis.diagnoses.flow import readers_of
from graphwidget.analysis.diagnoses.run import Run, ancestors
from graphwidget.analysis.diagnoses.values import has_gradient, is_float, size_of, unmoved
from graphwidget.analysis.ops import Category
from graphwidget.analysis.walks import breadth_first
from graphwidget.model import Node, Value
from graphwidget.model.facts import evidence as facts


def is_kept_in_eval(run: Run, weights: Sequence[Node]) -> bool:
    """Whether their modules are in eval mode while others train."""
    return all(map(facts.IN_EVAL.of, weights)) and not all(map(facts.IN_EVAL.of, run.weights))


def is_set_by_hand(run: Run, weight: Node) -> bool:
    """As a moving average is. A weight that was made during the run is only initialized."""
    if weight in run.wrapped:
        return False
    write = facts.WRITE.of(weight)
    if write is not None and write.optimizer is None:
        return True
    handles = [weight.output, *(r.output for r in weight.output.readers if r.op == "data")]
    return any(
        reader.overwrites is not None and reader.inputs[reader.overwrites] is handle
        for handle in handles
        for reader in handle.readers
    )


def are_twins(weights: Sequence[Node], others: Sequence[Node]) -> bool:
    """Whether `others` hold a copy of the network that `weights` make."""
    own = Counter(weight.output.shape for weight in weights)
    return not own - Counter(other.output.shape for other in others)


def is_target(run: Run, cut: Node, weights: Sequence[Node], learners: Sequence[Node]) -> bool:
    """Whether what the cut hands on is something for the learning weights to be measured against.

    That is so if it first meets them in a comparison, with no layer left to pass.
    """
    learning = _downstream(learners) & run.before_loss
    joins = _joins(run, cut, learning)
    if not joins:
        return False
    if any(run.is_layer(node) or node in run.before_layer for node in joins):
        return _feeds_a_critic(run, cut, joins)
    return all(_compares(run, join, learning, are_twins(weights, learners)) for join in joins)


def _downstream(nodes: Sequence[Node]) -> set[Node]:
    """The nodes through which these get their gradients."""

    def onward(node: Node) -> list[Node]:
        readers = (reader for value in node.outputs for reader in value.readers)
        return [r for r in readers if any(v.grad_tensor is not None for v in r.outputs)]

    return set(breadth_first(nodes, onward))


def _joins(run: Run, cut: Node, learning: set[Node]) -> list[Node]:
    def onward(node: Node) -> list[Node]:
        readers = (r for value in node.outputs for r in readers_of(value) if r in run.before_loss)
        return [] if node in learning else list(readers)

    return [node for node in breadth_first([cut], onward) if node in learning]


def _compares(run: Run, join: Node, learning: set[Node], has_twin: bool) -> bool:
    if run.is_a(join, Category.LOSS, "cosinesimilarity", "pairwisedistance", "cdist", "dist"):
        return True
    if size_of(join.output) == 1 and run.is_a(join, "add", "sub", "rsub", "stack"):
        return False  # A term of the loss that teaches nothing.
    if run.is_a(join, "add", "concat", "stack"):
        return False  # A branch of the model.
    if has_twin:
        return True
    # A target, a teacher's probabilities or a critic's advantages meet the learner's results, and
    # nothing is left to compare. A gate inside the model is still to meet the labels.
    return not any(_meets_labels(run, node, learning) for node in _downstream([join]) - {join})


def _meets_labels(run: Run, node: Node, learning: set[Node]) -> bool:
    if run.is_a(node, Category.LOSS):
        return True
    others = [v for v in node.inputs if v.producer not in learning and size_of(v) != 1]
    return run.is_a(node, "sub") and any(unmoved(v).producer.kind != "op" for v in others)


def _feeds_a_critic(run: Run, cut: Node, joins: list[Node]) -> bool:
    """Whether the layers that it enters judge real data too, as a GAN's discriminator does."""
    behind_cut = set(ancestors([cut]))
    made = set(breadth_first([cut], lambda n: [r for v in n.outputs for r in v.readers]))

    def is_real(value: Value) -> bool:
        origin = unmoved(value).producer
        is_data = origin not in made and origin not in behind_cut and origin not in run.from_weights
        return is_data and is_float(value) and value.shape == cut.output.shape

    for join in joins:
        weights = [v for v in join.inputs if v.producer.kind == "parameter" and has_gradient(v)]
        if any(call not in made and call in run.before_loss for w in weights for call in w.readers):
            return True
        sources = (unmoved(value, Category.DROPOUT).producer for value in join.inputs)
        batches = (node for node in sources if run.is_a(node, "concat"))
        for batch in batches:
            is_longer = (batch.output.shape or ())[1:] == (cut.output.shape or ())[1:]
            if is_longer and any(map(is_real, batch.inputs)):
                return True
    return False
