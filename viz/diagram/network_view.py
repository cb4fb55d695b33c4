"""The classic picture of a network: circles for neurons, and lines for weights."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise
from math import copysign, hypot

from microbp import MLP, Neuron, Value, total
from microbp.graph.graph import Record
from microbp.graph.neurons import Unit
from viz.diagram import wording
from viz.diagram.figure import Card, Figure, Label, Link, Point
from viz.diagram.shapes import MARGIN, SMALL, label_size, name_width, straight
from viz.diagram.style import text_width
from viz.diagram.wording import number

MOST_UNITS, MOST_LAYERS = 10, 8  # drawn in full; past these, the ends are drawn
ENDS = 3
LABELLED = 9  # weights between two layers

Columns = dict[int, dict[int | None, Card]]  # by layer and unit; None stands for the middle units


def _ends(count: int, most: int) -> list[int | None]:
    """0, 1, …, count − 1, with None for the middle if there are more than `most`."""
    return [*range(count)] if count <= most else [*range(ENDS), None, *range(count - ENDS, count)]


class NetworkView:
    """Layer 0 is the input. Without a record it shows the weights alone."""

    def __init__(self, net: MLP, record: Record | None, notation: str, digits: int) -> None:
        self.net, self.record, self.notation, self.digits = net, record, notation, digits
        self.sizes, self.notes = net.sizes, list[str]()
        self.layers = _ends(len(self.sizes), MOST_LAYERS)
        # The record of a pass on zeros lends its names, where there is no pass to show.
        named = record or Record(total(net([0.0] * self.sizes[0])))
        self.names, fired = named.names(notation), dict[Value, list[Unit]]()
        for unit in named.neurons:
            fired.setdefault(unit.key[0], []).append(unit)
        self.units = {n: units[0] for layer in net.layers for n in layer.neurons
                      if (units := fired.get(n.w[0]))}  # fmt: skip
        if not self.units:
            raise ValueError("this loss was not computed from this network: pass the loss of "
                             "net(x), or draw the loss alone")  # fmt: skip
        samples = max(len(fired[n.w[0]]) for n in self.units)
        self.pass_shown = record if samples == 1 else None
        if record and samples > 1:
            self.notes.append(f"The loss covers {samples:,} samples, and each has its own δ: "
                              "pass one sample's loss to see them.")  # fmt: skip

    def figure(self, direction: str, highlight: Value | None = None) -> Figure:
        columns = {l: {j: self._card(l, j) for j in self._shown(l)}
                   for l in self.layers if l is not None}  # fmt: skip
        steps = [(a, b) for a, b in pairwise(self.layers) if a is not None and b is not None]
        dense = any(self.sizes[a] * self.sizes[b] > LABELLED for a, b in steps)
        cards = [card for column in columns.values() for card in column.values()]
        measure = f"∂{self._loss}/∂w" if self.record else "weight"
        title = f"A {'-'.join(map(str, self.sizes))} network"
        figure = Figure(cards, [], direction, title, measure, self._notes(dense), dense)
        weights: dict[Value, Link] = {}
        for a, b in steps:
            for j, target in columns[b].items():
                for k, source in columns[a].items():
                    if j is not None and k is not None:
                        w = self._neuron(b, j).w[k]
                        weights[w] = self._link(len(weights), w, source, target)
        figure.links = list(weights.values())
        self._place(figure, columns)
        if highlight is not None:
            self._highlight(figure, highlight, weights, columns)
        return figure

    @property
    def _loss(self) -> str:
        return wording.short(self.names[self.record.output]) if self.record else ""

    def _shown(self, l: int) -> list[int | None]:
        return _ends(self.sizes[l], MOST_UNITS)

    def _neuron(self, l: int, j: int) -> Neuron:
        return self.net.layers[l - 1].neurons[j]

    def _node(self, l: int, j: int) -> Value | None:
        """The unit's output, if the loss uses it."""
        if l:
            return unit.y if (unit := self.units.get(self._neuron(l, j))) else None
        firsts = (self.units[n] for n in self.net.layers[0].neurons if n in self.units)
        return next((unit.inputs[j] for unit in firsts), None)

    def _card(self, l: int, j: int | None) -> Card:
        if j is None:
            return Card(-1, Label(f"{self.sizes[l] - 2 * ENDS:,} more"), "", "", {}, "text")
        role, node, rows = "operation" if l else "input", self._node(l, j), {}
        if node is None:
            return Card(-1, Label("unused"), "", role, {}, "circle", "dim")
        name = self.names[node]
        if self.pass_shown:
            rows["value"] = number(self.pass_shown.value(node), self.digits)
            if l:
                delta = self.pass_shown.delta(self.units[self._neuron(l, j)], self.notation)
                rows["δ"] = number(delta, self.digits)
        shown = wording.label(name)._replace(sup=name.sup)
        return Card(-1, shown, "", role, rows, "circle", tip=str(name))

    def _lines(self, letter: str, w: Value) -> list[str]:
        if not self.record:
            return [f"{letter} {number(w.data, self.digits)}"]
        value, grad = self.record.value(w), self.record.grads.get(w)
        return [f"{letter} {number(value, self.digits)}", f"∂ {number(grad, self.digits)}"]

    def _link(self, key: int, w: Value, source: Card, target: Card) -> Link:
        lines, flow = self._lines("w", w), self.record.grads.get(w) if self.record else w.data
        name = "" if target.mood else f"{self.names[w]}: "
        return Link(key, source, target, lines, flow, tip=name + ", ".join(lines))

    def _notes(self, dense: bool) -> list[str]:
        notes = list(self.notes)
        if self.record:
            key = [f"{self._loss} = {number(self.record.output.data, self.digits)}"]
            rule = wording.delta_rule(self.record, self.names)
            key += [f"each neuron shows its output and {rule}"] * bool(self.pass_shown)
            key += [f"∂ is ∂{self._loss}/∂w or ∂{self._loss}/∂b"] * (not dense)
            notes = ["; ".join(key) + ".", *notes, *wording.cautions(self.record)]
        wide = [self.sizes[l] for l in self.layers if l is not None and self.sizes[l] > MOST_UNITS]
        hidden = [f"{size - 2 * ENDS:,} of {size:,} units" for size in wide]
        hidden += [f"{len(self.sizes) - 2 * ENDS:,} middle layers"] * (None in self.layers)
        return notes + [f"Folded away, with their weights: {', '.join(hidden)}."] * bool(hidden)

    def _heading(self, l: int | None) -> str:
        if l is None:
            return f"{len(self.sizes) - 2 * ENDS:,} more layers"
        if not l:
            return f"{self.sizes[0]:,} input{'s' * (self.sizes[0] > 1)}"
        g = self._neuron(l, 0).activation
        return f"{self.sizes[l]:,} {wording.short(getattr(g, '__name__', g))}"

    def _place(self, figure: Figure, columns: Columns) -> None:
        circles = [card for card in figure.cards if card.shape == "circle"]
        rows = (
            f"{key} {text}" for card in circles for key, text in card.rows.items() if key == "δ"
        )
        names = (name_width(card.name) + 14 for card in circles)
        size = max(52, *names, *(hypot(text_width(row, SMALL) + 10, 48) for row in rows))
        most = max(map(len, columns.values()))
        pitch, stride = size + 8, size + max(170, 0.27 * most * size)
        if not figure.dense:  # labels stand 1/parts of the way along, and pitch/parts apart
            parts = 1 + max(min(a, b) for a, b in pairwise(self.sizes))
            rooms = [figure.extent(*label_size(link)) for link in figure.links]
            length, breadth = map(max, zip(*rooms, strict=True))
            pitch = max(size + (110 if figure.upright else 60), parts * (breadth + 8))
            stride = max(size + 130, parts * (size / 2 + length / 2 + 20))
        biases = not figure.dense and any(n.b is not None for n in self.units)
        heading, foot = (110, 100 * biases) if figure.upright else (32 + 36 * biases, 34 * biases)
        breadth, start = (most - 1) * pitch + size, MARGIN + 12 + size / 2
        figure.width, figure.height = figure.extent(
            (len(self.layers) - 1) * stride + 2 * start, heading + breadth + foot + 2 * MARGIN
        )
        middle, top = MARGIN + heading + breadth / 2, MARGIN + (50 if figure.upright else 8)
        for i, l in enumerate(self.layers):
            along = start + i * stride
            _write(figure, self._heading(l), figure.point(along, middle if l is None else top))
            if l is None:
                continue
            for row, (j, card) in enumerate(columns[l].items()):
                card.x, card.y = figure.point(
                    along, middle + pitch * (row - len(columns[l]) / 2 + 0.5)
                )
                card.width = card.height = size
                if biases and l and j is not None and (b := self._neuron(l, j).b) is not None:
                    lines = self._lines("b", b)  # on the side that the weights leave free
                    above = -size / 2 + 3 - 16 * len(lines) if not row else size / 2 + 13
                    dx, dy = (size / 2 + 48, -8) if figure.upright else (0, above)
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
        leaf: Value,
        weights: dict[Value, Link],
        columns: Columns,
    ) -> None:
        """Dim all that is on no path from a weight, a bias or an input."""
        starts = [(0, j) for j in range(self.sizes[0]) if self._node(0, j) is leaf]
        starts += [(n.place.layer + 1, n.place.unit) for n in self.units if leaf in n.parameters()]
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
        link.label_at = (a.x + t * dx, a.y + t * dy)
    link.route = straight((a.x + u, a.y + v), (b.x - u, b.y - v))
