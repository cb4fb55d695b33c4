"""What a click on a leaf shows: its largest paths, and the links along each."""

import heapq
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.explain import Form, Line, Number, Path, Paths, Word, equation, note
from microbp.graph import Node
from viz.diagram.graph_view import GraphView
from viz.diagram.wiring import orders
from viz.page import markup

PATHS = 5  # listed for a leaf
MOST_IN_A_CARD = 12  # where there are too many to list all


def _largest(leaves: list[Node], n: int) -> list[Node]:
    """All the leaves in order, or else the n with the largest gradients. NaN is largest."""

    def size(leaf: Node) -> float:
        grad = leaf.grad or 0.0
        return math.inf if math.isnan(grad) else abs(grad)

    return leaves if len(leaves) <= n else heapq.nlargest(n, leaves, key=size)


class LeafPaths:
    def __init__(self, view: GraphView, links: Callable[[Any], list[int]], notation: str) -> None:
        self.view, self.graph, self.wiring = view, view.graph, view.wiring
        self.links, self.notation = links, notation

    def of_cards(self, budget: int) -> dict[int, Any]:
        """For each card that has leaves, their paths: of about `budget` leaves in all, or of fewer
        in a long graph, where each costs more."""
        nodes, owned = self.wiring.nodes, {}
        for key, content in enumerate(self.view.contents):
            if leaves := [nodes[i] for i in content.members.tolist() if nodes[i].op is None]:
                owned[key] = leaves
        cost = 1 + len(self.graph.operations) + len(self.wiring.source) // 100
        most = budget = min(budget, 100 * budget // cost)
        if sum(map(len, owned.values())) > budget:
            most = max(1, min(MOST_IN_A_CARD, budget // len(owned)))
        return {
            key: {"count": len(leaves), "leaves": list(map(self._paths, _largest(leaves, most)))}
            for key, leaves in owned.items()
        }

    def _paths(self, leaf: Node) -> dict[str, Any]:
        found, digits = Paths(self.graph, leaf, self.notation), self.view.digits
        shown, name = found[:PATHS], Word(found.names[leaf])
        head = note("No gradient reaches it: each of its paths meets a closed gate.")
        if leaf.grad is not None:
            how = (
                "along its one path" if found.count == 1 else f"the sum over {found.how_many} paths"
            )
            gradient = Form("d", Word(found.names[self.graph.output]), name)
            head = Line("rule", equation(gradient, Number(leaf.grad, digits)), how)
        html = markup.sections([Line("forward", equation(name, Number(leaf.value, digits))), head])
        for path in shown:
            product = (
                note("0, at a closed gate") if path.closed else Line("chain", path.formula(digits))
            )
            links = " ".join(map(str, self._route(path)))
            html += f'<section tabindex="0" data-links="{links}">'
            html += "".join(map(markup.paragraph, [Line("route", path.chain()), product]))
            html += "</section>"
        if found.count > len(shown):
            html += markup.sections([note(found.remainder(shown, digits))])
        on = np.zeros(len(self.graph.nodes), bool)
        on[orders(found.reached)] = True
        return {
            "name": markup.math(name),
            "text": str(name),
            "html": html,
            "cards": sorted(set(self.view.folding.group[on].tolist())),
            "links": self.links(on[self.wiring.source]),
        }

    def _route(self, path: Path) -> list[int]:
        edges = []
        for node, position in zip(path.route[1:], path.positions, strict=True):
            first, last = np.searchsorted(self.wiring.target, [node.order, node.order + 1])
            edges.append(first + np.searchsorted(self.wiring.position[first:last], position))
        return self.links(edges)
