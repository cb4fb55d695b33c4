"""A graph's edges as arrays, so that a million nodes fold in seconds.

A node is its `order`, so an input is always smaller than its consumer.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp.graph import Graph, Node

Array = NDArray[Any]
LEAF_ROLES = ["weight", "bias", "leaf", "input", "target"]


def orders(nodes: Iterable[Node]) -> Array:
    return np.fromiter(map(attrgetter("order"), nodes), int)


class Wiring:
    """Edge e runs from `source[e]` to `target[e]`. Edges are sorted by target."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.nodes = graph, graph.nodes
        operands = [node.operands for node in graph.nodes]
        slopes = list(chain.from_iterable([node.slopes for node in graph.nodes]))
        counts = np.fromiter(map(len, operands), int)
        every = map(getattr, chain.from_iterable(operands), repeat("order"), repeat(-1))
        source = np.fromiter(every, int, len(slopes))
        edges = np.flatnonzero(source >= 0)  # the other operands are constants
        self.source = source[edges]
        self.target = np.repeat(np.arange(len(counts)), counts)[edges]
        self.position = edges - (np.cumsum(counts) - counts)[self.target]
        self.local = np.array(slopes, float)[edges]  # which turns None into NaN
        self.closed = np.isnan(self.local)
        self.closed[self.closed] = [slopes[e] is None for e in edges[self.closed].tolist()]
        self.leaves = orders(graph.leaves)

        grads = [node.grad for node in graph.nodes]
        self.passes = np.array([grad is not None for grad in grads])[self.target] & ~self.closed
        with np.errstate(all="ignore"):
            self.flow = np.where(self.passes, np.array(grads, float)[self.target] * self.local, 0.0)

    @cached_property
    def first_use(self) -> Array:
        """Each node's oldest consumer. Once that has had its step, the node's gradient is whole."""
        first = np.full(len(self.nodes), len(self.nodes))
        np.minimum.at(first, self.source, self.target)
        return first

    @cached_property
    def roles(self) -> Array:
        """For each of `leaves`, its position in LEAF_ROLES."""
        biases = {unit.bias for unit in self.graph.neurons}
        roles = ["bias" if x in biases else self.graph.role(x) for x in self.graph.leaves]
        if not self.graph.neurons:  # the leaves of a plain function are its inputs
            roles = ["input" if role == "leaf" else role for role in roles]
        return np.fromiter(map(LEAF_ROLES.index, roles), int)

    def downstream(self, leaf: int) -> Array:
        """Whether each node lies on a path from the leaf to the output."""
        reached = [False] * len(self.nodes)
        reached[leaf] = True
        for source, target in zip(self.source.tolist(), self.target.tolist(), strict=True):
            if reached[source]:
                reached[target] = True
        return np.array(reached)


def split_by(keys: Array) -> list[Array]:
    """The positions of each distinct key, smallest key first."""
    small = keys.astype(np.min_scalar_type(keys.max(initial=0)))  # NumPy radix-sorts small ints
    order = np.argsort(small, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
