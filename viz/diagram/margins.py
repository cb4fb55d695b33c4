"""What stands beside a card, in its own column: its weights before it, and its loops after it.

As in layout.py, a point is (along, across) in the frame where the graph runs left to right.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from viz.diagram.figure import Card, Figure, Link, Point
from viz.diagram.shapes import label_size, straight

LOOP = 34  # how far a link from a card to itself swings out
ARROW = 30  # the length of the link from a card's weights
DROP = 20  # and of one from weights that stand above the card


class Margins:
    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        self.loops: dict[Card, list[Link]] = defaultdict(list)
        for link in figure.links:
            if link.source is link.target:
                self.loops[link.source].append(link)
        # Leaves stand beside a line of code if they feed it alone, and it has no other such.
        ends = Counter(card for link in figure.links for card in (link.source, link.target))
        own = [k for k in figure.links if ends[k.source] == 1 and k.restates]
        feeders = Counter(link.target for link in own)
        self.feeders = {
            link.target: link
            for link in own
            if figure.upright and link.target.shape == "code" and feeders[link.target] == 1
        }
        self.links = {*self.feeders.values(), *(k for ks in self.loops.values() for k in ks)}
        self._above: dict[Card, float] = {}
        self.cards = {link.source for link in self.feeders.values()}

    def make_room(self, column: Mapping[Card, int]) -> dict[int, float]:
        """Where several cards stand abreast, their weights go above them and to one side, which
        is narrower. This gives the room that they take before each such column."""
        counts = Counter(column[card] for card in self.feeders)
        incoming = Counter(link.target for link in self.figure.links)
        room: dict[int, float] = {}
        for card, link in self.feeders.items():
            if counts[k := column[card]] > 1:
                self._above[card] = 11 * incoming[card]  # which clears the other links' ports
                room[k] = max(room.get(k, 0), link.source.height + DROP)
        return room

    def room(self, card: Card) -> tuple[float, float, float]:
        """What the card's margins take: along the flow, before the card, and after it."""
        length = before = 0.0
        if card in self._above:
            before = max(0, self.feeders[card].source.width + self._above[card] - card.width / 2)
        elif link := self.feeders.get(card):
            length, before = link.source.height, link.source.width + ARROW
        labels = (self.figure.extent(*label_size(link)) for link in self.loops.get(card, ()))
        return length, before, sum(LOOP + 5 + breadth for _, breadth in labels)

    def place(self, card: Card, centre: Point, at: Callable[[float, float], Point]) -> None:
        middle, across = centre
        length, breadth = self.figure.extent(card.width, card.height)
        link = self.feeders.get(card)
        if link and card in self._above:
            top, side = middle - length / 2, across - self._above[card]
            leaves = link.source
            leaves.x, leaves.y = at(top - DROP - leaves.height / 2, side - leaves.width / 2)
            port = side - min(breadth / 2 - self._above[card], leaves.width) / 2
            link.route = straight(at(top - DROP, port), at(top, port))
        elif link:
            side = across - breadth / 2
            link.source.x, link.source.y = at(middle, side - ARROW - link.source.width / 2)
            link.route = straight(at(middle, side - ARROW), at(middle, side))
        reach = side = across + breadth / 2
        half = min(length / 2 - 8, 22)
        for link in self.loops.get(card, ()):
            bend, room = reach + LOOP, self.figure.extent(*label_size(link))[1]
            out, back = middle + half, middle - half
            route = [(out, side), (out, bend + 8), (back, bend + 8), (back, side + 13)]
            route += straight(route[-1], (back, side))[1:]
            link.route = [at(*point) for point in route]
            link.label_at, reach = at(middle, bend + 5 + room / 2), bend + 5 + room
