"""The classic picture of a network: circles for neurons, and lines for weights."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from math import copysign, hypot

from microbp import MLP, Value, total
from microbp.graph import Graph, Node, Unit, snapshot
from microbp.support.text import counted, ends
from viz.diagram import wording
from viz.diagram.figure import Card, Figure, Label, Link, Point
from viz.diagram.shapes import MARGIN, SMALL, label_size, name_width, straight
from viz.diagram.style import text_width
from viz.diagram.wording import number

MOST_UNITS, MOST_LAYERS = 10, 8  # drawn in full; past these, the ends are drawn
ENDS = 3
LABELLED = 9  # weights between two layers

Columns = dict[int, dict[int | None, Card]]  # by layer and unit; None stands for the middle units


class NetworkView:
    """Layer 0 is the input. Without a loss it shows the weights alone."""

    def __init__(self, net: MLP, loss: Graph | None, notation: str, digits: int) -> None:
        self.net, self.loss, self.notation, self.digits = net, loss, notation, digits
        self.sizes = net.sizes
        self.layers = ends(range(len(self.sizes)), MOST_LAYERS, ENDS)
        # Where there is no loss, a pass on zeros gives the weights and their names.
        self.graph = graph = loss or snapshot(total(net([0.0] * self.sizes[0])))
        self.names = graph.names(notation)
        firsts = {unit.weights[0]: unit for unit in reversed(graph.neurons) if unit.s.place}
        neurons = [n for layer in net.layers for n in layer.neurons if n.w[0] in graph]
        self.units = {n: unit for n in neurons if (unit := firsts.get(graph.find(n.w[0])))}
        if not self.units:
            raise ValueError("this loss was not computed from this network: pass the loss of "
                             "net(x), or draw the loss alone")  # fmt: skip
        self.repeats = wording.repeats(graph)
        self.shows_pass = loss is not None and not self.repeats

    def figure(self, direction: str, highlight: Value | Node | str | None) -> Figure:
        columns = {l: {j: self._card(l, j) for j in self._shown(l)}
                   for l in self.layers if l is not None}  # fmt: skip
        steps = [(a, b) for a, b in pairwise(self.layers) if a is not None and b is not None]
        dense = any(self.sizes[a] * self.sizes[b] > LABELLED for a, b in steps)
        cards = [card for column in columns.values() for card in column.values()]
        measure = f"∂{self._loss}/∂w" if self.loss else "weight"
        title = f"A {'-'.join(map(str, self.sizes))} network"
        figure = Figure(cards, [], direction, title, measure, self._notes(dense), dense)
        weights: dict[Node | None, Link] = {}
        for a, b in steps:
            for j, target in columns[b].items():
                for k, source in columns[a].items():
                    if j is not None and k is not None:
                        w = unit.weights[k] if (unit := self._unit(b, j)) else None
                        weights[w] = self._link(len(figure.links), w, source, target)
                        figure.links.append(weights[w])
        self._place(figure, columns)
        if highlight is not None:
            self._highlight(figure, self.graph.find(highlight, self.notation), weights, columns)
        return figure

    @property
    def _loss(self) -> str:
        return wording.short(self.names[self.graph.output])

    def _shown(self, l: int) -> list[int | None]:
        return ends(range(self.sizes[l]), MOST_UNITS, ENDS)

    def _unit(self, l: int, j: int) -> Unit | None:
        return self.units.get(self.net.layers[l - 1].neurons[j]) if l else None

    def _node(self, l: int, j: int) -> Node | None:
        """The unit's output, if the loss uses it."""
        if l:
            return unit.y if (unit := self._unit(l, j)) else None
        firsts = (self.units[n] for n in self.net.layers[0].neurons if n in self.units)
        return next((unit.inputs[j] for unit in firsts), None)

    def _card(self, l: int, j: int | None) -> Card:
        if j is None:
            return Card(-1, Label(f"{self.sizes[l] - 2 * ENDS:,} more"), "", "", {}, "text")
        role, node, rows = "operation" if l else "input", self._node(l, j), {}
        if node is None:
            return Card(-1, Label("unused"), "", role, {}, "circle", "dim")
        name = self.names[node]
        if self.shows_pass:
            rows["value"] = number(node.value, self.digits)
            if unit := self._unit(l, j):
                rows["δ"] = number(self.graph.delta(unit, self.notation), self.digits)
        shown = wording.label(name)._replace(sup=name.sup)
        return Card(-1, shown, "", role, rows, "circle", tip=str(name))

    def _lines(self, letter: str, w: Node) -> list[str]:
        value = f"{letter} {number(w.value, self.digits)}"
        return [value, f"∂ {number(w.grad, self.digits)}"] if self.loss else [value]

    def _link(self, key: int, w: Node | None, source: Card, target: Card) -> Link:
        if w is None:
            return Link(key, source, target, [], None)
        lines = self._lines("w", w)
        tip = f"{self.names[w]}: {', '.join(lines)}"
        return Link(key, source, target, lines, w.grad if self.loss else w.value, tip=tip)

    def _notes(self, dense: bool) -> list[str]:
        notes = []
        if self.loss:
            key = [f"{self._loss} = {number(self.loss.output.value, self.digits)}"]
            if self.shows_pass:
                rule = wording.delta_rule(self.loss, self.names)
                key.append(f"each neuron shows its output and {rule}")
            if not dense:
                key.append(f"∂ is ∂{self._loss}/∂w or ∂{self._loss}/∂b")
            notes = ["; ".join(key) + ".", *wording.cautions(self.loss, self.notation)]
            if self.repeats:
                notes.append(
                    f"The loss covers {self.repeats}, and each has its own δ, so none is shown."
                )
        wide = [self.sizes[l] for l in self.layers if l is not None and self.sizes[l] > MOST_UNITS]
        hidden = [f"{size - 2 * ENDS:,} of {size:,} units" for size in wide]
        if None in self.layers:
            hidden.append(f"{len(self.sizes) - 2 * ENDS:,} middle layers")
        if hidden:
            notes.append(f"Folded away, with their weights: {', '.join(hidden)}.")
        return notes

    def _heading(self, l: int | None) -> str:
        if l is None:
            return f"{len(self.sizes) - 2 * ENDS:,} more layers"
        if not l:
            return counted(self.sizes[0], "input")
        g = self.net.layers[l - 1].neurons[0].activation
        return f"{self.sizes[l]:,} {wording.short(getattr(g, '__name__', g))}"

    def _place(self, figure: Figure, columns: Columns) -> None:
        circles = [card for card in figure.cards if card.shape == "circle"]
        rows = (f"δ {text}" for card in circles for text in card.rows.values())
        names = (name_width(card.name) + 14 for card in circles)
        size = max(52, *names, *(hypot(text_width(row, SMALL + 0.5) + 8, 48) for row in rows))
        most = max(map(len, columns.values()))
        biases = {
            card: self._lines("b", unit.bias)
            for l, column in columns.items() for j, card in column.items()
            if not figure.dense and j is not None and (unit := self._unit(l, j)) and unit.bias
        }  # fmt: skip
        bias_width = _widest(line for lines in biases.values() for line in lines)
        heading_width = _widest(map(self._heading, self.layers))
        pitch, stride = size + 8, size + max(170, 0.27 * most * size)
        if not figure.dense:  # labels stand 1/parts of the way along, and pitch/parts apart
            parts = 1 + max(min(a, b) for a, b in pairwise(self.sizes))
            rooms = [figure.extent(*label_size(link)) for link in figure.links]
            length, breadth = map(max, zip(*rooms, strict=True))
            pitch = max(
                size + (max(110, bias_width + 20) if figure.upright else 60), parts * (breadth + 8)
            )
            stride = max(size + 130, parts * (size / 2 + length / 2 + 20))
        breadth, start = (most - 1) * pitch + size, MARGIN + 12 + size / 2
        if figure.upright:
            heading, foot, top = heading_width + 14, bias_width + 6, MARGIN + heading_width / 2
        else:
            heading, foot, top = (68, 34, MARGIN + 8) if biases else (32, 0, MARGIN + 8)
            start = max(start, max(heading_width, bias_width) / 2 + 6)
            stride = max(stride, heading_width + 20)
        figure.width, figure.height = figure.extent(
            (len(self.layers) - 1) * stride + 2 * start, heading + breadth + foot + 2 * MARGIN
        )
        middle = MARGIN + heading + breadth / 2
        for i, l in enumerate(self.layers):
            along = start + i * stride
            _write(figure, self._heading(l), figure.point(along, middle if l is None else top))
            if l is None:
                continue
            for row, card in enumerate(columns[l].values()):
                card.x, card.y = figure.point(
                    along, middle + pitch * (row - len(columns[l]) / 2 + 0.5)
                )
                card.width = card.height = size
                if lines := biases.get(card):  # on the side that the weights leave free
                    above = -size / 2 + 3 - 16 * len(lines) if not row else size / 2 + 13
                    dx, dy = ((size + bias_width) / 2 + 6, -8) if figure.upright else (0, above)
                    for n, line in enumerate(lines):
                        _write(figure, line, (card.x + dx, card.y + dy + 16 * n))
        fans = (
            Counter(link.source for link in figure.links),
            Counter(k.target for k in figure.links),
        )
        for link in figure.links:
            _route(link, figure, fans[0][link.source], fans[1][link.target])

    def _highlight(
        self,
        figure: Figure,
        leaf: Node,
        weights: dict[Node | None, Link],
        columns: Columns,
    ) -> None:
        """Dim all that is on no path from a weight, a bias or an input."""
        starts = [(0, j) for j in range(self.sizes[0]) if self._node(0, j) is leaf]
        starts += [
            (n.place.layer + 1, n.place.unit) for n, u in self.units.items() if leaf in u.parameters
        ]
        if not starts:
            raise ValueError("in a network's picture, highlight a weight, a bias or an input")
        (l, j), lit = starts[0], weights.get(leaf)
        on = {card for m, column in columns.items() for i, card in column.items()
              if m > l or (m, i) == (l, j)}  # fmt: skip
        for link in figure.links:
            link.mood = "lit" if link is lit else "" if link.source in on else "dim"
        for card in figure.cards:
            card.mood = card.mood if card in on or card.shape == "text" else "dim"
        if lit is None and j in columns.get(l, ()):
            columns[l][j].mood = "lit"


def _widest(texts: Iterable[str]) -> float:
    """Of the texts that `_write` sets."""
    return max((text_width(text, SMALL + 1) for text in texts), default=0)


def _write(figure: Figure, text: str, at: Point) -> None:
    figure.cards.append(Card(-1, Label(text), "", "", {}, "text", x=at[0], y=at[1]))


def _route(link: Link, figure: Figure, fan_out: int, fan_in: int) -> None:
    a, b = link.source, link.target
    dx, dy, radius = b.x - a.x, b.y - a.y, a.width / 2
    if figure.dense:  # from pole to pole, so that no line passes behind a neighbour
        u, v = figure.extent(copysign(radius, figure.extent(dx, dy)[0]), 0)
    else:  # this far along, the lines between two layers are evenly spaced
        u, v = dx * radius / hypot(dx, dy), dy * radius / hypot(dx, dy)
        t = 1 / (fan_out + 1) if fan_out <= fan_in else fan_in / (fan_in + 1)
        link.label_at = (a.x + t * dx, a.y + t * dy) if link.lines else None
    link.route = straight((a.x + u, a.y + v), (b.x - u, b.y - v))
