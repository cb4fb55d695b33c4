"""Tracing: run a function once, with its numbers hidden, and list the operations that it does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from microbp.backward import topological
from microbp.support.collector import collector_paused
from microbp.support.operand import Op, Placeholder, as_float
from microbp.support.symbols import Symbol
from microbp.value import Value, clock

Function = Callable[..., Sequence[Any]]  # one list of inputs for each source -> a list of outputs
Node = tuple[Op, tuple[int, ...]]
MAX_OPERATIONS = 2_000_000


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
    f: Function, widths: tuple[int, ...], weights: Sequence[Value], inside: tuple[Op, ...] = ()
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

    refs: dict[Any, int] = dict(zip(weights, range(-1, ~len(weights), -1), strict=True))
    refs.update(zip(inputs, range(len(inputs)), strict=True))
    fixed: list[Any] = []

    def ref(x: Any) -> int:
        if isinstance(x, Value) and x in refs:
            return refs[x]
        if isinstance(x, Value) and x.order < start:
            if x.op is not None and weights and any(w.data is HIDDEN for w in topological(x)):
                raise ValueError(
                    "the function uses a node that was computed from a trained weight beforehand, "
                    "and would go stale: compute it inside the function"
                )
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
    rules = tuple(_trace_rules(op, inside) for op in users if op not in inside)
    return Trace(widths, len(weights), marks, tuple(nodes), results, rules), fixed


def _operations_since(start: int, outputs: list[Any]) -> list[Value]:
    results = [y for y in outputs if isinstance(y, Value)]
    nodes = topological(*results, stop=lambda node: node.order < start)
    return [node for node in nodes if node.op is not None and node.order > start]


def _trace_rules(op: Op, inside: tuple[Op, ...]) -> Trace:
    def rules(xs: list[Value]) -> list[Any]:
        return [op.value(xs[:-1]), *op.slopes(xs[:-1], xs[-1])]

    try:
        return _trace_once(rules, (len(op.partials) + 1,), (), (*inside, op))[0]
    except TypeError as error:
        raise TypeError(f"in a rule of op {op.name!r}: {error}") from error
