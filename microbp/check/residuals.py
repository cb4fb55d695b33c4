"""How much error a model has left, on a scale that does not depend on the data's units.

Where the outputs are right already, there should be next to no gradient, and that is no fault.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from microbp import ops
from microbp.graph import Graph, Node, is_loss
from microbp.nn.losses import HALF_SQUARED, SQUARED

FITTED = 0.02  # with no more than this unexplained, the outputs count as right
COIN = 0.25  # the variance of a target that is 0 or 1, evenly


def unexplained(graph: Graph) -> float:
    """The squared error over that of the best constant: 0 is perfect, and 1 has learnt nothing.

    It is infinite where the loss has no outputs and targets to be seen, and is not plainly met.
    """
    by_output: dict[Any, list[tuple[float, float, bool]]] = defaultdict(list)
    for key, residual, target, bounded in _residuals(graph):
        by_output[key].append((residual, target, bounded))
    if not by_output:
        loss = graph.output.value / graph.samples
        in_nats = any(node.op in (ops.log, ops.softplus, ops.log_sum_exp) for node in graph.nodes)
        return 0.0 if loss == 0 or (in_nats and 0 < loss < FITTED) else math.inf
    errors, spreads, sizes = [], [], []  # these are combined by hypot, which cannot overflow
    for rows in by_output.values():
        mean = sum(target - rows[0][1] for _, target, _ in rows) / len(rows) + rows[0][1]
        errors += [residual for residual, _, _ in rows]
        spreads += [target - mean for _, target, _ in rows]
        sizes += [COIN**0.5 if bounded else target for _, target, bounded in rows]
    error = math.hypot(*errors)
    scale = math.hypot(*spreads) or math.hypot(*sizes)  # one sample has no spread
    return ops.square(ops.divide(error, scale)) if error else 0.0


def _residuals(graph: Graph) -> Iterator[tuple[Any, float, float, bool]]:
    """(which output, output − target, target, whether the output is bounded) for each pair."""
    for node in graph.operations:
        if is_loss(node):
            n, squared = len(node.operands) // 2, node.op in (HALF_SQUARED, SQUARED)
            for j, z in enumerate(node.operands[:n]):
                t = node.numbers[n + j]
                # A cross-entropy's slope is the probability less the target.
                residual = node.numbers[j] - t if squared else node.slopes[j] or 0.0
                yield j, residual, t, not squared or _is_bounded(z)
        elif (difference := _size_of(node)) is not None and difference.op is ops.subtract:
            computed = [isinstance(x, Node) and x.op is not None for x in difference.operands]
            if computed.count(True) == 1:
                i = computed.index(True)
                z, t = difference.operands[i], difference.numbers[1 - i]
                yield None, difference.value, t, _is_bounded(z)


def _size_of(node: Node) -> Node | None:
    """x, if the node is x², x·x or |x|."""
    twice = node.op is ops.multiply and node.operands[0] is node.operands[1]
    return node.operands[0] if twice or node.op in (ops.square, ops.absolute) else None


def _is_bounded(z: Any) -> bool:
    return isinstance(z, Node) and z.op in (ops.sigmoid, ops.tanh)
