"""A folded graph as a figure: what each card and link says, at any step of the backward pass."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from microbp import Value
from microbp.graph import Contrast, Graph, Ledger, Names, Node, Unit, notation_named
from microbp.support.arguments import whole
from microbp.support.text import counted
from viz.diagram import wording
from viz.diagram.figure import Card, Figure, Link
from viz.diagram.folding import Folding
from viz.diagram.folding import fold as folded
from viz.diagram.layout import arrange
from viz.diagram.rival import RivalRows
from viz.diagram.wiring import LEAF_ROLES, Array, Wiring, orders, split_by
from viz.diagram.wording import number, spread

LABELLED_LINKS = 80  # more than this, at over two for each card, have no labels
LABELLED_WEIGHTS = 24  # nor have more than this between folded neurons
PLURALS = {"bias": "biases", "leaf": "leaves"}
PENDING = "?"  # in place of a gradient that is still to come
SO_FAR = "so far"  # in place of "grad", while the gradient is only a running total


class Content(NamedTuple):
    """What a card stands for."""

    members: Array
    kind: str  # "node", "neurons", "leaves", "alike" or "middle"
    shown: list[Node]  # whose values it shows
    units: list[Unit]  # whose δ it shows


class GraphView:
    def __init__(self, folding: Folding, digits: int = 4) -> None:
        self.folding, self.wiring, self.digits = folding, folding.wiring, digits
        self.graph = self.wiring.graph
        self._rivals: dict[str, RivalRows] = {}
        units: dict[int, list[Unit]] = {}
        cards = folding.group[orders(unit.s for unit in self.graph.neurons)].tolist()
        for card, unit in zip(cards, self.graph.neurons, strict=True):
            units.setdefault(card, []).append(unit)
        groups = split_by(folding.group)
        self.contents = [self._content(nodes, units.get(i, [])) for i, nodes in enumerate(groups)]

        # The edges of each link. Those of x * x stay apart, as two paths.
        sources, targets = folding.group[self.wiring.source], folding.group[self.wiring.target]
        across = np.flatnonzero(sources != targets)
        self.bundles: list[Array] = []
        for edges in split_by((targets * len(groups) + sources)[across]):
            ends = sources[across[edges[0]]], targets[across[edges[0]]]
            apart = len(edges) == 2 and all(len(groups[end]) == 1 for end in ends)
            self.bundles += np.split(across[edges], 2 if apart else 1)

    def card_of(self, node: Node) -> int:
        return int(self.folding.group[node.order])

    def _content(self, members: Array, units: list[Unit]) -> Content:
        nodes = [self.wiring.nodes[i] for i in members.tolist()]
        if len(nodes) == 1:
            return Content(members, "node", nodes, units)
        if self.folding.middle[members[0]]:
            return Content(members, "middle", nodes, [])
        if units and self.card_of(units[0].y) == self.card_of(units[0].s):
            return Content(members, "neurons", [unit.y for unit in units], units)
        return Content(members, "leaves" if nodes[-1].op is None else "alike", nodes, units)

    def whole_at(self, content: Content, row: str) -> int:
        """The node whose backward step completes this row of the card."""
        of_units = row == "δ" or (content.kind == "neurons" and row != "value")
        nodes = [unit.s for unit in content.units] if of_units else content.shown
        return int(self.wiring.first_use[orders(nodes)].min())

    def rival(self, notation: str) -> RivalRows | None:
        if self.graph.rival and notation not in self._rivals:
            self._rivals[notation] = RivalRows(Contrast(self.graph, notation, self.digits))
        return self._rivals.get(notation)

    def rows(self, content: Content, notation: str) -> dict[str, str]:
        rows = {"value": spread(map(attrgetter("value"), content.shown), self.digits)}
        rival = self.rival(notation)
        if content.kind != "neurons":
            rows["grad"] = spread(map(attrgetter("grad"), content.shown), self.digits)
            rows |= rival.gradients(content.shown) if rival else {}
        if content.units:
            rows["δ"] = spread((self.graph.delta(u, notation) for u in content.units), self.digits)
        if rival and content.kind == "neurons":
            rows |= rival.deltas(content.units, notation_named(notation).sign)
        return rows

    def figure(self, notation: str, direction: str) -> Figure:
        names = self.graph.names(notation)
        cards = [self._card(i, content, names) for i, content in enumerate(self.contents)]
        links = [self._link(i, edges, cards, names) for i, edges in enumerate(self.bundles)]
        weights = sum(self.contents[link.target.key].kind == "neurons" for link in links)
        dense = len(links) > max(LABELLED_LINKS, 2 * len(cards)) or weights > LABELLED_WEIGHTS
        output = wording.short(names[self.graph.output])
        key = [f"grad = ∂{output}/∂node, in one backward pass"]
        if self.graph.neurons:
            key.append(wording.delta_rule(self.graph, names))
        single = [len(edges) == 1 for edges in self.bundles]
        if any(single) and not dense:
            key.append("on each edge, its local derivative")
        if not all(single):
            key.append("a stack shows ranges, and a bundle of edges its largest gradient")
        if any(text == wording.UNREACHED for card in cards for text in card.rows.values()):
            key.append(f"{wording.UNREACHED}: behind a closed gate")
        notes = ["; ".join(key) + ".", *self.folding.notes, *wording.cautions(self.graph, notation)]
        if rival := self.rival(notation):
            notes = rival.notes() + notes
        title = f"The computation graph of {output}"
        return Figure(cards, links, direction, title, "gradient", notes, dense)

    def _card(self, key: int, content: Content, names: Names) -> Card:
        shown, rows = content.shown, self.rows(content, names.notation.name)
        last, count = shown[-1], len(shown)
        some = [names[node] for node in (shown if count < 4 else [shown[0], shown[1], last])]
        if last.op is None:
            kind = LEAF_ROLES[self.wiring.roles[np.searchsorted(self.wiring.leaves, last.order)]]
            caption = kind if count == 1 else counted(count, kind, PLURALS.get(kind, ""))
            role = {"bias": self.graph.role(last), "target": "input"}.get(kind, kind)
        else:
            caption, role = self._caption(content, names), self.graph.role(last)
        if count > 1:
            tip = f"{some[0]} … {some[-1]}"
            return Card(key, wording.family(some), caption, role, rows, "stack", tip=tip)
        tip = f"{some[0]}\n{last.origin}" if last.origin else str(some[0])
        return Card(key, wording.label(some[0]), caption, role, rows, tip=tip)

    def _caption(self, content: Content, names: Names) -> str:
        last, count = content.shown[-1], len(content.shown)
        if count == 1:
            return wording.operation(last, names)
        if content.kind == "middle" or any(node.op is not last.op for node in content.shown):
            return f"{count:,} nodes"
        firings, name = len({unit.firing for unit in content.units}), wording.short(last.op)
        if 1 < firings < count and not count % firings:
            return f"{count // firings:,} {name} × {firings:,}"
        return f"{count:,} {name}"

    def _link(self, key: int, edges: Array, cards: list[Card], names: Names) -> Link:
        wiring, first = self.wiring, edges[0]
        source, target = wiring.nodes[wiring.source[first]], wiring.nodes[wiring.target[first]]
        flows = wiring.flow[edges[wiring.passes[edges]]]
        flow = float(flows[np.abs(flows).argmax()]) if len(flows) else None
        kind = "closed" if wiring.closed[edges].all() else ""
        if len(edges) == 1:
            text = "closed" if kind else number(float(wiring.local[first]), self.digits)
            tip = f"∂{names[target]}/∂{names[source]}: {text}; gradient sent back: "
        else:
            kind = "mixed" if (flows > 0).any() and (flows < 0).any() else kind
            closed = wiring.closed[edges].sum()
            text = f"{closed:,} of {len(edges):,} closed" if closed else f"{len(edges):,} edges"
            tip = f"{text}; largest gradient sent back: "
        ends = cards[self.card_of(source)], cards[self.card_of(target)]
        return Link(key, *ends, [text], flow, kind, tip=tip + number(flow, self.digits))

    def links_of(self, chosen: Array) -> list[int]:
        """The links that hold any of the edges for which `chosen` is true."""
        return [key for key, edges in enumerate(self.bundles) if chosen[edges].any()]

    def highlight(self, figure: Figure, leaf: int) -> None:
        """Dim all that is on no path from the leaf."""
        on = self.wiring.downstream(leaf)
        links = set(self.links_of(on[self.wiring.source]))
        for link in figure.links:
            link.mood = "" if link.key in links else "dim"
        for card, content in zip(figure.cards, self.contents, strict=True):
            card.mood = "" if on[content.members].any() else "dim"
        figure.cards[self.folding.group[leaf]].mood = "lit"

    def rewind(self, figure: Figure, k: int) -> None:
        """Show the pass as it stands after k steps."""
        operations, ledger = self.graph.operations, Ledger(self.graph)
        ledger.advance(k)
        now = operations[k - 1].order if k else len(self.wiring.nodes)
        for card, content in zip(figure.cards, self.contents, strict=True):
            for row in list(card.rows)[1:]:
                card.rows[row] = card.rows.pop(row)  # so that the rows keep their order
                if self.whole_at(content, row) < now:
                    total = ledger.totals.get(content.shown[0]) if content.kind == "node" else None
                    key = SO_FAR if total is not None and row == "grad" else row
                    del card.rows[row]
                    card.rows[key] = number(total, self.digits) if key == SO_FAR else PENDING
        if k:
            figure.cards[self.folding.group[now]].mood = "lit"
        for link, edges in zip(figure.links, self.bundles, strict=True):
            if self.wiring.target[edges[0]] < now:
                figure.to_come.append(link.flow)
                link.flow, link.tip = None, ""
            if now in self.wiring.target[edges]:
                link.mood = "lit"
        figure.notes.insert(0, f"After step {k:,} of {len(operations):,} of the backward pass; "
                               f"{PENDING} is still to come.")  # fmt: skip


def graph_figure(
    graph: Graph,
    direction: str,
    highlight: Value | Node | str | None,
    step: int | None,
    notation: str,
    fold: str,
    digits: int,
) -> Figure:
    """The figure of `draw`, laid out."""
    if step is not None and whole("step", step, 0) > len(graph.operations):
        raise ValueError(f"step is {step}, but this pass has {len(graph.operations):,} step(s)")
    lit = None if highlight is None else graph.find(highlight, notation)
    apart = lit.order if lit and lit.op is None else None
    focus = graph.operations[step - 1].order if step else None
    view = GraphView(folded(Wiring(graph), fold, apart, focus), digits)
    figure = view.figure(notation, direction)
    if lit:
        view.highlight(figure, lit.order)
        figure.notes.insert(0, wording.paths_note(graph, lit, notation, digits))
    elif step is None and (rival := view.rival(notation)) and rival.contrast.first:
        figure.cards[view.card_of(rival.contrast.first)].mood = "lit"
    if step is None:
        arrange(figure)
        return figure
    view.rewind(figure, step)
    widest = view.figure(notation, direction)  # so that every step has one layout, as slides need
    for card in widest.cards:
        card.rows = {
            row: max(text, "−0.000" + "0" * digits, key=len) for row, text in card.rows.items()
        }
    arrange(figure, widest)
    return figure
