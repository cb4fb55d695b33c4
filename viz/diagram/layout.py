"""Where cards and links go.

Cards stand in columns, each as near to its consumers as it can be. A link that passes a column
gets a slot in it, so no link crosses a card. Graphviz's `dot` orders each column for few
crossings; then each slot moves as near to its neighbours as the others allow. All of this is
worked out left to right, along and across, and turned to the figure's direction at the end.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import add
from typing import TypeVar

from viz.diagram import dot
from viz.diagram.figure import Card, Figure, Link, Point
from viz.diagram.margins import Margins
from viz.diagram.shapes import MARGIN, card_size, label_size, straight
from viz.diagram.spacing import Slot, labels_apart, spread, straighten

T = TypeVar("T")
K = TypeVar("K")
REACH = 6  # a leaf that is used this many columns away is drawn again there
BUSY = 4  # and so is, at each use, a leaf that feeds more columns than this


def columns(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """A column for each of `count` cards, which are listed inputs first."""
    behind = [0] * count
    for source, target in sorted(pairs, reverse=True):
        behind[source] = max(behind[source], behind[target] + 1)
    last = max(behind)
    return [last - n for n in behind]


def slots_needed(column: Sequence[int], pairs: Sequence[tuple[int, int]]) -> int:
    fed = {target for _, target in pairs}
    spans = ((column[target] - column[source], source in fed) for source, target in pairs)
    return sum(span if inner or span < REACH else 1 for span, inner in spans)


def arrange(figure: Figure, *twins: Figure) -> None:
    """Place the figure's cards and links, and those of any twins that differ only in wording."""
    for cards in zip(*(f.cards for f in (figure, *twins)), strict=True):
        width, height = map(max, zip(*map(card_size, cards), strict=True))
        for card in cards:
            card.width, card.height = width, height
    for each in (figure, *twins):
        _arrange(each)


def _arrange(figure: Figure) -> None:
    margins = Margins(figure)
    column_of = _columns_of(figure, margins)
    above = margins.make_room(column_of)
    stacks, chains = _slots(figure, column_of, margins)
    _order(stacks)
    spread(stacks)
    if figure.of_code:
        straighten(stacks, chains)
    labelled = [] if figure.dense else [link for link in chains if link.lines]
    sizes = {link: figure.extent(*label_size(link)) for link in labelled}
    leaves, lands = _ports(chains, figure.dense)

    # Labels stand in a column of their own, just after the cards that their links leave.
    label_room, label_across = [0.0] * len(stacks), dict[Link, float]()
    lead = [0.0] * len(stacks)  # before the labels, for the arrowhead of a link that returns
    for column, links in _grouped(labelled, [chains[k][0].column for k in labelled]).items():
        passing = [slot for slot in stacks[column] if figure.of_code and not slot.card]
        label_across |= labels_apart({k: (leaves[k], sizes[k][1] + 3) for k in links}, passing)
        label_room[column] = max(sizes[link][0] for link in links) + 14
        lead[column] = 12 * any(link.returns for link in links)

    bends = [0.0] * len(stacks)  # a steep link needs room to turn
    for chain in chains.values():
        for a, b in pairwise(chain):
            bends[a.column] = max(bends[a.column], abs(a.across - b.across))
    least, share, most = (28, 0.3, 240) if figure.dense else (28, 0.25, 110)
    least, share, most = (16, 0.08, 60) if figure.of_code else (least, share, most)
    lengths = [max(slot.length for slot in stack) for stack in stacks]
    gaps = [
        lead[k] + label_room[k] + min(least + share * bend, most) + above.get(k + 1, 0)
        for k, bend in enumerate(bends)
    ]
    steps = map(add, lengths, gaps)
    starts = list(accumulate(steps, initial=MARGIN + above.get(0, 0.0)))
    clear = [start - above.get(k, 0) for k, start in enumerate(starts)]  # links turn before this
    ends = [start + length for start, length in zip(starts, lengths, strict=False)]

    spans = [(slot.across, *slot.sides) for stack in stacks for slot in stack]
    spans += [(across, sizes[k][1] / 2, sizes[k][1] / 2) for k, across in label_across.items()]
    top = min(across - before for across, before, _ in spans) - MARGIN
    bottom = max(across + after for across, _, after in spans) + MARGIN
    figure.width, figure.height = figure.extent(ends[-1] + MARGIN + label_room[-1], bottom - top)

    def at(along: float, across: float) -> Point:
        return figure.point(along, across - top)

    for column, stack in enumerate(stacks):
        for slot in stack:
            if card := slot.card:
                centre = (starts[column] + ends[column]) / 2, slot.across
                card.x, card.y = at(*centre)
                card.width, card.height = figure.extent(lengths[column], slot.breadth)
                margins.place(card, centre, at)
    for link, (first, *middle, last) in chains.items():
        stops = [(ends[first.column], leaves[link])]
        if link in label_across:
            along = ends[first.column] + 7 + lead[first.column] + label_room[first.column] / 2
            half = sizes[link][0] / 2
            stops += [(along + side, label_across[link]) for side in (-half, half)]
            link.label_at = at(along, label_across[link])
        for slot in middle:
            past = (lead[slot.column] + label_room[slot.column]) * figure.of_code
            stops += [(clear[slot.column], slot.across), (ends[slot.column] + past, slot.across)]
        if last.column in above:
            stops.append((clear[last.column], lands[link]))
        stops.append((starts[last.column], lands[link]))
        route = _curve(stops[::-1] if link.returns else stops, figure.dense and not middle)
        link.route = [at(*point) for point in route]


def _columns_of(figure: Figure, margins: Margins) -> dict[Card, int]:
    """A link that returns is laid out as if it ran forwards."""
    cards = [card for card in figure.cards if card not in margins.cards]
    index = {card: i for i, card in enumerate(cards)}
    links = [link for link in figure.links if link not in margins.links]
    pairs = [sorted((index[link.source], index[link.target])) for link in links]
    pairs += [[i, i + 1] for i in range(len(cards) - 1) if figure.in_a_row]
    column = columns(len(cards), [(a, b) for a, b in pairs])
    if figure.of_code:  # lines that use one result stand abreast, as a query, key and value do
        fed = {index[link.target] for link in figure.links}
        for i, sources in sorted(_grouped((a for a, _ in pairs), (b for _, b in pairs)).items()):
            if not figure.in_a_row and fed.intersection(sources):
                column[i] = 1 + max(column[a] for a in sources if a in fed)
        for i, targets in _grouped((b for _, b in pairs), (a for a, _ in pairs)).items():
            if i not in fed:
                column[i] = min(column[b] for b in targets) - 1
    return dict(zip(cards, column, strict=True))


def _slots(
    figure: Figure, column: dict[Card, int], margins: Margins
) -> tuple[list[list[Slot]], dict[Link, list[Slot]]]:
    """The slots of each column, and the slots that each link runs through."""
    links = [link for link in figure.links if link not in margins.links]
    stacks: list[list[Slot]] = [[] for _ in range(max(column.values()) + 1)]

    def place(card: Card | None, column: int) -> Slot:
        length, breadth = figure.extent(card.width, card.height) if card else (0, 0)
        beside, before, after = margins.room(card) if card else (0, 0, 0)
        stacks[column].append(Slot(column, max(length, beside), breadth, card, (before, after)))
        return stacks[column][-1]

    home = {card: place(card, k) for card, k in column.items()}
    fed, chains = {link.target for link in figure.links}, {}
    uses = {(link.source, home[link.target].column) for link in links}
    busy = Counter(card for card, _ in uses)
    for link in links:
        first, last = (home[link.source], home[link.target])[:: -1 if link.returns else 1]
        reach = 2 if busy[link.source] > BUSY else REACH
        is_leaf = link.source not in fed and not (link.returns or figure.in_a_row)
        if is_leaf and last.column - first.column >= reach:
            link.source = replace(link.source, caption="again")
            figure.cards.append(link.source)
            first = place(link.source, last.column - 1)
        chains[link] = [
            first,
            *(place(None, c) for c in range(first.column + 1, last.column)),
            last,
        ]
        for a, b in pairwise(chains[link]):
            a.after.append(b)
            b.before.append(a)
    return stacks, chains


def _order(stacks: list[list[Slot]]) -> None:
    age = {slot: i for i, slot in enumerate(slot for stack in stacks for slot in stack)}
    edges = "".join(f"{i}->{age[b]};" for a, i in age.items() for b in dict.fromkeys(a.after))
    settings = 'graph [splines=none nslimit=0.01]; node [shape=point label=""]'
    nodes = "".join(f"{i};" for i in age.values())
    plain = dot.run(f"digraph {{ {settings}; {nodes}{edges} }}", "dot", "plain").decode()
    rows = (line.split() for line in plain.splitlines())
    x = {int(row[1]): float(row[2]) for row in rows if row[0] == "node"}
    for stack in stacks:
        stack.sort(key=lambda slot: x[age[slot]])
        # Slots with the same neighbours can swap freely: keep them as the user wrote them.
        kinds = [(frozenset(slot.before), frozenset(slot.after)) for slot in stack]
        for places in _grouped(range(len(stack)), kinds).values():
            for i, slot in zip(places, sorted((stack[i] for i in places), key=age.__getitem__),
                               strict=True):  # fmt: skip
                stack[i] = slot
        # Between two operations that feed one card, there is often room for its leaves.
        users = [frozenset(slot.after) for slot in stack]
        for places in _grouped(range(len(stack)), users).values():
            slots = [stack[i] for i in places]
            if len(inner := [slot for slot in slots if slot.before]) == 2:
                slots = [inner[0], *(slot for slot in slots if not slot.before), inner[1]]
                for i, slot in zip(places, slots, strict=True):
                    stack[i] = slot


def _ports(chains: dict[Link, list[Slot]], dense: bool) -> list[dict[Link, float]]:
    """Where each link leaves its first card, and where it lands on its last."""
    ports: list[dict[Link, float]] = [{}, {}]
    for port, end, neighbour in zip(ports, (0, -1), (1, -2), strict=True):
        for slot, links in _grouped(chains, [chain[end] for chain in chains.values()]).items():
            links.sort(key=lambda link: chains[link][neighbour].across)
            pitch = min(2 if dense else 22, (slot.breadth - 6) / len(links))
            for i, link in enumerate(links):
                port[link] = slot.across + pitch * (i - (len(links) - 1) / 2)
    return ports


def _curve(stops: list[Point], direct: bool) -> list[Point]:
    """A route that is level at each stop, and ends straight so that an arrowhead sits well."""
    if direct:
        return straight(stops[0], stops[-1])
    end = stops[-1]
    run_in = 13 if end[0] > stops[0][0] else -13
    stops, route = [*stops[:-1], (end[0] - run_in, end[1])], stops[:1]
    for (u0, v0), (u1, v1) in pairwise(stops):
        route += [((u0 + u1) / 2, v0), ((u0 + u1) / 2, v1), (u1, v1)]
    return route + straight(stops[-1], end)[1:]


def _grouped(things: Iterable[T], keys: Iterable[K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for thing, key in zip(things, keys, strict=True):
        groups[key].append(thing)
    return groups
