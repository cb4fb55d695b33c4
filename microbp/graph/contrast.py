"""The right pass and its rival: where they part, in the words that every view uses."""

from microbp.graph.graph import Graph
from microbp.graph.node import Node
from microbp.graph.rival import YOURS
from microbp.graph.words import Words
from microbp.support.text import counted, figure


class Contrast:
    def __init__(self, graph: Graph, notation: str, digits: int = 4) -> None:
        assert graph.rival is not None
        self.graph, self.rival, self.digits = graph, graph.rival, digits
        self.words = Words(graph, notation)
        disagreements = self.rival.disagreements(graph.nodes)
        self.wrong, self.first = set(disagreements), next(iter(disagreements), None)
        self.is_yours = self.rival.name == YOURS
        self.label = YOURS if self.is_yours else "slip"  # short enough for a card's row
        self.subject = "your engine" if self.is_yours else f"the slip {self.rival.name}"

    def digits_for(self, node: Node) -> int:
        """Enough digits to show the difference, if there is one."""
        if node not in self.wrong:
            return self.digits
        return digits_apart(self.rival.grads[node], node.grad or 0.0, self.digits)

    def parting(self) -> str:
        if (node := self.first) is None:
            if not self.is_yours:
                return f"The slip {self.rival.name} changes nothing on this graph."
            if not self.rival.grads:
                return "Your engine gave no gradients to compare."
            return f"Your engine's gradients are right at {self.compared()}."
        digits = self.digits_for(node)
        right, theirs = figure(node.grad or 0.0, digits), figure(self.rival.grads[node], digits)
        return (
            f"The two passes part at {self.words.name(node)}: {self.words.gradient(node)} is "
            f"{right}, but {self.subject} gives {theirs}."
        )

    def compared(self) -> str:
        known, total = len(self.rival.grads), len(self.graph.nodes)
        if known < total:
            return f"the {known:,} of {total:,} nodes whose gradients it keeps"
        return f"all {total:,} nodes" if total > 1 else "the only node"

    def extent(self) -> str:
        """How far the harm goes."""
        weights = [w for w in self.graph.weights if w in self.rival.grads]
        hit = [w for w in weights if w in self.wrong]
        noun = ("weight", "") if self.graph.weights_rule.is_known else ("leaf", "leaves")
        if not hit:
            return f"No {noun[0]}'s gradient is changed by it."
        whose = f"{len(hit):,} of {counted(len(weights), *noun)}"
        whose = f"every {noun[0]}" if len(hit) == len(weights) else whose
        return f"The gradient is wrong for {whose}: {self.words.names(hit)}."

    def sentences(self) -> list[str]:
        """Where they part, why, and to what effect."""
        return [self.parting(), *self.rival.notes, *([self.extent()] if self.first else [])]


def digits_apart(a: float, b: float, digits: int) -> int:
    """The fewest digits, from `digits` on, with which two different numbers look different."""
    return next((d for d in range(digits, 17) if figure(a, d) != figure(b, d)), 17)
