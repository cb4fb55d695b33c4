"""Why is this gradient this number? It is a sum over paths, each a product of local derivatives.

There can be 2^100 paths, so they come lazily, largest first. One sweep finds the largest product
from the leaf to each node. A path is then the best route, or the best after a few detours.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any, overload

from microbp.explain.formulas import DOTS, Form, Formula, Number, Word, equation, joined
from microbp.graph import Graph, Node, Words, as_given, snapshot
from microbp.support.text import ends, figure
from microbp.value import Value

MAX_COUNTED = 10**100
PRINTED = 10  # paths that `str` lists
MAX_LINKS = 16  # a longer chain prints its ends

# Ranks beyond any sum of logarithms. A NaN comes first, as the path that one is looking for.
NAN, INFINITE, ZERO, CLOSED = 1 << 200, 1 << 150, -(1 << 100), -(1 << 250)


def _size(local: float | None) -> int:
    """log |local| as a whole number, so that sums are exact and equal products tie."""
    if not local:
        return CLOSED if local is None else ZERO
    if not math.isfinite(local):
        return NAN if math.isnan(local) else INFINITE
    return round(math.log2(abs(local)) * 2**50)


class Path:
    """`nodes` run from the leaf to the output; `factors[i]` is ∂nodes[i+1]/∂nodes[i]."""

    def __init__(self, paths: Paths, edges: list[tuple[int, Node, float | None]]) -> None:
        self._paths = paths
        self.route = (*(x for _, x, _ in edges), paths.graph.output)
        self.positions = tuple(i for i, _, _ in edges)  # of each node among the next's operands
        self.factors = tuple(local or 0.0 for _, _, local in edges)
        self.closed = any(local is None for _, _, local in edges)
        self.product = 0.0 if self.closed else math.prod(reversed(self.factors), start=1.0)

    @property
    def nodes(self) -> tuple[Any, ...]:
        return tuple(map(self._paths.as_given, self.route))

    def chain(self) -> Formula:
        """w → s → y → J."""
        names, shown = self._paths.names, ends(self.route, MAX_LINKS, MAX_LINKS // 2)
        return joined("→", [DOTS if x is None else Word(names[x]) for x in shown])

    def formula(self, digits: int = 4) -> Form:
        """The factors and their product."""
        shown = ends(self.factors, MAX_LINKS, MAX_LINKS // 2)
        factors = [DOTS if factor is None else Number(factor, digits) for factor in shown]
        return equation(joined("×", factors) if factors else None, Number(self.product, digits))

    def __repr__(self) -> str:
        if self.closed:
            return f"{self.chain()}: 0, since a gate on the way is closed"
        return f"{self.chain()}: {self.formula()}"


class Paths:
    """The paths from `leaf` to the output. Iterate, slice, or print the largest few."""

    def __init__(self, output: Value | Graph, leaf: Value | Node | str, notation: str) -> None:
        self.graph, self.as_given = snapshot(output), as_given(output)
        self.names, self._words = self.graph.names(notation), Words(self.graph, notation)
        self.reached: dict[Node, int] = {}  # each node on a path: the largest product up to it
        self.count: float = 0
        self.gradient = 0.0
        self._cursor: Iterator[Path] | None = None
        if isinstance(leaf, Value) and leaf not in self.graph:
            return
        self.leaf = self.graph.find(leaf, notation)
        self.gradient = self.leaf.grad or 0.0
        best, counts = {self.leaf: 0}, {self.leaf: 1}
        for node in reversed(self.graph.operations):
            if not best.keys().isdisjoint(node.operands):
                edges = [(x, d) for x, d in zip(node.operands, node.slopes) if x in best]
                best[node] = max([best[x] + _size(local) for x, local in edges])
                counts[node] = min(MAX_COUNTED, sum([counts[x] for x, _ in edges]))
        n = counts[self.graph.output]
        self.reached, self.count = best, n if n < MAX_COUNTED else math.inf

    def __iter__(self) -> Iterator[Path]:
        best, newest_first = self.reached, count(0, -1)
        # An entry is a route from the output back to a node, with what its detours have cost.
        # A route is a linked list: an edge, and the rest.
        heap: list[tuple[int, int, Node, Any]] = [(0, 0, self.graph.output, None)]
        while heap and self.count:
            cost, _, node, route = heapq.heappop(heap)
            while node is not self.leaf:
                options = [
                    (best[node] - best[x] - _size(local), (position, x, local))
                    for position, (x, local) in enumerate(zip(node.operands, node.slopes))
                    if x in best
                ]
                *detours, (_, taken) = sorted(options, reverse=True)
                for extra, edge in detours:
                    heapq.heappush(heap, (cost + extra, next(newest_first), edge[1], (edge, route)))
                node, route = taken[1], (taken, route)
            edges = []
            while route:
                edge, route = route
                edges.append(edge)
            yield Path(self, edges)

    def __next__(self) -> Path:
        self._cursor = self._cursor or iter(self)
        return next(self._cursor)

    @overload
    def __getitem__(self, index: int) -> Path: ...
    @overload
    def __getitem__(self, index: slice) -> list[Path]: ...
    def __getitem__(self, index: int | slice) -> Path | list[Path]:
        if isinstance(index, slice):
            return list(islice(self, index.start, index.stop, index.step))
        if not 0 <= index < self.count:
            raise IndexError(f"paths count from 0, the largest, and there are {self.count}")
        return next(islice(self, index, None))

    @property
    def how_many(self) -> str:
        n = self.count
        return "over 1e100" if n == math.inf else f"{n:,}" if n < 1e15 else f"about {figure(n)}"

    def remainder(self, shown: Sequence[Path], digits: int = 4) -> str:
        """What the paths that a list leaves out add up to."""
        rest = self.gradient - sum(path.product for path in shown)
        return "⋯ the smaller ones" + (
            f" add {figure(rest, digits)}" if math.isfinite(rest) else ""
        )

    def __repr__(self) -> str:
        if not self.count:
            return "No path: the output does not depend on this node."
        whole = f"{self._words.gradient(self.leaf)} = {figure(self.gradient)}"
        if self.leaf.grad is None:
            whole = f"No gradient reaches {self.names[self.leaf]}"
        how = "by 1 path" if self.count == 1 else f"summed over {self.how_many} paths"
        shown = self[:PRINTED]
        rest = [self.remainder(shown)] if self.count > PRINTED else []
        return "\n  ".join([f"{whole}, {how}:", *map(str, shown), *rest])


def paths(output: Value | Graph, leaf: Value | Node | str, notation: str = "lecture") -> Paths:
    """The paths from `leaf`, a node or its shown name, to `output`: largest in size first."""
    return Paths(output, leaf, notation)
