"""The loss of one sample. Each is one node, with the outputs as a and the targets as b."""

from collections.abc import Sequence
from operator import sub
from typing import Any

from microbp.nn.lookup import one_hot
from microbp.nn.sample import as_nodes
from microbp.ops import Op, dot, log, shifted_exp, sigmoid, softmax, softplus, total, where
from microbp.support.arguments import NEEDS_PROBABILITIES
from microbp.support.operand import Rule
from microbp.support.watching import tracer
from microbp.value import Value


def _each(rule: Rule) -> Rule:
    """A partial for a loss that is a sum of terms, from the partial of one term."""
    return lambda a, b, y: list(map(rule, a, b))


def _squares(z: Sequence[Any], t: Sequence[Any], factor: float = 1.0) -> Any:
    return total(factor * e * e for e in map(sub, z, t))  # z − t is the partial too


def _logistic(s: Any, t: Any) -> Any:
    return t * softplus(-s) + (1 - t) * softplus(s)


def _softmax_slopes(s: Sequence[Any], t: Sequence[Any], y: Any) -> list[Any]:
    """(Σ t)·p − t, where Σ t is 1 for a one-hot target. It is scaled so as not to overflow."""
    scale = 2.0 ** (len(t) - 1).bit_length()
    share, p = total(t_k * (1 / scale) for t_k in t), softmax(s)
    # For a confident class, 1 − p would lose its digits. It is the sum of the other classes.
    rest = share * total(where(p_k > 0.5, 0.0, p_k) for p_k in p)
    return [
        where(p_k > 0.5, scale * (share - t_k * (1 / scale) - rest), share * (scale * p_k) - t_k)
        for p_k, t_k in zip(p, t, strict=True)
    ]


def _half_surprises(s: Sequence[Any]) -> list[Any]:
    """−½·ln softmax(s). Halved, and from the largest score, so that no score is too large."""
    top, es = shifted_exp(list(s))
    rest = 0.5 * log(total(es))
    return [rest + (0.5 * top - 0.5 * s_k) for s_k in s]


# fmt: off
HALF_SQUARED = Op("squared_error", lambda z, t: _squares(z, t, 0.5),
                  _each(lambda z, t: z - t), _each(lambda z, t: t - z),
                  formula="1 / 2 * sum((b - a)**2); -(b - a); b - a", lists=2)
SQUARED = Op("squared_distance", _squares,
             _each(lambda z, t: 2 * (z - t)), _each(lambda z, t: 2 * (t - z)),
             formula="sum((b - a)**2); -2 * (b - a); 2 * (b - a)", lists=2)
SIGMOID_ENTROPY = Op("sigmoid_cross_entropy", lambda s, t: total(map(_logistic, s, t)),
                     _each(lambda s, t: (1 - t) * sigmoid(s) - t * sigmoid(-s)),
                     _each(lambda s, t: -s),
                     formula="-sum(b * log(sigmoid(a)) + (1 - b) * log(1 - sigmoid(a))); "
                             "sigmoid(a) - b; -a", lists=2)
SOFTMAX_ENTROPY = Op("softmax_cross_entropy", lambda s, t: 2 * dot(t, _half_surprises(s)),
                     _softmax_slopes, lambda s, t, y: [2 * h for h in _half_surprises(s)],
                     formula="-sum(b * log(softmax(a))); sum(b) * softmax(a) - b; -log(softmax(a))",
                     lists=2)
# fmt: on


def _loss(op: Op, outputs: Any, targets: Any) -> Value:
    z, t = as_nodes("outputs", outputs, None), as_nodes("targets", targets, "target")
    if op is SOFTMAX_ENTROPY and len(t) == 1 < len(z):
        t = one_hot(t[0], len(z))
    if len(z) != len(t) or not z:
        hint = "; write a class as a one-hot list" if len(t) == 1 else ""
        raise ValueError(f"got {len(z)} output(s) and {len(t)} target(s){hint}")
    if op in (SIGMOID_ENTROPY, SOFTMAX_ENTROPY):
        _check_cross_entropy(op, z, t)
    return op(*z, *t)


def _check_cross_entropy(op: Op, scores: list[Value], targets: list[Value]) -> None:
    """Each of these mistakes would train to nothing, with no sign of why."""
    if op is SOFTMAX_ENTROPY and len(scores) == 1:
        raise ValueError("the softmax of one score is always 1: give the network an output for "
                         "each class, or use sigmoid_cross_entropy")  # fmt: skip
    if all(s.op is sigmoid for s in scores):
        raise ValueError(f"{op} takes raw scores, but these have been through a sigmoid already: "
                         'build the network with output="linear"')  # fmt: skip
    if watch := tracer.get():  # the caller has all the rows, and checks them
        watch.probabilities += targets
    elif outside := [t.data for t in targets if t.data < 0 or t.data > 1]:
        raise ValueError(f"a target is {outside[0]:g}, but {NEEDS_PROBABILITIES}")


def squared_error(outputs: Any, targets: Any, half: bool = True) -> Value:
    """½‖t − z‖², or ‖t − z‖² given `half=False`."""
    return _loss(HALF_SQUARED if half else SQUARED, outputs, targets)


def sigmoid_cross_entropy(outputs: Any, targets: Any) -> Value:
    """−Σ t·ln σ(s) + (1 − t)·ln(1 − σ(s)), for raw scores s: use `output="linear"`."""
    return _loss(SIGMOID_ENTROPY, outputs, targets)


def softmax_cross_entropy(outputs: Any, targets: Any) -> Value:
    """−Σ t·ln softmax(s), for raw scores s: use `output="linear"`.

    The target is a class's number, from 0, or a list t with a probability for each class.
    """
    return _loss(SOFTMAX_ENTROPY, outputs, targets)


LOSSES: dict[str, Rule] = {
    loss.__name__: loss for loss in (squared_error, sigmoid_cross_entropy, softmax_cross_entropy)
}
