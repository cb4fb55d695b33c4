"""One step of gradient descent on a frozen graph, and the loss after it where that is known."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from microbp import ops
from microbp.graph.graph import Graph
from microbp.graph.node import Node
from microbp.support.arguments import real


class Update(NamedTuple):
    lr: float
    weights: dict[Node, float]  # their new values
    values: dict[Node, float] | None  # each operation's, if the graph determines them
    why_unknown: str = ""


def replay(graph: Graph, moved: Mapping[Node, float]) -> dict[Node, float]:
    """The forward pass again, with new values for some nodes. Other leaves are as recorded."""
    values = dict(moved)
    for node in reversed(graph.operations):
        if node not in moved and node.op is not None:
            try:
                values[node] = node.op.value(tuple(map(values.get, node.operands, node.numbers)))
            except (ArithmeticError, ValueError):  # a user's op may raise outside its domain
                values[node] = math.nan
    return values


def update(graph: Graph, lr: float) -> Update:
    lr = real("the step size lr", lr, positive=True)
    weights = {w: w.value - lr * (w.grad or 0.0) for w in graph.weights}
    values = replay(graph, weights)
    why = _why_unknown(graph, values)
    return Update(lr, weights, None if why else values, why)


def _why_unknown(graph: Graph, new: dict[Node, float]) -> str:
    """Why the code, run again on the new weights, might not do what the graph does."""
    output, advice = graph.output, "Write maximum or where to keep both sides in the graph"
    if any(new.get(node, node.value) != node.value for node in graph.steering):
        did = "branched on, or read the .data of," if graph.from_script else "branched on"
        return f"the code {did} a value that the update changes, so a branch may flip. {advice}"
    if graph.output_test and graph.output_test.flips(new.get(output, output.value)):
        return f"the code branched on it, and the update would flip that branch. {advice}"

    def result(moved: Mapping[Node, float]) -> float:
        return replay(graph, moved).get(output, output.value)

    if repr(result({w: w.value for w in graph.weights})) != repr(output.value):
        return "a .data, or a number that an op's rule reads, was changed after it was computed"
    # Softmax detaches a shift that cancels. Any other detached number may move with the weights.
    detached = {node: node.value + 1 for node in graph.operations if node.op is ops.detach}
    if detached and not math.isclose(result(detached), output.value, abs_tol=1e-14):
        return "the graph does not say how its detached values depend on the weights"
    return ""
