"""The walkthrough's frames: what lights up in each, what it says, and when each number appears.

Frame 0 is the start. Then come the operations forwards, the same backwards, and the update.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from html import escape
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from microbp import Value
from microbp.explain.formulas import Form, Formula, Line, Name, Number, equation
from microbp.explain.paths import Path, Paths
from microbp.explain.steps import Steps, steps
from viz.diagram.figure import Figure
from viz.diagram.graph_view import PENDING, Content, GraphView
from viz.diagram.wording import cautions, number, operation

PATHS = 5  # listed for a leaf
MOST_LEAVES = 400  # with their paths on the page; fewer in a long graph, where each costs more
MOST_UPDATES = 24  # written out


class Change(NamedTuple):
    """From this frame on, a row of a card holds this text."""

    frame: int
    text: str
    partial: bool = False  # a running total


class Telling(NamedTuple):
    """The story in one notation."""

    cards: list[dict[str, list[Change]]]
    frames: list[str]  # HTML
    leaves: list[dict[str, Any]]  # for each card


def _math(formula: Formula) -> str:
    return f"<math>{formula.mathml()}</math>"


def _line(line: Line) -> str:
    note = f"<small>{escape(line.note)}</small>" if line.note else ""
    return f'<p class="{line.kind}">{_math(line.formula) if line.formula else ""}{note}</p>'


def _sections(lines: Iterable[Line]) -> str:
    """A section for each input, after one for the node itself."""
    html = []
    for _, group in groupby(lines, lambda line: id(line.node)):
        part = list(group)
        aside = ' class="aside"' * all(line.kind == "note" for line in part)
        html.append(f"<section{aside}>{''.join(map(_line, part))}</section>")
    return "".join(html)


def _without_result(line: Line) -> Line:
    """The loss's definition comes before the forward pass has found its value."""
    sides = line.formula.parts if line.formula and line.formula.kind == "=" else ()
    if len(sides) > 2 and isinstance(sides[-1], Number):
        return line._replace(formula=Form("=", *sides[:-1]))
    return line


def _note(text: str) -> Line:
    return Line("note", None, text)


class Story:
    def __init__(self, view: GraphView, lr: float | None) -> None:
        self.view, self.lr, self.record, self.wiring = view, lr, view.record, view.wiring
        self.after = None if lr is None else self.record.update(lr)
        self.forward = self.record.operations[::-1]
        n = len(self.forward)
        self.made = {self.wiring.index[node]: 1 + i for i, node in enumerate(self.forward)}
        self.stepped = {node: 2 * n + 1 - frame for node, frame in self.made.items()}
        self.stepped[len(self.wiring.nodes)] = min(n + 1, 2 * n)  # the output's own gradient, 1
        self.update = 2 * n + 1

        self.link_of = np.full(len(self.wiring.source), -1)  # for each edge
        for key, edges in enumerate(view.bundles):
            self.link_of[edges] = key
        self.flows = [self.stepped[self.wiring.target[edges[0]]] for edges in view.bundles]

        lit = [
            {"cards": [view.card_of(x)], "links": self._links(self._edges(x))} for x in self.forward
        ]
        self.frames: list[dict[str, Any]] = [{"phase": "start", "cards": [], "links": []}]
        self.frames += [{"phase": "forward", **each} for each in lit]
        self.frames += [{"phase": "backward", **each} for each in reversed(lit)]
        if lr is not None:
            for lights in (self.record.weights, [self.record.output]):
                cards = sorted({view.card_of(x) for x in lights})
                self.frames.append({"phase": "update", "cards": cards, "links": []})

    def _edges(self, node: Value) -> slice:
        i = self.wiring.index[node]
        return slice(*np.searchsorted(self.wiring.target, [i, i + 1]))

    def _links(self, edges: Any) -> list[int]:
        return sorted(set(self.link_of[edges].tolist()) - {-1})

    def tell(self, notation: str, figure: Figure) -> Telling:
        told, names = steps(self.record, notation, self.view.digits), self.record.names(notation)
        cards = [
            self._changes(c, card.rows)
            for c, card in zip(self.view.contents, figure.cards, strict=True)
        ]

        def title(node: Value) -> str:
            return f"<h2>{_math(names[node])} <span>{escape(operation(node, names))}</span></h2>"

        hint = "Step with the arrow keys. Click an input or a weight to see its paths."
        notes = [*self.view.folding.notes, *cautions(self.record), hint]
        opening = _sections(map(_without_result, told.heading())) + _sections(map(_note, notes))
        frames = ["<h2>Backpropagation, step by step</h2>" + opening]
        for node in self.forward:
            lines = [Line("forward", told.forward(node))]
            lines += [Line("source", None, text) for text in [self.record.source(node)] if text]
            frames.append(title(node) + _sections(lines))
        for step in told:
            for share in step.flows:
                if share.passes and not share.complete:
                    self._add_total(cards, share.input, len(frames), share.total)
            frames.append(title(step.node) + _sections(step.lines()))
        if self.lr is not None:
            frames += self._update_frames(told, names[self.record.output])
        return Telling(cards, frames, self._leaves(notation))

    def _changes(self, content: Content, rows: dict[str, str]) -> dict[str, list[Change]]:
        made = self.made.get(self.wiring.index[content.shown[-1]], 0)
        changes = {}
        for row, text in rows.items():
            known = made if row == "value" else self.stepped[self.view.whole_at(content, row)]
            changes[row] = [Change(0, PENDING), Change(known, text)]
            if self.after and row == "value":  # leaves move first; the rest follows a frame later
                new = self.view.value(content, self.after.__getitem__)
                changes[row].append(Change(self.update + bool(made), new))
            elif self.after:  # the gradient at the new weights is for the next pass to find
                changes[row].append(Change(self.update + 1, PENDING))
        return changes

    def _add_total(
        self, cards: list[dict[str, list[Change]]], x: Value, frame: int, total: float
    ) -> None:
        if self.view.contents[key := self.view.card_of(x)].kind == "node":
            changes = cards[key]["grad"]
            place = max(1, sum(change.frame <= frame for change in changes))
            if changes[place - 1].partial or place == 1:
                changes.insert(place, Change(frame, number(total, self.view.digits), True))

    def _largest(self, leaves: list[Value], n: int) -> list[Value]:
        """All the leaves in order, or else the n with the largest gradients. NaN is largest."""

        def size(leaf: Value) -> float:
            grad = self.record.grads.get(leaf, 0.0)
            return abs(grad) if grad == grad else np.inf

        return leaves if len(leaves) <= n else heapq.nlargest(n, leaves, key=size)

    def _update_frames(self, told: Steps, loss: Name) -> list[str]:
        assert self.after is not None and self.lr is not None
        weights, digits = self.record.weights, self.view.digits
        shown = self._largest(weights, MOST_UPDATES)
        lines = [_note(f"Each weight moves against its gradient, with step size η = {self.lr:g}.")]
        lines.append(_note("The nodes after them still hold the old pass."))
        if len(shown) < len(weights):
            lines.append(_note(f"These are the {len(shown)} largest of {len(weights):,} moves."))
        lines += [Line("update", told.update(w, self.lr), "", w) for w in shown]

        old, new = self.record.output.data, self.after[self.record.output]
        while digits < 17 and old != new and number(old, digits) == number(new, digits):
            digits += 1  # enough to show the change
        verdict = (
            "it fell" if new < old
            else "it rose, so this step is too large" if new > old
            else "it did not change" if new == old
            else "it is not a number"
        )  # fmt: skip
        result = [
            Line("rule", equation(loss, Number(old, digits)), "before the update"),
            Line("rule", equation(loss, Number(new, digits, asked=True)), f"after it: {verdict}"),
            _note("The graph shows the forward pass again, with the new weights."),
        ]
        return [
            "<h2>The update</h2>" + _sections(lines),
            "<h2>The new loss</h2>" + _sections(result),
        ]

    def _leaves(self, notation: str) -> list[dict[str, Any]]:
        """For each card, its leaves with their paths."""
        nodes = self.wiring.nodes
        owned = [
            [nodes[i] for i in c.members.tolist() if nodes[i].op is None]
            for c in self.view.contents
        ]
        cost = 1 + len(self.forward) + len(self.wiring.source) // 100  # of one leaf's paths
        budget = min(MOST_LEAVES, 100 * MOST_LEAVES // cost)
        most = budget
        if sum(map(len, owned)) > budget:
            most = max(1, min(12, budget // sum(map(bool, owned))))
        return [
            {
                "count": len(leaves),
                "leaves": [self._paths(leaf, notation) for leaf in self._largest(leaves, most)],
            }
            for leaves in owned
        ]

    def _paths(self, leaf: Value, notation: str) -> dict[str, Any]:
        found, digits = Paths(self.record, leaf, notation), self.view.digits
        shown, names = found[:PATHS], found.names
        n = found.count
        count = f"{n:,}" if n < 1e15 else f"about {number(n, 2)}" if n < np.inf else "over 1e100"
        if leaf not in self.record.grads:
            head = _note("No gradient reaches it: each of its paths meets a closed gate.")
        else:
            how = "along its one path" if found.count == 1 else f"the sum over {count} paths"
            head = Line(
                "rule", Form("=", names.gradient(leaf), Number(found.gradient, digits)), how
            )
        html = f"<section>{_line(head)}</section>"
        for path in shown:
            product = (
                _note("0, at a closed gate") if path.closed else Line("chain", path.formula(digits))
            )
            links = " ".join(map(str, self._route(path)))
            html += f'<section tabindex="0" data-links="{links}">'
            html += f"{_line(Line('route', path.chain()))}{_line(product)}</section>"
        if found.count > len(shown):
            html += _sections([_note(f"These are the {len(shown)} largest in size.")])
        on = np.zeros(len(self.wiring.nodes), bool)
        on[[self.wiring.index[node] for node in found.nodes]] = True
        return {
            "name": _math(names[leaf]),
            "html": html,
            "cards": sorted({self.view.card_of(node) for node in found.nodes}),
            "links": self._links(on[self.wiring.source]),
        }

    def _route(self, path: Path) -> list[int]:
        edges = []
        for node, position in zip(path.nodes[1:], path.positions, strict=True):
            own = self._edges(node)
            edges.append(own.start + np.searchsorted(self.wiring.position[own], position))
        return self._links(edges)
