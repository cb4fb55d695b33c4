"""A record's graph as arrays, so that a million nodes fold in seconds.

A node is its position in `record.nodes`, so an input is always smaller than its consumer.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp import Value
from microbp.backward import CLOSED
from microbp.graph.graph import Record

Array = NDArray[Any]
LEAF_ROLES = ["weight", "bias", "input", "target"]


class Wiring:
    """Edge e runs from `source[e]` to `target[e]`. Edges are sorted by target."""

    def __init__(self, record: Record) -> None:
        self.record, self.nodes = record, record.nodes
        self.index = dict(zip(self.nodes, range(len(self.nodes)), strict=True))
        operands: list[Any] = []
        partials: list[float] = []
        ends = []
        for node in self.nodes:
            if node.op is not None:
                operands += node.operands
                partials += node.partials
            ends.append(len(operands))
        source = np.fromiter(map(self.index.get, operands, repeat(-1)), int, len(operands))
        edges = np.flatnonzero(source >= 0)  # the other operands are constants
        starts = np.array([0, *ends])
        self.source = source[edges]
        self.target = np.repeat(np.arange(len(ends)), np.diff(starts))[edges]
        self.position = edges - starts[self.target]
        self.local = np.fromiter(partials, float, len(partials))[edges]
        self.closed = self.local == 0
        self.closed[self.closed] = [partials[e] is CLOSED for e in edges[self.closed].tolist()]

        # `record.flows`, for all edges at once.
        reached = np.fromiter(map(record.grads.__contains__, self.nodes), bool)
        upstream = np.fromiter(map(record.grads.get, self.nodes, repeat(0.0)), float)
        self.passes = reached[self.target] & ~self.closed
        with np.errstate(all="ignore"):
            self.flow = np.where(self.passes, upstream[self.target] * self.local, 0.0)

    @cached_property
    def first_use(self) -> Array:
        """Each node's oldest consumer. Once that has had its step, the node's gradient is whole."""
        first = np.full(len(self.nodes), len(self.nodes))
        np.minimum.at(first, self.source, self.target)
        return first

    def positions(self, nodes: Iterable[Value]) -> Array:
        return np.fromiter(map(self.index.__getitem__, nodes), int)

    @cached_property
    def sums(self) -> Array:
        """Each neuron's s."""
        return self.positions(map(attrgetter("s"), self.record.neurons))

    @cached_property
    def leaves(self) -> Array:
        return np.flatnonzero([node.op is None for node in self.nodes])

    @cached_property
    def roles(self) -> Array:
        """For each of `leaves`, its position in LEAF_ROLES."""
        biases, role = {unit.bias for unit in self.record.neurons}, self.record.role
        roles = ("bias" if x in biases else role(x) for x in self.record.leaves)
        return np.fromiter(map(LEAF_ROLES.index, roles), int)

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
    small = keys.astype(np.min_scalar_type(keys.max(initial=0)))  # NumPy radix-sorts small ints
    order = np.argsort(small, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
