"""The backward pass edge by edge, with each node's running total."""

from array import array
from bisect import bisect_left
from operator import attrgetter
from typing import Any, NamedTuple

from microbp.graph.graph import Graph
from microbp.graph.node import Node


class Flow(NamedTuple):
    """What a node sends back along one edge: upstream × local = contribution."""

    position: int  # among the node's operands
    input: Any
    local: float
    contribution: float
    passes: bool  # False at a closed gate, and from a node that no gradient reached
    before: float | None  # the input's running total; None while nothing has reached it
    total: float
    waiting: int  # consumers of the input whose steps are still to come
    complete: bool


class Ledger:
    """Adds up the contributions in the pass's own order, and only as far as a view asks."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.totals: dict[Node, float] = {graph.output: 1.0}  # after the steps taken so far
        self._before: list[float | None] = []  # for each edge so far
        self._starts = array("q")  # where each step's edges begin

    def advance(self, steps: int) -> None:
        for node in self.graph.operations[len(self._starts) : steps]:
            self._starts.append(len(self._before))
            for _, x, local in node.edges():
                self._before.append(self.totals.get(x))
                if (sent := contribution(node, local)) is not None:
                    self.totals[x] = self.totals.get(x, 0.0) + sent

    def flows(self, step: int) -> list[Flow]:
        """The flows of one step, counted from 0."""
        self.advance(step + 1)
        node = self.graph.operations[step]
        edges = list(node.edges())
        last = {x: position for position, x, _ in edges}  # x·x has two edges to one input
        flows = []
        for k, (position, x, local) in enumerate(edges, self._starts[step]):
            sent, before = contribution(node, local), self._before[k]
            waiting = bisect_left(self.graph.consumers(x), node.order, key=attrgetter("order"))
            flow = Flow(
                position, x, 0.0 if local is None else local, 0.0 if sent is None else sent,
                sent is not None, before, (before or 0.0) + (sent or 0.0), waiting,
                not waiting and last[x] == position,
            )  # fmt: skip
            flows.append(flow)
        return flows


def contribution(node: Node, local: float | None) -> float | None:
    return None if node.grad is None or local is None else node.grad * local
