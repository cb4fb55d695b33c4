"""A folded graph as a figure: what each card and link says, at any step of the backward pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from microbp import Value
from microbp.graph.graph import Record
from microbp.graph.names import Names
from microbp.graph.neurons import Unit
from microbp.support.arguments import whole
from microbp.support.text import printable
from viz.diagram import wording
from viz.diagram.figure import Card, Figure, Link
from viz.diagram.folding import MOST, Folding, too_large
from viz.diagram.folding import fold as folded
from viz.diagram.layout import arrange
from viz.diagram.wiring import LEAF_ROLES, Array, Wiring, exceeds, split_by
from viz.diagram.wording import number, spread

LABELLED_LINKS = 80  # more than this, at over two for each card, have no labels
LABELLED_WEIGHTS = 24  # nor have more than this between folded neurons
PENDING = "?"  # in place of a gradient that is still to come
SO_FAR = "so far"  # in place of "grad", while the gradient is only a running total


class Content(NamedTuple):
    """What a card stands for."""

    members: Array
    kind: str  # "node", "neurons", "leaves", "alike" or "middle"
    shown: list[Value]  # whose values it shows
    units: list[Unit]  # whose δ it shows


class GraphView:
    def __init__(self, folding: Folding, digits: int = 4) -> None:
        self.folding, self.wiring, self.digits = folding, folding.wiring, digits
        self.record = self.wiring.record
        units: dict[int, list[Unit]] = {}
        cards = folding.group[self.wiring.sums].tolist()
        for card, unit in zip(cards, self.record.neurons, strict=True):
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

    def card_of(self, node: Value) -> int:
        return int(self.folding.group[self.wiring.index[node]])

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
        nodes = [unit.s for unit in content.units] if row == "δ" else content.shown
        return int(self.wiring.first_use[[self.wiring.index[node] for node in nodes]].min())

    def value(self, content: Content, of: Callable[[Value], float]) -> str:
        return spread(map(of, content.shown), self.digits)

    def rows(self, content: Content, notation: str) -> dict[str, str]:
        rows = {"value": self.value(content, self.record.value)}
        if content.kind != "neurons":
            rows["grad"] = spread(map(self.record.grads.get, content.shown), self.digits)
        if content.units:
            rows["δ"] = spread((self.record.delta(u, notation) for u in content.units), self.digits)
        return rows

    def figure(self, notation: str, direction: str) -> Figure:
        names = self.record.names(notation)
        cards = [self._card(i, content, names) for i, content in enumerate(self.contents)]
        links = [self._link(i, edges, cards, names) for i, edges in enumerate(self.bundles)]
        weights = sum(self.contents[link.target.key].kind == "neurons" for link in links)
        dense = len(links) > max(LABELLED_LINKS, 2 * len(cards)) or weights > LABELLED_WEIGHTS
        output = wording.short(names[self.record.output])
        key = [f"grad = ∂{output}/∂node, in one backward pass"]
        key += [wording.delta_rule(self.record, names)] * bool(self.record.neurons)
        single = [len(edges) == 1 for edges in self.bundles]
        key += ["on each edge, its local derivative"] * (any(single) and not dense)
        key += ["a stack shows ranges, and a bundle of edges its largest gradient"] * (
            not all(single)
        )
        if any(text == wording.UNREACHED for card in cards for text in card.rows.values()):
            key.append(f"{wording.UNREACHED}: behind a closed gate")
        notes = ["; ".join(key) + ".", *self.folding.notes, *wording.cautions(self.record)]
        title = f"The computation graph of {output}"
        return Figure(cards, links, direction, title, "gradient", notes, dense)

    def _card(self, key: int, content: Content, names: Names) -> Card:
        shown = content.shown
        last, count = shown[-1], len(shown)
        role = self.record.role(last)
        some = [names[node] for node in (shown if count < 4 else [shown[0], shown[1], last])]
        name, tip = wording.label(some[0]), str(some[0])
        if count > 1:
            name, tip = wording.family(some), f"{some[0]} … {some[-1]}"
        elif source := self.record.source(last):
            tip += f"\n{printable(source)}"
        return Card(key, name, self._caption(content, names),
                    "input" if role == "target" else role, self.rows(content, names.notation.name),
                    "stack" if count > 1 else "card", tip=tip)  # fmt: skip

    def _caption(self, content: Content, names: Names) -> str:
        last, count = content.shown[-1], len(content.shown)
        if last.op is None:
            leaf = np.searchsorted(self.wiring.leaves, content.members[-1])
            role = LEAF_ROLES[self.wiring.roles[leaf]]
            return role if count == 1 else f"{count:,} {role}{'es' if role == 'bias' else 's'}"
        if count == 1:
            return wording.operation(last, names)
        if content.kind == "middle" or any(node.op is not last.op for node in content.shown):
            return f"{count:,} nodes"
        samples, name = len({unit.sample for unit in content.units}), wording.short(last.op.name)
        if 1 < samples < count and not count % samples:
            return f"{count // samples:,} {name} × {samples:,}"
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
            text = f"{len(edges):,} edges"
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
        operations, totals = self.record.operations, self.record.totals_after(k)
        now = self.wiring.index[operations[k - 1]] if k else len(self.wiring.nodes)
        for card, content in zip(figure.cards, self.contents, strict=True):
            for row in list(card.rows)[1:]:
                if self.whole_at(content, row) < now:
                    total = totals.get(content.shown[0]) if content.kind == "node" else None
                    key = SO_FAR if total is not None and row == "grad" else row
                    del card.rows[row]  # so that the rows keep their order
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
    subject: Value | Record,
    direction: str,
    highlight: Value | str | None,
    step: int | None,
    notation: str,
    fold: str,
    digits: int,
) -> Figure:
    """The figure of `draw`, laid out."""
    if fold == "none" and exceeds(subject, MOST.cards, MOST.links):
        raise too_large(fold)
    record = Record.of(subject)
    if step is not None and whole("step", step, 0) > len(record.operations):
        raise ValueError(f"step is {step}, but this pass has {len(record.operations):,} step(s)")
    wiring, names = Wiring(record), record.names(notation)
    leaf = names.find(highlight) if isinstance(highlight, str) else highlight
    if leaf is not None and not (isinstance(leaf, Value) and leaf in wiring.index):
        raise ValueError(
            f"highlight is a node of this graph, or its name; not {wording.short(repr(leaf))}"
        )
    at = None if leaf is None else wiring.index[leaf]
    focus = wiring.index[record.operations[step - 1]] if step else None
    view = GraphView(
        folded(wiring, fold, at if leaf is not None and not leaf.op else None, focus), digits
    )
    figure = view.figure(notation, direction)
    if leaf is not None and at is not None:
        view.highlight(figure, at)
        name, grad = wording.short(names[leaf]), number(record.grads.get(leaf), digits)
        figure.notes.insert(
            0, f"The paths from {name}. Their products sum to its gradient: {grad}."
        )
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
