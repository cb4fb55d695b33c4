"""A traced graph as a `Trace`: its operations in order, without their numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from microbp.support.operand import Op, as_float
from microbp.value import Value

Node = tuple[Op, tuple[int, ...]]


class Trace(NamedTuple):
    """A function's graph, without its numbers. Equal traces share one compiled program.

    A reference r ≥ 0 counts through the inputs and then `nodes`. A reference r < 0 is a number
    that all samples share: ~r counts through the trained weights and then `fixed`.
    """

    widths: tuple[int, ...]  # the number of inputs from each source
    trained: int
    fixed: tuple[str | None, ...]  # a constant in hex, or None for a frozen weight
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]
    rules: tuple[Trace, ...]  # of users' ops, whose rules may read variables that change

    def uses_weights(self) -> bool:
        uses = (self.outputs, *(refs for _, refs in self.nodes))
        return any(-self.trained <= r < 0 for refs in uses for r in refs)


def list_operations(
    sources: list[list[Value]],  # the inputs from each source
    weights: Sequence[Value],  # those being trained
    operations: list[Value],  # made by the function, oldest first
    outputs: list[Any],  # nodes, or floats
    start: int,  # nodes with a lower `order` were made before the function ran
    trace_rules: Callable[[Op], Trace],
) -> tuple[Trace, list[Any]]:
    """The trace, and the `Value` or float behind each of its `fixed` numbers."""
    inputs, widths = [x for source in sources for x in source], tuple(map(len, sources))
    refs: dict[Any, int] = dict(zip(weights, range(-1, ~len(weights), -1), strict=True))
    refs.update(zip(inputs, range(len(inputs)), strict=True))
    fixed: list[Any] = []

    def ref(x: Any) -> int:
        if isinstance(x, Value) and x in refs:
            return refs[x]
        if isinstance(x, Value) and x.order < start:
            key: Any = x
        else:
            x = as_float(x.data if isinstance(x, Value) else x)
            key = x.hex()
        if key not in refs:
            refs[key] = ~(len(weights) + len(fixed))
            fixed.append(x)
        return refs[key]

    nodes: list[Node] = []
    for node in operations:
        assert node.op is not None
        found: list[Any] = list(map(refs.get, operands := node.operands))
        if None in found:
            found = [ref(x) if r is None else r for x, r in zip(operands, found, strict=True)]
        refs[node] = len(inputs) + len(nodes)
        nodes.append((node.op, tuple(found)))
    results = tuple(map(ref, outputs))
    marks = tuple(None if isinstance(x, Value) else x.hex() for x in fixed)
    users = [op for op in dict.fromkeys(op for op, _ in nodes) if not op.built_in]
    rules = tuple(map(trace_rules, users))
    return Trace(widths, len(weights), marks, tuple(nodes), results, rules), fixed
