"""Tracing: run a function once, with its numbers hidden, and list the operations that it does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from microbp.backward import topological
from microbp.compiler.trace.listing import Trace, list_operations
from microbp.support.collector import collector_paused
from microbp.support.operand import Op, Placeholder, as_float
from microbp.support.symbols import Symbol
from microbp.value import Value, clock

Function = Callable[..., Sequence[Any]]  # one list of inputs for each source -> a list of outputs
MAX_OPERATIONS = 2_000_000


class Hidden(Symbol, Placeholder):
    """What `.data` holds during a trace. Any use of it could not be replayed on other numbers."""

    def refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(
            "this function branches on, or reads the number inside, an input or a weight, so it "
            "cannot be compiled: write where(condition, a, b) in place of `if`, maximum(a, b) in "
            "place of max, and v.detach() in place of v.data"
        )

    apply = __bool__ = __float__ = __index__ = __round__ = __array__ = refuse
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = refuse

    def record(self, op: Op, operands: Sequence[Any]) -> Value:
        """A node with no numbers: a trace needs only the graph's shape."""
        out = Value(0.0)
        out.data, out.op = HIDDEN, op
        out.operands = tuple([x if isinstance(x, Value) else as_float(x) for x in operands])
        return out

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return "<traced>"


HIDDEN: Any = Hidden()


def trace(
    f: Function, widths: tuple[int, ...], weights: Sequence[Value] = ()
) -> tuple[Trace, list[Any]]:
    """The trace of `f`, and the `Value` or float behind each of its `fixed` numbers."""
    numbers = [w.data for w in weights]
    try:
        for w in weights:
            w.data = HIDDEN
        with collector_paused():
            first, second = _trace_once(f, widths, weights), _trace_once(f, widths, weights)
    finally:
        for w, data in zip(weights, numbers, strict=True):
            w.data = data
    if first[0] != second[0] or any(
        a is not b for a, b in zip(first[1], second[1], strict=True) if isinstance(a, Value)
    ):
        raise ValueError(
            "two runs of this function gave different graphs, so it cannot be compiled: it may "
            "draw random numbers or keep state. Pass what varies in as an input"
        )
    return first


def _trace_once(
    f: Function, widths: tuple[int, ...], weights: Sequence[Value]
) -> tuple[Trace, list[Any]]:
    start = next(clock)
    sources = [
        [Value(0.0, role=role) for _ in range(width)]
        for role, width in zip(("input", "target"), widths, strict=False)
    ]
    inputs = [x for source in sources for x in source]
    for x in inputs:
        x.data = HIDDEN
    outputs = [y if isinstance(y, Value) else as_float(y) for y in f(*sources)]
    if len(operations := _operations_since(start, outputs)) > MAX_OPERATIONS:
        raise ValueError(
            f"this function does {len(operations):,} operations, and the limit for compiling is "
            f"{MAX_OPERATIONS:,}: write its sums with dot or total, or use backward()"
        )

    earlier = {x for v in operations for x in v.inputs if x.op and x.order < start}
    if weights and any(w.data is HIDDEN for w in topological(*earlier)):
        raise ValueError(
            "the function uses a node that was computed from a trained weight beforehand, "
            "and would go stale: compute it inside the function"
        )

    return list_operations(sources, weights, operations, outputs, start)


def _operations_since(start: int, outputs: list[Any]) -> list[Value]:
    results = [y for y in outputs if isinstance(y, Value)]
    nodes = topological(*results, stop=lambda node: node.order < start)
    return [node for node in nodes if node.op is not None and node.order > start]
