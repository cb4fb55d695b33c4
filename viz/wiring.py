"""A record's graph as arrays, so that a million nodes fold in seconds.

A node is its position in `record.nodes`, so an input is always smaller than its consumer.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp import Value
from microbp.backward import CLOSED
from microbp.explain.record import Record

Array = NDArray[Any]


class Wiring:
    """Edge e runs from `source[e]` to `target[e]`. Edges are sorted by target."""

    def __init__(self, record: Record) -> None:
        self.record, self.nodes = record, record.nodes
        self.index = index = {node: i for i, node in enumerate(self.nodes)}
        ends: list[int] = []
        numbers: list[float | None] = []
        for target, node in enumerate(self.nodes):
            if node.op is not None:
                for position, x, local, contribution, passes in record.flows(node):
                    ends += index[x], target, position, passes, local is CLOSED
                    numbers += local, contribution
        self.source, self.target, self.position, passes, closed = (
            np.array(ends, int).reshape(-1, 5).T
        )
        self.passes, self.closed = passes.astype(bool), closed.astype(bool)
        self.local, self.flow = np.array(numbers, float).reshape(-1, 2).T

    @cached_property
    def first_use(self) -> Array:
        """Each node's oldest consumer. Once that has had its step, the node's gradient is whole."""
        first = np.full(len(self.nodes), len(self.nodes))
        np.minimum.at(first, self.source, self.target)
        return first

    @cached_property
    def leaves(self) -> Array:
        return np.flatnonzero([node.op is None for node in self.nodes])

    @cached_property
    def roles(self) -> Array:
        """A role for each of `leaves`, with biases told apart from other weights."""
        biases = {unit.bias for unit in self.record.neurons}
        leaves = (self.nodes[i] for i in self.leaves.tolist())
        return np.array(["bias" if x in biases else self.record.role(x) for x in leaves], "U9")

    def downstream(self, leaf: int) -> Array:
        """Whether each node lies on a path from the leaf to the output."""
        reached = [False] * len(self.nodes)
        reached[leaf] = True
        for source, target in zip(self.source.tolist(), self.target.tolist(), strict=True):
            if reached[source]:
                reached[target] = True
        return np.array(reached)


def exceeds(subject: Value | Record, operations: int, edges: int) -> bool:
    """Whether the graph is larger than this. It looks no further, so a refusal is quick."""
    output = subject if isinstance(subject, Value) else Record.of(subject).output
    todo, seen, count = [output], {output}, 0
    for node in todo:  # the list grows as we walk it
        count += len(inputs := node.inputs)
        if count > edges or len(todo) > operations:
            return True
        fresh = dict.fromkeys(x for x in inputs if x.op is not None and x not in seen)
        seen.update(fresh)
        todo += fresh
    return False


def split_by(keys: Array) -> list[Array]:
    """The positions of each distinct key, smallest key first."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
