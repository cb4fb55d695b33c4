"""The backward pass: the chain rule, applied to each node after all the nodes that use it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isnan
from operator import attrgetter
from typing import TYPE_CHECKING

from microbp.support.nan import blame

if TYPE_CHECKING:
    from microbp.value import Value


def backward(output: Value) -> None:
    """Leaves add up their gradients, so zero them between updates. Other nodes are overwritten."""
    nodes = topological(output)
    if isnan(output.data):
        raise FloatingPointError(f"backward() from a NaN: {blame(nodes)}")
    grads = gradients(nodes)
    for node in nodes:
        if node.op is None:
            node.grad += grads.get(node, 0.0)
        else:
            node.grad = grads.get(node, 0.0)


def gradients(nodes: Sequence[Value]) -> dict[Value, float]:
    """∂output/∂node for each node that a gradient reaches. The output is the last of `nodes`."""
    grads = {nodes[-1]: 1.0}
    for node in reversed(nodes):
        upstream = grads.get(node)  # complete, since every node that uses this one has had its turn
        if upstream is not None and node.op is not None:
            for x, local in zip(node.operands, node.slopes):
                if local is not None:
                    grads[x] = grads.get(x, 0.0) + upstream * local
    return grads


def topological(*outputs: Value, stop: Callable[[Value], bool] | None = None) -> list[Value]:
    """The outputs and all the nodes that they were computed from, each after its inputs.

    The search goes no further back than a node for which `stop` is true.
    """
    seen = set(outputs)
    nodes = list(seen)
    for node in nodes:  # the list grows as we go, so a deep graph needs no recursion
        if stop is None or not stop(node):
            for x in node.operands:
                if type(x) is not float and x not in seen:  # a float is a constant, not a node
                    seen.add(x)
                    nodes.append(x)
    return sorted(nodes, key=attrgetter("order"))  # a node is always made after its inputs
