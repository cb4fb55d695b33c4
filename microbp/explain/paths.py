"""Why is this gradient this number? It is a sum over paths, each a product of local derivatives.

There can be 2^100 paths, so they come lazily, largest first. One sweep finds the largest product
from the leaf to each node. A path is then the best route, or the best after a few detours.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from itertools import count, islice
from typing import Any, overload

from microbp.backward import CLOSED
from microbp.explain.formulas import DOTS, Form, Formula, Number, equation, figure, joined
from microbp.graph.graph import Record
from microbp.value import Value

MAX_COUNTED = 10**100
PRINTED = 10  # paths that `str` lists
MAX_LINKS = 16  # a longer chain prints its ends


def _size(local: float) -> int:
    """log |local| as a whole number, so that sums are exact and equal products tie.

    NaN ranks first, as the path that one is looking for; closed gates rank last.
    """
    if local is CLOSED:
        return -(1 << 250)
    if local and math.isfinite(local):
        return round(math.log2(abs(local)) * 2**50)
    return 1 << 200 if local != local else 1 << 150 if local else -(1 << 100)


def _ends(items: list[Any]) -> list[Any]:
    half = MAX_LINKS // 2
    return items if len(items) <= MAX_LINKS else [*items[:half], None, *items[-half:]]


class Path:
    """`nodes` run from the leaf to the output; `factors[i]` is ∂nodes[i+1]/∂nodes[i]."""

    def __init__(self, among: Paths, edges: list[tuple[int, Value, float]]) -> None:
        self._names = among.names
        self.nodes = (*(x for _, x, _ in edges), among.record.output)
        self.positions = tuple(i for i, _, _ in edges)  # of each node among the next's operands
        self.factors = tuple(float(d) for _, _, d in edges)
        self.closed = any(d is CLOSED for _, _, d in edges)
        self.product = 0.0 if self.closed else math.prod(reversed(self.factors), start=1.0)

    def chain(self) -> Formula:
        """w → s → y → J."""
        return joined("→", [DOTS if x is None else self._names[x] for x in _ends([*self.nodes])])

    def formula(self, digits: int = 4) -> Form:
        """The factors and their product."""
        factors = [DOTS if d is None else Number(d, digits) for d in _ends([*self.factors])]
        return equation(joined("×", factors) if factors else None, Number(self.product, digits))

    def __str__(self) -> str:
        if self.closed:
            return f"{self.chain()}: 0, since a gate on the way is closed"
        return f"{self.chain()}: {self.formula()}"

    __repr__ = __str__


class Paths:
    """The paths from `leaf` to the output. Iterate, slice, or print the largest few."""

    def __init__(self, record: Record, leaf: Value, notation: str) -> None:
        self.record, self.leaf, self.names = record, leaf, record.names(notation)
        self.gradient = record.grads.get(leaf, 0.0)
        self._cursor: Iterator[Path] | None = None
        self._best = best = {leaf: 0}  # the size of the largest product from the leaf to a node
        counts = {leaf: 1}
        for node in record.nodes:
            if node.op is not None and not best.keys().isdisjoint(node.operands):
                edges = [(x, d) for _, x, d in node.edges() if x in best]
                best[node] = max([best[x] + _size(d) for x, d in edges])
                counts[node] = min(MAX_COUNTED, sum([counts[x] for x, _ in edges]))
        n = counts.get(record.output, 0)
        self.count: float = n if n < MAX_COUNTED else math.inf

    @property
    def nodes(self) -> set[Value]:
        """Every node on some path."""
        return set(self._best) if self.count else set()

    def __iter__(self) -> Iterator[Path]:
        best, newest_first = self._best, count(0, -1)
        # An entry is a route from the output back to a node, with what its detours have cost.
        heap: list[tuple[int, int, Value, Any]] = [(0, 0, self.record.output, None)]
        while heap and self.count:
            cost, _, node, route = heapq.heappop(heap)
            while node is not self.leaf:
                options = [
                    (best[node] - best[x] - _size(d), i, x, d)
                    for i, x, d in node.edges()
                    if x in best
                ]
                *detours, (_, i, node, d) = sorted(options, reverse=True)
                for extra, j, x, other in detours:
                    heapq.heappush(
                        heap, (cost + extra, next(newest_first), x, (j, x, other, route))
                    )
                route = (i, node, d, route)
            edges = []
            while route:
                edges.append(route[:3])
                route = route[3]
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

    def __str__(self) -> str:
        if not self.count:
            return "No path: the output does not depend on this node."
        n, shown = self.count, self[:PRINTED]
        many = "over 1e100" if n == math.inf else f"{n:,}" if n < 1e15 else f"about {figure(n)}"
        whole = f"{self.names.gradient(self.leaf)} = {figure(self.gradient)}"
        if self.leaf not in self.record.grads:
            whole = f"No gradient reaches {self.names[self.leaf]}"
        lines = [f"{whole}, by 1 path:" if n == 1 else f"{whole}, summed over {many} paths:"]
        lines += [f"  {path}" for path in shown]
        if n > len(shown):
            rest = self.gradient - sum(path.product for path in shown)
            lines.append("  ⋯ the smaller ones" + f" add {figure(rest)}" * math.isfinite(rest))
        return "\n".join(lines)

    __repr__ = __str__


def paths(output: Value | Record, leaf: Value | str, notation: str = "lecture") -> Paths:
    """The paths from `leaf`, a node or its shown name, to `output`: largest in size first."""
    record = Record.of(output)
    node = record.names(notation).find(leaf) if isinstance(leaf, str) else leaf
    if not isinstance(node, Value):
        raise TypeError(f"the leaf is a Value or a node's name, not {type(leaf).__name__}")
    return Paths(record, node, notation)
