"""The cards of a graph, with each number held back until its step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.explain import Frame
from microbp.graph import NOTATIONS, Ledger, Node
from viz.diagram.graph_view import SO_FAR, Content, GraphView
from viz.diagram.layout import arrange
from viz.diagram.wording import number, spread
from viz.page.leaves import LeafPaths
from viz.page.timeline import NEVER, PENDING, Cell, Change, Scenery, Timeline


class GraphScenery:
    def __init__(self, view: GraphView) -> None:
        self.view, self.graph, self.wiring = view, view.graph, view.wiring
        self.link_of = np.full(len(self.wiring.source), -1)  # for each edge
        for key, edges in enumerate(view.bundles):
            self.link_of[edges] = key

    def in_each_notation(
        self, timelines: dict[str, Timeline], direction: str, most_leaves: int
    ) -> dict[str, Scenery]:
        """They share one layout, so that a switch of notation moves no card."""
        made = {name: self._scenery(name, timelines[name], direction) for name in NOTATIONS}
        arrange(*(scenery.figure for scenery in made.values()))
        for name, scenery in made.items():
            scenery.leaves = LeafPaths(self.view, self.links, name).of_cards(most_leaves)
        return made

    def links(self, edges: Any) -> list[int]:
        return sorted(set(self.link_of[edges].tolist()) - {-1})

    def lit(self, frame: Frame) -> dict[str, list[int]]:
        cards = list(dict.fromkeys(map(self.view.card_of, frame.nodes)))
        if frame.phase == "update" or len(frame.nodes) != 1:
            return {"cards": cards, "links": []}
        (node,) = frame.nodes
        edges = slice(*np.searchsorted(self.wiring.target, [node.order, node.order + 1]))
        near = list(dict.fromkeys(map(self.view.card_of, node.inputs)))
        return {"cards": cards, "links": self.links(edges), "near": near}

    def _scenery(self, notation: str, time: Timeline, direction: str) -> Scenery:
        view, nodes = self.view, self.wiring.nodes
        figure, cells, totals = view.figure(notation, direction), [], self._totals(time)
        for card, content in zip(figure.cards, view.contents, strict=True):
            for row, text in card.rows.items():
                if row == "value":
                    changes = self._values(content, time)
                else:
                    last = view.whole_at(content, row)  # past the end, for the output itself
                    whole = time.step("backward", nodes[min(last, len(nodes) - 1)])
                    partial = totals.get(card.key, []) if row == "grad" else []
                    changes = [Change(0, PENDING, row), *(c for c in partial if c.step < whole)]
                    changes += [Change(whole, text, row), Change(time.renewed, PENDING, row)]
                cells.append(Cell(f"card {card.key}", row, changes))
                card.rows[row] = max((change.text for change in changes), key=len)  # for its size
        flows = [
            (time.step("backward", nodes[self.wiring.target[edges[0]]]), time.renewed)
            for edges in view.bundles
        ]
        for link, (first, last) in zip(figure.links, flows, strict=True):
            if not figure.dense:
                changes = [Change(0, ""), Change(first, link.lines[0]), Change(last, "")]
                cells.append(Cell(f"label {link.key}", "line0", changes))
        return Scenery(
            figure, self.lit, view.card_of, cells, flows, {}, view.folding.notes, time.finished
        )

    def _values(self, content: Content, time: Timeline) -> list[Change]:
        """A stack shows the range of those values that are known so far."""
        shown, update = content.shown, time.update

        def change(step: int, nodes: list[Node], value: Callable[[Node], float]) -> Change:
            key = "value" if len(nodes) == len(shown) else SO_FAR
            return Change(step, spread(map(value, nodes), self.view.digits), key)

        changes, made = [Change(0, PENDING, "value")], list(map(time.made, shown))
        for step in sorted(set(made)):
            known = [node for node, first in zip(shown, made, strict=True) if first <= step]
            changes.append(change(step, known, lambda x: x.value))
        if update and (moved := [x for x in shown if x in update.weights]):
            step = max(time.step("update", weight) for weight in moved)
            changes.append(change(step, shown, lambda x: update.weights.get(x, x.value)))
        if update and time.renewed < NEVER and any(node.op for node in shown):
            new = update.values or {}
            changes.append(change(time.renewed, shown, lambda x: new.get(x, x.value)))
        return changes

    def _totals(self, time: Timeline) -> dict[int, list[Change]]:
        """For each card of one node, its gradient's running totals."""
        totals: dict[int, list[Change]] = {}
        view, ledger = self.view, Ledger(self.graph)
        shared = {
            content.shown[0]
            for content in view.contents
            if content.kind == "node" and len(self.graph.consumers(content.shown[0])) > 1
        }
        for index, node in enumerate(self.graph.operations):
            for flow in () if shared.isdisjoint(node.operands) else ledger.flows(index):
                if flow.passes and flow.input in shared:
                    total = Change(
                        time.step("backward", node), number(flow.total, view.digits), SO_FAR
                    )
                    totals.setdefault(view.card_of(flow.input), []).append(total)
        return totals
