"""Why one gradient is weak or huge: follow its strongest path, and blame an edge on it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from microbp import ops
from microbp.graph import PRODUCTS, Node, Words, is_loss
from microbp.support.text import figure, printable

TINY, HUGE = 1e-8, 1e6  # a plain function's gradient outside these is worth an alarm
FLAT = 1e-3  # an activation is saturated where |slope × input| is below this
CANCELLED = 1e-9  # flows cancel if their sum is this small beside them
BLOCKED = -1e9  # stands for the logarithm of a factor of zero


class Edge(NamedTuple):
    """x → node; or, where node is x, the sum at x in which the flows cancel."""

    strength: float  # ln |local|
    x: Node
    node: Node
    local: float | None


def _size(node: Node) -> float:
    return abs(node.grad or 0.0)


def _ln(x: float | None) -> float:
    return math.log(abs(x)) if x and math.isfinite(x) else BLOCKED


def activation_name(y: Node) -> str:
    if y.op in (ops.relu, ops.maximum):
        return "ReLU"
    return "sigmoid" if y.op in (ops.divide, ops.power) and y.place is None else printable(y.op)


class StrongestPaths:
    """For each node, the first and the weakest edge of its strongest path to the output."""

    def __init__(self, words: Words) -> None:
        self.words, self.onward, self.weakest = words, dict[Node, Edge](), dict[Node, Edge]()
        strength = {words.graph.output: 0.0}
        largest_flow: dict[Node, float] = defaultdict(float)
        for node in reversed(words.graph.nodes):
            size, worst = _size(node), self.weakest.get(node)
            if size < CANCELLED * (flow := largest_flow[node]):
                worst = self.weakest[node] = Edge(_ln(size / flow), node, node, flow)
                strength[node] += worst.strength
            for x, local in zip(node.operands, node.slopes):
                if type(x) is float:
                    continue
                factor = _ln(local)
                if size and local and size * abs(local) > largest_flow[x]:
                    largest_flow[x] = size * abs(local)
                if x not in strength or strength[node] + factor > strength[x]:
                    strength[x] = strength[node] + factor
                    self.onward[x] = edge = Edge(factor, x, node, local)
                    self.weakest[x] = edge if worst is None or factor < worst.strength else worst

    def path(self, node: Node) -> Iterator[Edge]:
        while edge := self.onward.get(node):
            yield edge
            node = edge.node

    def is_weak(self, leaf: Node) -> bool:
        if leaf not in self.weakest:
            return False
        tiny = _size(leaf) * max(1.0, abs(leaf.value)) < TINY
        return tiny or (_size(leaf) < FLAT and self.cause(leaf) == "saturated")

    def is_blocked(self, leaf: Node) -> bool:
        """Whether a gradient is weak for a reason that no change of units would cure."""
        if leaf not in self.weakest or (cause := self.cause(leaf)) in ("level", "cancel"):
            return False
        return cause == "saturated" or not leaf.grad or (cause == "fading" and self.is_weak(leaf))

    def cause(self, leaf: Node) -> str:
        """What the weakest edge is: dead, choice, saturated, level, factor, cancel or fading."""
        _, x, node, local = self.weakest[leaf]
        if x is node or node.op is None:
            return "cancel"
        if local is None:
            return "dead" if len(node.operands) == 1 else "choice"
        if abs(local) >= FLAT:
            return "fading"
        if len(node.operands) > 1:
            if is_loss(node) or (node.op is ops.power and x is node.operands[0]):
                return "level"
            return "saturated" if node.op is ops.log_sum_exp else "factor"
        (a,) = node.numbers
        if abs(a) > 1 and abs(local * a) >= FLAT:
            return "factor"
        try:  # a saturated op stays flat further out, and a minimum does not
            (further,) = node.op.slopes([1.3 * a], node.op.value([1.3 * a]))
        except (ArithmeticError, ValueError):
            return "level"
        return "saturated" if abs(a) > 1 and abs(further) < FLAT else "level"

    def explain_weak(self, leaves: Sequence[Node]) -> list[str]:
        """A sentence for each edge to blame. One will do for all the gradients that only fade."""
        by_edge: dict[Edge | None, list[Node]] = defaultdict(list)
        for leaf in leaves:
            by_edge[None if self.cause(leaf) == "fading" else self.weakest[leaf]].append(leaf)
        return [self._explain(*group) for group in by_edge.values()]

    def _explain(self, leaf: Node, *others: Node) -> str:
        words, (_, x, node, number) = self.words, self.weakest[leaf]
        start = f"{words.gradient(leaf)} is {f'only {figure(leaf.grad)}' if leaf.grad else 0}"
        start += f" (likewise for {words.names(others)})" if others else ""
        edge, call, local = words.edge(x, node), words.call(node), figure(number or 0.0)
        match self.cause(leaf):
            case "cancel":
                why = (f"the paths that meet at {words.name(x)} cancel. The largest brings "
                       f"±{local}, and they add up to {figure(x.grad or 0.0)}")  # fmt: skip
            case "dead":
                why = f"{call} is a dead {activation_name(node)}, which closes {edge}"
            case "choice":
                why = f"{call} passes nothing back along {edge}"
            case "saturated":
                why = f"{call} is saturated, so {edge} multiplies the gradient by {local}"
            case "level":
                why = f"{call} is level there, with a slope of {local} on {edge}"
            case "fading":
                count = sum(step.strength < 0 for step in self.path(leaf))
                why = (f"the gradient vanishes on the way, as {count:,} edges of its best path "
                       f"each shrink it. The weakest is {edge}, a factor of {local}")  # fmt: skip
            case _:
                why = f"in {call}, {edge} has a factor of {local if number else 'zero'}"
                n, i = len(node.operands) // 2, node.operands.index(x)
                other = node.operands[(i + n) % (2 * n)] if n else None
                if node.op in PRODUCTS and isinstance(other, Node):
                    why += f", which is the value of {words.name(other)}"
        return f"{start}: {why}."

    def explain_huge(self, leaves: Sequence[Node], edges: int = 0) -> list[str]:
        """A sentence if a gradient is huge, and at least so many edges of its path enlarge it."""
        worst, words = max(leaves, key=_size, default=self.words.graph.output), self.words
        path = list(self.path(worst)) if _size(worst) > HUGE else []
        enlarging = [edge for edge in path if edge.strength > 0]
        if not path or len(enlarging) < edges:
            return []
        text = f"Gradients explode: {words.gradient(worst)} is {figure(worst.grad or 0.0)}."
        if (first := next(edge.x for edge in reversed(path) if _size(edge.x) > HUGE)) is not worst:
            text += f" On the way back they first pass a million at {words.name(first)}."
        if not enlarging:
            return [f"{text} No edge on its path enlarges it: a great many paths add up."]
        _, x, node, local = max(enlarging, key=lambda edge: edge.strength)
        lead = (
            f"{len(enlarging):,} edges enlarge it; the steepest" if enlarging[1:] else "The cause"
        )
        return [
            f"{text} {lead} is {words.edge(x, node)}, where {words.call(node)} multiplies it by "
            f"{figure(local or 0.0)}."
        ]
