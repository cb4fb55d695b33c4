"""Where things stand across a column: as near to their neighbours as the others allow."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import accumulate
from operator import add

from viz.diagram.figure import Card, Link


@dataclass(eq=False)
class Slot:
    column: int
    length: float = 0.0  # along the flow
    breadth: float = 0.0
    card: Card | None = None
    margins: tuple[float, float] = (0, 0)  # beside the card: before it, and after it
    across: float = 0.0
    before: list[Slot] = field(default_factory=list)
    after: list[Slot] = field(default_factory=list)

    @property
    def sides(self) -> tuple[float, float]:
        """How far it reaches before `across`, and after."""
        return self.breadth / 2 + self.margins[0], self.breadth / 2 + self.margins[1]

    @property
    def firmness(self) -> float:
        """Leaves and passing links give way, so that a run of operations stays in line."""
        return 1 if self.card and (self.before or self.margins[0]) else 0.001


def spread(stacks: list[list[Slot]]) -> None:
    """Sweep back and forth, moving each column's slots towards their neighbours."""
    for sweep in range(12):
        for stack in stacks if sweep % 2 else reversed(stacks):
            wanted = []
            for slot in stack:
                inner = [other for other in slot.before if other.firmness == 1]
                inner = inner if len(inner) == 1 else slot.before
                near = (inner if sweep % 2 else slot.after) or slot.before + slot.after
                wanted.append(sum(other.across for other in near) / max(1, len(near)))
            sizes, firmness = [sum(s.sides) + 14 for s in stack], [s.firmness for s in stack]
            shifts = [(s.margins[1] - s.margins[0]) / 2 for s in stack]  # from card to middle
            middles = spaced(list(map(add, wanted, shifts)), sizes, firmness)
            for slot, middle, shift in zip(stack, middles, shifts, strict=True):
                slot.across = middle - shift


def straighten(stacks: list[list[Slot]], chains: dict[Link, list[Slot]]) -> None:
    """Where there is room, a link that passes cards runs straight, as a residual path should."""
    for _, *middle, _ in sorted(chains.values(), key=len, reverse=True):
        low, high = -math.inf, math.inf
        for slot in middle:
            i = (stack := stacks[slot.column]).index(slot)
            low = max([low, *(s.across + s.sides[1] + 14 for s in stack[:i][-1:])])
            high = min([high, *(s.across - s.sides[0] - 14 for s in stack[i + 1 : i + 2])])
        if low <= high:
            for slot in middle:
                slot.across = min(max(middle[0].across, low), high)


def spaced(
    wanted: list[float], sizes: list[float], firmness: list[float] | None = None
) -> list[float]:
    """The centres nearest to those wanted, in least squares, that keep things in order and apart.

    Less the room that the earlier ones take, that is isotonic regression: pool adjacent violators.
    """
    offsets = [end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True)]
    pools: list[tuple[float, float, int]] = []
    for i, (want, offset) in enumerate(zip(wanted, offsets, strict=True)):
        mean, mass, n = want - offset, firmness[i] if firmness else 1, 1
        while pools and pools[-1][0] > mean:
            other, more, m = pools.pop()
            mean, mass, n = (mean * mass + other * more) / (mass + more), mass + more, n + m
        pools.append((mean, mass, n))
    means = (mean for mean, _, n in pools for _ in range(n))
    return [mean + offset for mean, offset in zip(means, offsets, strict=True)]


def labels_apart(labels: dict[Link, tuple[float, float]], passing: list[Slot]) -> dict[Link, float]:
    """Each label has a place that it wants, and a size. They also keep off the passing links."""
    things: list[tuple[float, float, float, Link | None]]
    things = [(wanted, size, 1, link) for link, (wanted, size) in labels.items()]
    things += [(slot.across, 10, 1000, None) for slot in passing]
    wanted, sizes, firmness, links = zip(*sorted(things, key=lambda thing: thing[0]), strict=True)
    places = spaced(list(wanted), list(sizes), list(firmness))
    return {link: place for link, place in zip(links, places, strict=True) if link}
