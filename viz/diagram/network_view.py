"""The classic picture of a network: circles for neurons, and lines for weights."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, pairwise
from math import copysign, hypot

from microbp import MLP, Value, total
from microbp.graph import Contrast, Graph, Node, snapshot
from microbp.support.text import counted, ends
from viz.diagram import wording
from viz.diagram.figure import Card, Figure, Label, Link, Point
from viz.diagram.network_layers import Layers, Place
from viz.diagram.rival import RivalRows
from viz.diagram.shapes import MARGIN, SMALL, label_size, name_width, straight
from viz.diagram.style import text_width
from viz.diagram.wording import number

MOST_UNITS, MOST_LAYERS = 10, 8  # drawn in full; past these, the ends are drawn
ENDS = 3
LABELLED = 9  # weights between two layers

Columns = dict[int, dict[int | None, Card]]  # by layer and unit; None stands for the middle units


class NetworkView:
    """Layer 0 is the input. Without a loss it shows the weights alone, and if `bare` only names.

    Without a `net`, the neurons are those that the loss's graph has.
    """

    def __init__(
        self, net: MLP | None, loss: Graph | None, notation: str, digits: int, bare: bool = False
    ) -> None:
        self.loss, self.notation, self.digits, self.bare = loss, notation, digits, bare
        if loss is None:  # a pass on zeros gives the weights and their names
            assert net is not None
            loss = snapshot(total(net([0.0] * net.sizes[0])))
        self.graph, self.names, self.network = loss, loss.names(notation), Layers(loss, net)
        self.sizes = self.network.sizes
        self.layers = ends(range(len(self.sizes)), MOST_LAYERS, ENDS)
        self.repeats = wording.repeats(loss)
        self.shows_pass = self.loss is not None and not self.repeats and not bare
        self.rival = RivalRows(Contrast(loss, notation, digits)) if loss.rival else None
        # What `figure` drew for each unit and node.
        self.circles: dict[Place, Card] = {}
        self.outputs: dict[Node, Card] = {}
        self.weights: list[tuple[Node, Link]] = []
        self.biases: dict[Node, list[Card]] = {}

    def figure(self, direction: str, highlight: Value | Node | str | None) -> Figure:
        columns = {l: {j: self._card(l, j) for j in self._shown(l)}
                   for l in self.layers if l is not None}  # fmt: skip
        steps = [(a, b) for a, b in pairwise(self.layers) if a is not None and b is not None]
        dense = self.bare or any(self.sizes[a] * self.sizes[b] > LABELLED for a, b in steps)
        cards = [card for column in columns.values() for card in column.values()]
        measure = f"∂{self._loss}/∂w" if self.loss else "weight"
        title = f"A {'-'.join(map(str, self.sizes))} network"
        figure = Figure(cards, [], direction, title, measure, self._notes(dense), dense)
        self.weights = []
        for a, b in steps:
            for j, target in columns[b].items():
                for k, source in columns[a].items():
                    if j is None or k is None:
                        continue
                    if w := self.network.weights.get(((a, k), (b, j))):
                        figure.links.append(self._link(len(figure.links), w, source, target))
                        self.weights.append((w, figure.links[-1]))
                    elif (b, j) not in self.network.units:
                        figure.links.append(Link(len(figure.links), source, target, [], None))
        self._place(figure, columns)
        for key, card in enumerate(figure.cards):
            card.key = key
        if highlight is not None:
            self._highlight(figure, self.graph.find(highlight, self.notation), columns)
        elif self.rival and self.rival.contrast.first:
            self._light(self.rival.contrast.first)
        return figure

    @property
    def _loss(self) -> str:
        return wording.short(self.names[self.graph.output])

    def _shown(self, l: int) -> list[int | None]:
        return ends(range(self.sizes[l]), MOST_UNITS, ENDS)

    def _card(self, l: int, j: int | None) -> Card:
        if j is None:
            return Card(-1, Label(f"{self.sizes[l] - 2 * ENDS:,} more"), "", "", {}, "text")
        role, node, rows = "operation" if l else "input", self.network.output(l, j), {}
        if node is None:
            return Card(-1, Label("unused"), "", role, {}, "circle", "dim")
        if not isinstance(node, Node):
            return Card(-1, Label(number(node, self.digits)), "", role, {}, "circle")
        name = self.names[node]
        if self.shows_pass:
            rows["value"] = number(node.value, self.digits)
            if unit := self.network.units.get((l, j)):
                rows["δ"] = number(self.graph.delta(unit, self.notation), self.digits)
                rows |= self.rival.deltas([unit], self.names.notation.sign) if self.rival else {}
        shown = wording.label(name)._replace(sup=name.sup)
        card = Card(-1, shown, "", role, rows, "circle", tip=str(name))
        self.circles[l, j] = self.outputs[node] = card
        return card

    def _lines(self, letter: str, w: Node) -> list[str]:
        lines = [f"{letter} {number(w.value, self.digits)}"]
        lines += [f"∂ {number(w.grad, self.digits)}"] if self.loss else []
        return lines + (self.rival.lines(w) if self.rival else [])

    def _link(self, key: int, w: Node, source: Card, target: Card) -> Link:
        if self.bare:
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
        return [*(self.rival.notes() if self.rival else []), *notes, *self.left_out()]

    def left_out(self) -> list[str]:
        notes = []
        if self.loss and self.repeats:
            notes.append(
                f"The loss covers {self.repeats}, and each has its own δ, so none is shown."
            )
        if self.network.skipped:
            count = counted(self.network.skipped, "weight")
            notes.append(f"Not drawn: {count} with no input in the layer before.")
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
        return f"{self.sizes[l]:,} {wording.short(self.network.activation(l))}"

    def _place(self, figure: Figure, columns: Columns) -> None:
        sizes = {
            l: max(map(_diameter, column.values()), default=0) for l, column in columns.items()
        }
        size = max(sizes.values())
        sizes |= {l: size for l in sizes if l or figure.dense}  # an input has less to hold
        most = max(map(len, columns.values()))
        biased = {
            self.circles[place]: unit.bias
            for place, unit in self.network.units.items()
            if not figure.dense and unit.bias and place in self.circles
        }
        biases = {card: self._lines("b", bias) for card, bias in biased.items()}
        bias_width = _widest(line for lines in biases.values() for line in lines)
        heading_width = _widest(map(self._heading, self.layers))
        pitch, stride = size + 8, size + (36 if self.bare else max(170, 0.27 * most * size))
        first_stride = stride
        if not figure.dense:  # labels stand 1/parts of the way along, and pitch/parts apart
            parts = 1 + max(min(a, b) for a, b in pairwise(self.sizes))
            rooms = [figure.extent(*label_size(link)) for link in figure.links]
            length, breadth = map(max, zip((0, 0), *rooms, strict=True))
            pitch = max(
                size + (max(110, bias_width + 20) if figure.upright else 60), parts * (breadth + 8)
            )
            first_stride, stride = (
                max(size + 130, parts * (start / 2 + length / 2 + 8)) for start in (sizes[0], size)
            )
            if self.sizes[0] < self.sizes[1]:  # there the labels stand near the neurons
                first_stride = stride
        breadth, start = (most - 1) * pitch + size, MARGIN + 12 + size / 2
        tall = max((16 * len(lines) + 2 for lines in biases.values()), default=0)
        if figure.upright:
            heading, foot, top = heading_width + 14, bias_width + 6, MARGIN + heading_width / 2
        else:
            heading, foot, top = 34 + tall, tall, MARGIN + 8
            start = max(start, max(heading_width, bias_width) / 2 + 6)
            first_stride, stride = (max(x, heading_width + 20) for x in (first_stride, stride))
        places = list(accumulate([start, first_stride, *[stride] * (len(self.layers) - 2)]))
        figure.width, figure.height = figure.extent(
            places[-1] + start, heading + breadth + foot + 2 * MARGIN
        )
        middle = MARGIN + heading + breadth / 2
        for along, l in zip(places, self.layers, strict=True):
            _write(figure, self._heading(l), figure.point(along, middle if l is None else top))
            if l is None:
                continue
            for row, card in enumerate(columns[l].values()):
                card.x, card.y = figure.point(
                    along, middle + pitch * (row - len(columns[l]) / 2 + 0.5)
                )
                card.width = card.height = sizes[l]
                if lines := biases.get(card):  # on the side that the weights leave free
                    above = -size / 2 + 3 - 16 * len(lines) if not row else size / 2 + 13
                    dx, dy = ((size + bias_width) / 2 + 6, -8) if figure.upright else (0, above)
                    for n, line in enumerate(lines):
                        _write(figure, line, (card.x + dx, card.y + dy + 16 * n))
                    self.biases[biased[card]] = figure.cards[-len(lines) :]
        fans = (
            Counter(link.source for link in figure.links),
            Counter(k.target for k in figure.links),
        )
        for link in figure.links:
            _route(link, figure, fans[0][link.source], fans[1][link.target])

    def _light(self, node: Node) -> None:
        """Light a weight's line, or the circle of the unit that the node belongs to."""
        lit: list[Card | Link] = [link for w, link in self.weights if w is node]
        for place, unit in self.network.units.items():
            if place in self.circles and node in (unit.s, unit.y, unit.bias, *unit.parts):
                lit.append(self.circles[place])
        for each in lit:
            each.mood = "lit"

    def _highlight(self, figure: Figure, leaf: Node, columns: Columns) -> None:
        """Dim all that is on no path from a weight, a bias or an input."""
        starts = [(0, j) for j, x in enumerate(self.network.inputs) if x is leaf]
        starts += [place for place, unit in self.network.units.items() if leaf in unit.parameters]
        if not starts:
            raise ValueError("in a network's picture, highlight a weight, a bias or an input")
        (l, j), lit = starts[0], dict(self.weights).get(leaf)
        on = {card for m, column in columns.items() for i, card in column.items()
              if m > l or (m, i) == (l, j)}  # fmt: skip
        for link in figure.links:
            link.mood = "lit" if link is lit else "" if link.source in on else "dim"
        for card in figure.cards:
            card.mood = card.mood if card in on or card.shape == "text" else "dim"
        if lit is None and j in columns.get(l, ()):
            columns[l][j].mood = "lit"


def _diameter(card: Card) -> float:
    if card.shape != "circle":
        return 0
    rows = [text if key == "value" else f"{key} {text}" for key, text in card.rows.items()]
    widths = (hypot(text_width(row, SMALL + 0.5) + 8, 16 + 16 * len(rows)) for row in rows)
    return max(52, name_width(card.name) + 14, *widths)


def _widest(texts: Iterable[str]) -> float:
    """Of the texts that `_write` sets."""
    return max((text_width(text, SMALL + 1) for text in texts), default=0)


def _write(figure: Figure, text: str, at: Point) -> None:
    figure.cards.append(Card(-1, Label(text), "", "", {}, "text", x=at[0], y=at[1]))


def _route(link: Link, figure: Figure, fan_out: int, fan_in: int) -> None:
    a, b = link.source, link.target
    dx, dy = b.x - a.x, b.y - a.y
    if figure.dense:  # from pole to pole, so that no line passes behind a neighbour
        u, v = figure.extent(copysign(0.5, figure.extent(dx, dy)[0]), 0)
    else:  # this far along, the lines between two layers are evenly spaced
        u, v = dx / hypot(dx, dy) / 2, dy / hypot(dx, dy) / 2
        t = 1 / (fan_out + 1) if fan_out <= fan_in else fan_in / (fan_in + 1)
        link.label_at = (a.x + t * dx, a.y + t * dy) if link.lines else None
    link.route = straight(
        (a.x + u * a.width, a.y + v * a.width), (b.x - u * b.width, b.y - v * b.width)
    )
