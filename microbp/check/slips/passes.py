"""What a slip works from, and the two ways to run a pass wrongly."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from microbp.backward import gradients
from microbp.graph import Graph, Node

Grads = Mapping[Node, float]
Edge = tuple[Node, int]  # a node, and a position among its operands
Slopes = dict[Edge, float | None]
Variants = Iterator[tuple[str, Grads]]  # what was done, as a clause, and the gradients it gives


@dataclass(frozen=True)
class Situation:
    """The pass, and what else is known about the learner's work."""

    graph: Graph
    lr: float | None = None
    earlier: Grads = field(default_factory=dict)  # what `.grad` held before this pass
    theirs: Grads = field(default_factory=dict)  # a clue to the order in which their engine works


def with_slopes(graph: Graph, changes: Slopes) -> Grads:
    """The right backward pass, over wrong local derivatives."""
    slopes = {node: list(node.slopes) for node, _ in changes}
    for (node, position), slope in changes.items():
        slopes[node][position] = slope
    copies: dict[Any, Any] = {leaf: leaf for leaf in graph.leaves}
    for node in reversed(graph.operations):
        copies[node] = node._replace(
            operands=tuple(map(copies.get, node.operands, node.operands)),
            slopes=tuple(slopes.get(node, node.slopes)),
        )
    grads = gradients(list(copies.values()))
    return {node: grads.get(copy, 0.0) for node, copy in copies.items()}


def _never(edge: Edge) -> bool:
    return False


def with_loop(
    graph: Graph,
    edges: Iterable[Edge],
    start: Grads | None = None,
    overwrites: Callable[[Edge], bool] = _never,
    forgets_upstream: Callable[[Edge], bool] = _never,
) -> Grads:
    """A wrong backward pass, over the right local derivatives: it takes the edges as they come."""
    grads = {**dict.fromkeys(graph.nodes, 0.0), **({graph.output: 1.0} if start is None else start)}
    for edge in edges:
        node, position = edge
        x, local = node.operands[position], node.slopes[position]
        upstream = 1.0 if forgets_upstream(edge) else grads[node]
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
    """The nodes of each op. A slip in one op's rule hits them all."""
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        groups.setdefault(str(node.op), []).append(node)
    return groups
