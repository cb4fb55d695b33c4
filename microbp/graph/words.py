"""Plain sentences about a graph, which several views share."""

import math
from collections.abc import Sequence

from microbp.graph.graph import Graph
from microbp.graph.names import notation_named
from microbp.graph.node import Node
from microbp.graph.roles import Rule
from microbp.support.text import listing, show_call


class Words:
    """Words for the nodes of one pass, under the names that every view uses."""

    def __init__(self, graph: Graph, notation: str) -> None:
        self.graph, self.notation = graph, notation_named(notation).name

    def name(self, node: Node) -> str:
        return self.graph.name(node, self.notation)

    def names(self, nodes: Sequence[Node]) -> str:
        return listing([self.name(node) for node in nodes[:6]], total=len(nodes))

    def gradient(self, node: Node) -> str:
        return f"∂{self.name(self.graph.output)}/∂{self.name(node)}"

    def edge(self, x: Node, node: Node) -> str:
        return f"the edge {self.name(x)} → {self.name(node)}"

    def call(self, node: Node) -> str:
        """`v3 = log(-4)`, with its sample and its line of the script where those are known."""
        if node.op is None:
            text = f"the leaf {self.name(node)}"
        else:
            text = f"{self.name(node)} = {show_call(node.op, node.numbers, 4)}"
        if node in self.graph.sample_of:
            text += f" of sample {self.graph.sample_of[node] + 1:,} of {self.graph.samples:,}"
        return f"{text} [{node.origin}]" if node.origin else text

    def nan(self, node: Node) -> str:
        """That a NaN arose in this node."""
        if node.op is None:
            return f"The first NaN is in {self.call(node)}, before the forward pass began."
        outside = node.op.domain and all(map(math.isfinite, node.numbers))
        needs = f": {node.op} needs {node.op.domain}" if outside else ""
        return f"The first NaN arose in the forward pass, in {self.call(node)}{needs}."

    def left_out(self, why: str) -> str:
        return f"{self.name(self.graph.output)} after the update is left out: {why}."

    def weights(self) -> str:
        """Which leaves an update moves, and why."""
        weights, rule = self.graph.weights, self.graph.weights_rule
        text = f"The update moves {self.names(weights) or 'nothing'}, {rule.value}."
        assumed = rule in (Rule.NAMED, Rule.REST, Rule.ALL)
        return f"{text} To choose, give weights= or --train." if assumed else text

    def stale(self) -> str | None:
        """That `.grad` holds more than this pass, if it does."""
        if not (stale := [w for w in self.graph.weights if w in self.graph.stale]):
            return None
        if self.graph.from_script:
            return (
                f"The .grad of {self.names(stale)} still holds earlier passes, and this backward() "
                "adds to it. Unless you mean to add them up, set it to 0 first, as zero_grad() "
                "does. The gradients here are of this pass alone."
            )
        return (
            f"These are the gradients of this pass alone. The .grad of {self.names(stale)} holds "
            "earlier passes, since it adds up over backward() calls until it is zeroed."
        )

    def inconstant(self) -> str | None:
        if (node := self.graph.inconstant) is None:
            return None
        return (
            f"{self.name(node)} changed during the forward pass. It shows its first number, and "
            "each operation used the number that it was given."
        )
