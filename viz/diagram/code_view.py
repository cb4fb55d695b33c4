"""An outline as a figure: a card for each line of the user's code, or for each of its parts."""

import re
from collections.abc import Iterator
from itertools import pairwise
from math import ceil

from microbp.graph import MEASURE, Contrast, Graph, Node, Outline, Part, Site, Transfer, norm
from microbp.support.text import counted, listing
from viz.diagram import wording
from viz.diagram.figure import Card, Figure, Label, Link
from viz.diagram.layout import arrange, columns, slots_needed
from viz.diagram.limits import EASY, MOST
from viz.diagram.rival import RivalRows
from viz.diagram.shapes import WRONG
from viz.diagram.wording import number

SIZE = "|grad|"
FEW_LINES, MANY_LINES = 3, 8
LABELLED_REPEATS = 4  # between more, the edges' numbers are in their tooltips
WIDE_REPEATS = 16  # more than this are slim, and have their own numbers there too
MAX_BARS = 40  # on a line's card; for more repeats, each is the largest of a few
LINKS_IN_A_ROW = 40  # with more among repeats, only those between neighbours are drawn


def suits_code(graph: Graph) -> bool:
    """Whether the graph is large, and its lines show more than its neurons would."""
    if len(graph.nodes) <= EASY.cards or not graph.has_lines:
        return False
    lines = sum(part.nodes[-1].op is not None for part in graph.outline.parts)
    in_networks = sum(node.place is not None for node in graph.operations)
    return lines >= (MANY_LINES if 4 * in_networks > len(graph.operations) else FEW_LINES)


class CodeView:
    """Card k is for `parts[k]`, and link k for `transfers[k]`."""

    def __init__(self, outline: Outline, notation: str, digits: int) -> None:
        self.outline, self.graph = outline, outline.graph
        self.notation, self.digits = notation, digits
        self.rival = RivalRows(Contrast(self.graph, notation, digits)) if self.graph.rival else None
        self.in_a_row, self.left_out = outline.side_by_side, list[str]()
        self.parts = [*([] if self.in_a_row else outline.sources), *outline.parts]
        self.single = all(part.kind == "node" for part in outline.parts)
        self.key = {part: k for k, part in enumerate(self.parts)}
        self.transfers = [t for t in outline.transfers if t.source in self.key]
        if self.in_a_row:
            self.transfers = [t for t in self.transfers if t.source is not t.target]
            if outline.sources:
                names = listing(list(dict.fromkeys(map(self._title, outline.sources))), 4)
                self.left_out.append(f"Not drawn: what they send back to {names}.")
        every = len(self.transfers)
        if self.in_a_row and every > LINKS_IN_A_ROW:
            self.transfers = [t for t in self.transfers if self._span(t) == 1]
        while not self._fits():
            self.transfers = sorted(self.transfers, key=self._span)[: len(self.transfers) // 2]
        if far := every - len(self.transfers):
            self.left_out.append(f"Not drawn: the longest {far:,} of {every:,} edges.")

    def _span(self, transfer: Transfer) -> int:
        return abs(self.key[transfer.target] - self.key[transfer.source])

    def _fits(self) -> bool:
        ends = [(self.key[t.source], self.key[t.target]) for t in self.transfers]
        pairs = [(min(pair), max(pair)) for pair in ends if pair[0] != pair[1]]
        pairs += pairwise(range(len(self.parts))) if self.in_a_row else []
        slots = slots_needed(columns(len(self.parts), pairs), pairs)
        return len(pairs) <= MOST.links and slots <= MOST.slots

    def figure(self, direction: str | None) -> Figure:
        """It is not yet laid out. Lines run down the page, as code does, and repeats across it."""
        direction = direction or ("LR" if self.in_a_row or self.single else "TB")
        cards = [self._card(key, part) for key, part in enumerate(self.parts)]
        links = [self._link(key, t, cards) for key, t in enumerate(self.transfers)]
        if self.rival:
            for card, part in zip(cards, self.parts, strict=True):
                card.rows |= self._rival_row(part, card)
        output = wording.short(self._output_name())
        notes = [f"Inside {self.outline.path}"] if self.outline.around else []
        notes += self.rival.notes() if self.rival else []
        if self.single:
            notes.append(
                f"grad = ∂{output}/∂node; on an edge between two nodes, its local derivative."
            )
            if any(card.shape == "code" for card in cards):
                notes.append(f"{SIZE} and the edges from its cards are sizes. {MEASURE}")
        elif self.in_a_row:
            key = f"A bar is the size of the gradient of {output} that arrives at a repeat"
            notes.append(f"{key}, on a log scale. {MEASURE}")
            notes += self._thin_out(cards, links)
        else:
            key = (
                f"{SIZE} is the size of the gradient of {output} that arrives at a card, over all "
            )
            key += f"its runs. An edge has the size of what is sent back along it. {MEASURE}"
            bars = " Bars show it for each repeat, on a log scale."
            notes.append(key + bars * any(card.bars for card in cards))
        notes += [*self.left_out, *wording.cautions(self.graph, self.notation)]
        figure = Figure(
            cards, links, direction, f"The code that computes {output}", "gradient", notes
        )
        figure.of_code, figure.in_a_row = not self.single, self.in_a_row
        return figure

    def _thin_out(self, cards: list[Card], links: list[Link]) -> Iterator[str]:
        """Keep a long row narrow enough for a slide, and say what that has taken from it."""
        if len(cards) > WIDE_REPEATS:
            first, last = (
                f"{card.rows[SIZE]} at {card.name.base}" for card in (cards[0], cards[-1])
            )
            yield f"It goes from {first} to {last}."
            for card in cards:  # a group goes by its first repeat
                card.name, card.rows = Label(card.name.base.split(" … ")[0].split()[-1]), {}
        if len(cards) > LABELLED_REPEATS and links:
            names = dict.fromkeys(t.variable or "results" for t in self.transfers)
            yield f"The edges hand on {wording.short(listing(list(names)))}."
            for link in links:
                link.lines = []

    def _rival_row(self, part: Part, card: Card) -> dict[str, str]:
        """A rival knows only whole gradients, so its size is given where the card's are whole."""
        assert self.rival is not None
        if card.shape == "card":
            return self.rival.gradients(part.nodes)
        arrived, theirs = self.outline.arrived(part), self.rival.grads
        wrong = sum(node in self.rival.contrast.wrong for node in part.nodes)
        if all(node in theirs and grad == node.grad for node, grad in arrived.items()):
            size = self._size(norm([theirs[node] for node in arrived]))
            is_wrong = any(node in self.rival.contrast.wrong for node in arrived)
            return {self.rival.key: WRONG * is_wrong + size}
        return {self.rival.key: f"{WRONG}at {counted(wrong, 'node')}"} if wrong else {}

    def _output_name(self) -> str:
        """Naming every node of a large graph takes as long as the rest of its picture."""
        return self.graph.output.label or self.graph.name(self.graph.output, self.notation)

    def _title(self, part: Part) -> str:
        if part.title or len(part.nodes) > 1:
            return part.title or "unnamed"
        return self.graph.name(part.nodes[0], self.notation)

    def _role(self, part: Part) -> str:
        if part.kind == "outside":
            return "input"
        role = self.graph.role(part.nodes[-1])
        return "input" if role == "target" else role

    def _card(self, key: int, part: Part) -> Card:
        if not part.title and len(part.nodes) == 1:
            return self._node_card(key, part.nodes[0], self._role(part))
        title, rows = self._title(part), {SIZE: self._size(self.outline.size(part))}
        card = Card(key, Label(title), self._caption(part), self._role(part), rows, "code")
        card.tip = "\n".join(filter(None, [part.where, title, counted(len(part.nodes), "node")]))
        if self.in_a_row:
            card.shape, card.caption = "gauge", ""
            card.bars = [self.outline.row.heights()[key]]
            card.tip += f"\n{SIZE} {rows[SIZE]}"
        elif (series := self.outline.series(part)[:1]) and series[0].varies:
            heights, (loop, names, sizes) = series[0].heights(), series[0]
            stride = ceil(len(heights) / MAX_BARS)
            card.bars = [max(heights[k : k + stride]) for k in range(0, len(heights), stride)]
            first, last = (f"{names[k]}: {self._size(sizes[k])}" for k in (0, -1))
            card.tip += f"\nbars for {loop.text if loop else ''}\n{first} … {last}"
        return card

    def _size(self, size: float | None) -> str:
        return number(size, min(self.digits, 3) if self.digits <= 4 else self.digits)

    def _caption(self, part: Part) -> str:
        if part.kind == "leaves":
            return self.outline.leaves_counted(part)
        where = self.outline.line(part.site) if part.site else ""
        if part.kind == "outside":
            return f"from {where or 'outside'}"
        runs = f"{len(part.runs):,} runs" if len(part.runs) > 1 else ""
        words = [where, part.layer, runs or counted(len(part.nodes), "node")]
        return ", ".join(filter(None, words))

    def _node_card(self, key: int, node: Node, role: str) -> Card:
        names = self.graph.names(self.notation)
        caption = wording.operation(node, names) if node.op else role
        rows = {"value": number(node.value, self.digits), "grad": number(node.grad, self.digits)}
        tip = "\n".join(filter(None, [str(names[node]), node.origin]))
        return Card(key, wording.label(names[node]), caption, role, rows, tip=tip)

    def _link(self, key: int, transfer: Transfer, cards: list[Card]) -> Link:
        source, target = cards[self.key[transfer.source]], cards[self.key[transfer.target]]
        if self.single and source.shape == "card":
            return self._node_link(key, transfer, source, target)
        flow, kind = transfer.size, "size"
        text = self._size(flow) if flow is not None else "closed"
        lines = [f"{wording.short(transfer.variable)}: {text}" if transfer.variable else text]
        tip = f"sent back to {counted(len(transfer.grads), 'node')}: {text}"
        if (loops := [site for site in transfer.carriers if site]) and not self.in_a_row:
            also = "also " if None in transfer.carriers else ""
            lines += [f"{also}across {_across(site)}" for site in loops[:2]]
            kind = "carried"
            tip += "".join(f"\ncarried by line {site.line}: {site.text}" for site in loops)
        link = Link(key, source, target, lines, flow, "closed" if flow is None else kind, tip=tip)
        link.restates = source.rows.get(SIZE) == text and source.role != "operation"
        link.returns = source.key >= target.key
        return link

    def _node_link(self, key: int, transfer: Transfer, source: Card, target: Card) -> Link:
        """As in any picture of nodes, it has a sign, and is labelled with its local derivative."""
        ((x, flow),) = transfer.grads.items()
        edges = transfer.target.nodes[0].edges()
        slopes = [local for _, operand, local in edges if operand is x and local is not None]
        text = number(sum(slopes), self.digits) if slopes else "closed"
        tip = f"local derivative: {text}; gradient sent back: {number(flow, self.digits)}"
        return Link(key, source, target, [text], flow, "" if slopes else "closed", tip=tip)

    def highlight(self, figure: Figure, leaf: Node) -> None:
        """Dim all that is on no path from the leaf."""
        on = {leaf}
        for node in self.graph.nodes[leaf.order :]:
            if not on.isdisjoint(node.operands):
                on.add(node)
        for card, part in zip(figure.cards, self.parts, strict=True):
            card.mood = "lit" if leaf in part.nodes else "dim" if on.isdisjoint(part.nodes) else ""
        for link, transfer in zip(figure.links, self.transfers, strict=True):
            link.mood = "dim" if on.isdisjoint(transfer.grads) else ""


def code_figure(
    graph: Graph,
    inside: str | int | None,
    direction: str | None,
    leaf: Node | None,
    notation: str,
    digits: int,
) -> Figure:
    """The figure of `draw`, laid out."""
    outline = graph.outline
    for key in [] if inside is None else str(inside).split("/"):
        outline = outline.inside(outline.find(key))
    view = CodeView(outline, notation, digits)
    figure = view.figure(direction)
    if leaf:
        view.highlight(figure, leaf)
        figure.notes.insert(0, wording.paths_note(graph, leaf, notation, digits))
    elif view.rival and (first := view.rival.contrast.first):
        for card, part in zip(figure.cards, view.parts, strict=True):
            card.mood = "lit" if first in part.nodes else ""
    arrange(figure)
    return figure


def _across(site: Site) -> str:
    """A loop goes by its variables, as in "across t"."""
    if site.kind == "call":
        return f"calls of {wording.short(site.function)}"
    match = re.match(r"for (\w+)", site.text)
    return match[1] if match and match[1] != "_" else f"repeats of line {site.line}"
