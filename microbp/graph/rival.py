"""Another backward pass over the same graph, which the views set beside the right one."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from microbp import ops
from microbp.graph.node import Node

YOURS = "yours"
TOLERANCE = 1e-6  # local derivatives this close, relative, are equal
_SATURATING = (ops.sigmoid, ops.tanh, ops.softplus)
_CANCELLED = 1e-14  # what is left of 1 − y², where y rounds to 1


@dataclass(frozen=True, eq=False)
class Rival:
    name: str  # whose pass it is: YOURS, or a slip's id
    grads: Mapping[Node, float]  # for the nodes where it is known
    notes: Sequence[str] = ()  # sentences on what it does differently
    sources: Sequence[tuple[str, str]] = ()  # lines of code to look at, each after what it does
    # How far a right engine's local derivatives may be from ours at a node, as at a corner.
    doubts: Mapping[Node, float] = field(default_factory=dict)

    def doubt(self, node: Node, slope: float | None) -> float:
        floor = _CANCELLED if node.op in _SATURATING else 0.0
        return TOLERANCE * abs(slope or 0.0) + floor + self.doubts.get(node, 0.0)

    def slack(self, nodes: Sequence[Node]) -> dict[Node, float]:
        """How far each gradient may be from ours. It goes by the flows, since they may cancel."""
        slack: dict[Node, float] = defaultdict(float, {nodes[-1]: TOLERANCE})
        for node in reversed(nodes):
            largest = abs(node.grad or 0.0) + slack[node]
            for _, x, slope in node.edges():
                slack[x] += slack[node] * abs(slope or 0.0) + largest * self.doubt(node, slope)
        return slack

    def disagreements(self, nodes: Sequence[Node]) -> list[Node]:
        """The nodes whose gradients differ, in the order in which the pass completes them."""
        slack = self.slack(nodes)
        wrong = [x for x, grad in self.grads.items() if not within(grad, x.grad or 0.0, slack[x])]
        completed_by = {x: node.order for node in reversed(nodes) for x in node.inputs}
        return sorted(wrong, key=lambda x: (-completed_by.get(x, len(nodes)), -x.order))


def within(number: float, right: float, slack: float) -> bool:
    """Where the right number is not finite, engines may rightly differ."""
    return not math.isfinite(right + slack) or abs(number - right) <= slack + 1e-300
