"""The walkthrough's frames: what lights up in each, what it says, and when each number appears.

Frame 0 is the start. Then come the operations forwards, the same backwards, and the update.
"""

import heapq
import math
from collections.abc import Iterable
from html import escape
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from microbp.explain import Form, Formula, Line, Number, Path, Paths, Steps, Word, equation, note
from microbp.graph import Node, Update, update
from viz.diagram.figure import Figure
from viz.diagram.graph_view import PENDING, Content, GraphView
from viz.diagram.wiring import orders
from viz.diagram.wording import cautions, number, operation, spread

PATHS = 5  # listed for a leaf
MOST_LEAVES = 400  # with their paths on the page; fewer in a long graph, where each costs more
MOST_UPDATES = 24  # written out


class Change(NamedTuple):
    """From this frame on, a row of a card holds this text."""

    frame: int
    text: str
    partial: bool = False  # a running total


class StoryText(NamedTuple):
    """The story in one notation."""

    cards: list[dict[str, list[Change]]]
    frames: list[str]  # HTML
    leaves: list[dict[str, Any]]  # for each card


def _math(formula: Formula) -> str:
    return f"<math>{formula.mathml()}</math>"


def _line(line: Line) -> str:
    remark = f"<small>{escape(line.note)}</small>" if line.note else ""
    return f'<p class="{line.kind}">{_math(line.formula) if line.formula else ""}{remark}</p>'


def _sections(lines: Iterable[Line]) -> str:
    """A section for each input, after one for the node itself."""
    html = []
    for _, group in groupby(lines, lambda line: id(line.node)):
        part = list(group)
        aside = ' class="aside"' if all(line.kind == "note" for line in part) else ""
        html.append(f"<section{aside}>{''.join(map(_line, part))}</section>")
    return "".join(html)


def _without_result(line: Line) -> Line:
    """The loss's definition comes before the forward pass has found its value."""
    sides = line.formula.parts if line.formula and line.formula.kind == "=" else ()
    if len(sides) > 2 and isinstance(sides[-1], Number):
        return line._replace(formula=Form("=", *sides[:-1]))
    return line


class Story:
    def __init__(self, view: GraphView, lr: float | None) -> None:
        self.view, self.graph, self.wiring = view, view.graph, view.wiring
        self.update = None if lr is None else update(self.graph, lr)
        self.forward = self.graph.operations[::-1]
        n = len(self.forward)
        self.made = {node.order: 1 + i for i, node in enumerate(self.forward)}
        self.stepped = {node: 2 * n + 1 - frame for node, frame in self.made.items()}
        self.stepped[len(self.wiring.nodes)] = min(n + 1, 2 * n)  # the output's own gradient, 1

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
            for lights in (self.graph.weights, [self.graph.output]):
                cards = sorted({view.card_of(x) for x in lights})
                self.frames.append({"phase": "update", "cards": cards, "links": []})

    def _edges(self, node: Node) -> slice:
        return slice(*np.searchsorted(self.wiring.target, [node.order, node.order + 1]))

    def _links(self, edges: Any) -> list[int]:
        return sorted(set(self.link_of[edges].tolist()) - {-1})

    def in_notation(self, notation: str, figure: Figure) -> StoryText:
        steps = Steps(self.graph, notation, self.view.digits)
        write, contents = steps.writer, self.view.contents
        cards = [
            self._changes(c, card.rows) for c, card in zip(contents, figure.cards, strict=True)
        ]

        def title(node: Node) -> str:
            op = escape(operation(node, write.names))
            return f"<h2>{_math(write.name(node))} <span>{op}</span></h2>"

        hint = "Step with the arrow keys. Click an input or a weight to see its paths."
        notes = [*self.view.folding.notes, *cautions(self.graph, notation), hint]
        heading = [_without_result(line) for line in write.heading if line.note not in notes]
        frames = [
            "<h2>Backpropagation, step by step</h2>"
            + _sections(heading)
            + _sections(map(note, notes))
        ]
        for node in self.forward:
            lines = [Line("forward", write.forward(node))]
            lines += [Line("source", None, node.origin)] if node.origin else []
            frames.append(title(node) + _sections(lines))
        for step in steps:
            for flow in steps.ledger.flows(step.index):
                if flow.passes and not flow.complete:
                    self._add_total(cards, flow.input, len(frames), flow.total)
            frames.append(title(step.operation) + _sections(step.lines()))
        if self.update:
            frames += [self._update_frame(steps, self.update), self._new_loss(steps, self.update)]
        return StoryText(cards, frames, self._leaves(notation))

    def _changes(self, content: Content, rows: dict[str, str]) -> dict[str, list[Change]]:
        made, changes = self.made.get(content.shown[-1].order, 0), {}
        moved_at = 2 * len(self.forward) + 1  # the weights; the rest follows a frame later
        for row, text in rows.items():
            known = made if row == "value" else self.stepped[self.view.whole_at(content, row)]
            changes[row] = [Change(0, PENDING), Change(known, text)]
            if not self.update:
                continue
            new = self.update.values if made else self.update.weights
            if row == "value" and new is not None:
                text = spread([new.get(x, x.value) for x in content.shown], self.view.digits)
                changes[row].append(Change(moved_at + bool(made), text))
            else:  # that is for the next pass to find
                changes[row].append(Change(moved_at + 1, PENDING))
        return changes

    def _add_total(
        self, cards: list[dict[str, list[Change]]], x: Node, frame: int, total: float
    ) -> None:
        if self.view.contents[key := self.view.card_of(x)].kind == "node":
            changes = cards[key]["grad"]
            place = max(1, sum(change.frame <= frame for change in changes))
            if changes[place - 1].partial or place == 1:
                changes.insert(place, Change(frame, number(total, self.view.digits), True))

    def _largest(self, leaves: list[Node], n: int) -> list[Node]:
        """All the leaves in order, or else the n with the largest gradients. NaN is largest."""

        def size(leaf: Node) -> float:
            grad = leaf.grad or 0.0
            return math.inf if math.isnan(grad) else abs(grad)

        return leaves if len(leaves) <= n else heapq.nlargest(n, leaves, key=size)

    def _update_frame(self, steps: Steps, update: Update) -> str:
        weights, write = list(update.weights), steps.writer
        shown = self._largest(weights, MOST_UPDATES)
        lines = [note(f"Each weight moves against its gradient, with step size η = {update.lr:g}.")]
        lines += [
            note(write.words.weights()),
            note("The nodes after them still hold the old pass."),
        ]
        if len(shown) < len(weights):
            lines.append(note(f"These are the {len(shown)} largest of {len(weights):,} moves."))
        lines += [Line("update", write.update(w, update), "", w) for w in shown]
        return "<h2>The update</h2>" + _sections(lines)

    def _new_loss(self, steps: Steps, update: Update) -> str:
        output, digits = self.graph.output, self.view.digits
        if update.values is None:
            left_out = steps.writer.words.left_out(update.why_unknown)
            return "<h2>The new loss</h2>" + _sections([note(left_out)])
        loss, old, new = (
            steps.writer.name(output),
            output.value,
            update.values.get(output, output.value),
        )
        while digits < 17 and old != new and number(old, digits) == number(new, digits):
            digits += 1  # enough to show the change
        verdict = (
            "it fell" if new < old
            else "it rose, so this step is too large" if new > old
            else "it did not change" if new == old
            else "it is not a number"
        )  # fmt: skip
        lines = [
            Line("rule", equation(loss, Number(old, digits)), "before the update"),
            Line("rule", equation(loss, Number(new, digits, asked=True)), f"after it: {verdict}"),
            note("The graph shows the forward pass again, with the new weights."),
        ]
        return "<h2>The new loss</h2>" + _sections(lines)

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

    def _paths(self, leaf: Node, notation: str) -> dict[str, Any]:
        found, digits = Paths(self.graph, leaf, notation), self.view.digits
        shown, name = found[:PATHS], Word(found.names[leaf])
        head = note("No gradient reaches it: each of its paths meets a closed gate.")
        if leaf.grad is not None:
            how = (
                "along its one path" if found.count == 1 else f"the sum over {found.how_many} paths"
            )
            gradient = Form("d", Word(found.names[self.graph.output]), name)
            head = Line("rule", equation(gradient, Number(leaf.grad, digits)), how)
        html = f"<section>{_line(head)}</section>"
        for path in shown:
            product = (
                note("0, at a closed gate") if path.closed else Line("chain", path.formula(digits))
            )
            links = " ".join(map(str, self._route(path)))
            html += f'<section tabindex="0" data-links="{links}">'
            html += f"{_line(Line('route', path.chain()))}{_line(product)}</section>"
        if found.count > len(shown):
            html += _sections([note(found.remainder(shown, digits))])
        on = np.zeros(len(self.graph.nodes), bool)
        on[orders(found.reached)] = True
        return {
            "name": _math(name),
            "html": html,
            "cards": sorted(set(self.view.folding.group[on].tolist())),
            "links": self._links(on[self.wiring.source]),
        }

    def _route(self, path: Path) -> list[int]:
        edges = []
        for node, position in zip(path.route[1:], path.positions, strict=True):
            own = self._edges(node)
            edges.append(own.start + np.searchsorted(self.wiring.position[own], position))
        return self._links(edges)
