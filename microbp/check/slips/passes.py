"""What a slip works from, and the two ways to run a pass wrongly."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from microbp import ops
from microbp.backward import gradients
from microbp.graph import Graph, Node, Unit

Grads = Mapping[Node, float]
Edge = tuple[Node, int]  # a node, and a position among its operands
Slopes = dict[Edge, float | None]
Variants = Iterator[tuple[str, Grads]]  # what was done, as a clause, and the gradients it gives


def _never(edge: Edge) -> bool:
    return False


@dataclass(eq=False, slots=True)
class _Copy:
    """As much of a node as the chain rule reads."""

    op: ops.Op | None
    operands: Sequence[Any]
    slopes: Sequence[float | None]


@dataclass(frozen=True)
class Situation:
    """The pass, and what else is known about the learner's work."""

    graph: Graph
    lr: float | None = None
    earlier: Grads = field(default_factory=dict)  # what `.grad` held before this pass
    carried: Grads = field(default_factory=dict)  # what these nodes pass on, whatever reaches them
    theirs: Grads = field(default_factory=dict)  # a clue to the order in which their engine works
    layers: bool = True  # whether the learner thinks in layers; an engine knows only operations

    @property
    def neurons(self) -> list[Unit]:
        return self.graph.neurons if self.layers else []

    def with_slopes(self, changes: Slopes) -> Grads:
        """The right backward pass, over wrong local derivatives."""
        graph, slopes = self.graph, {node: list(node.slopes) for node, _ in changes}
        for (node, position), slope in changes.items():
            slopes[node][position] = slope
        # A node with a carried gradient is cut in two: its consumers see a leaf, and the rest hangs
        # from a new output, by an edge whose slope is that gradient.
        seen: dict[Any, Any] = {leaf: leaf for leaf in graph.leaves}
        copies, hung = [], {}
        for node in reversed(graph.operations):
            operands = tuple(map(seen.get, node.operands, node.operands))
            copies.append(copy := _Copy(node.op, operands, slopes.get(node, node.slopes)))
            seen[node] = copy
            if node in self.carried:
                seen[node], hung[copy] = _Copy(None, (), ()), self.carried[node]
        hung[seen[graph.output]] = 1.0
        top: Any = _Copy(ops.plain_sum, tuple(hung), tuple(hung.values()))
        grads = gradients([*copies, top])  # type: ignore[list-item]
        return {node: grads.get(copy, 0.0) for node, copy in seen.items()}

    def with_loop(
        self,
        edges: Iterable[Edge],
        start: Grads | None = None,
        overwrites: Callable[[Edge], bool] = _never,
        forgets_upstream: Callable[[Edge], bool] = _never,
    ) -> Grads:
        """A wrong backward pass, over the right derivatives: it takes the edges as they come."""
        grads = dict.fromkeys(self.graph.nodes, 0.0)
        grads.update({self.graph.output: 1.0} if start is None else start)
        for edge in edges:
            node, position = edge
            x, local = node.operands[position], node.slopes[position]
            upstream = 1.0 if forgets_upstream(edge) else self.carried.get(node, grads[node])
            before = 0.0 if overwrites(edge) else grads[x]
            grads[x] = before if local is None else before + upstream * local
        return grads


def edges_of(nodes: Iterable[Node]) -> list[Edge]:
    return [(node, position) for node in nodes for position, _, _ in node.edges()]


def scaled(edges: Iterable[Edge], factor: float) -> Slopes:
    return {
        (node, position): factor * slope
        for node, position in edges
        if (slope := node.slopes[position]) is not None
    }


def by_op(nodes: Iterable[Node]) -> dict[str, list[Node]]:
    """The nodes of each op. A slip in one op's rule hits them all, and x² is a power too."""
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        groups.setdefault("pow" if node.op is ops.square else str(node.op), []).append(node)
    return groups
