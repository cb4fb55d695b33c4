"""Tracing: a function's operations, once it is known that they are the same for any numbers."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from microbp.backward import topological
from microbp.compiler.trace.listing import Trace, list_operations
from microbp.compiler.trace.randomness import generators_of, states
from microbp.compiler.trace.watch import Watch
from microbp.support.collector import collector_paused
from microbp.support.operand import as_float
from microbp.support.watching import numbers_of
from microbp.value import Value, clock

Function = Callable[..., Sequence[Any]]  # one list of inputs for each source -> a list of outputs
Row = Sequence[Sequence[float]]  # the numbers from each source


class Traced(NamedTuple):
    trace: Trace
    fixed: list[Value]  # what holds each of the trace's fixed numbers
    read: list[Value]  # every untrained Value from outside that the function read
    probabilities: list[tuple[int, int]]  # (source, column) of the inputs that must be within 0…1

    def numbers(self) -> list[float]:
        return numbers_of(self.fixed)


def trace(f: Function, first: Row, last: Row, weights: Sequence[Value] = ()) -> Traced:
    """Run `f` on two rows, and refuse it unless it does just the same on both."""
    traced, generators = trace_once(f, first, weights), generators_of(f)
    for _ in range(3):  # another thread may happen to draw a number during one run
        before, again = states(generators), trace_once(f, last, weights)
        if again.trace != traced.trace or _outside(again) != _outside(traced):
            raise ValueError(
                "two runs of this function gave different graphs, so it cannot be compiled: it may "
                "draw random numbers or keep state. Pass what varies in as an input"
            )
        if states(generators) == before:
            return traced
    raise ValueError(
        "this function draws random numbers, so it cannot be compiled: the first draw would serve "
        "for every row. Draw them beforehand, and pass them in as inputs"
    )


def _outside(traced: Traced) -> list[int]:
    read = set(traced.read)
    return [id(v) for v in traced.fixed if v in read]


@collector_paused()
def trace_once(f: Function, row: Row, weights: Sequence[Value] = ()) -> Traced:
    start, trained = next(clock), set(weights)
    sources = [[Value(x, role=role) for x in xs] for role, xs in zip(("input", "target"), row)]
    columns = {x: (k, j) for k, xs in enumerate(sources) for j, x in enumerate(xs)}
    watch = Watch(start, trained | columns.keys())
    results = watch.run(f, [list(xs) for xs in sources])
    outputs = [y if isinstance(y, Value) else as_float(y) for y in results]

    nodes = topological(
        *(y for y in outputs if isinstance(y, Value)), stop=lambda v: v.order < start
    )
    if not trained.isdisjoint(topological(*(v for v in nodes if v.op and v.order < start))):
        raise ValueError(
            "the function uses a node that was computed from a trained weight beforehand, "
            "and would go stale: compute it inside the function"
        )

    operations = [v for v in nodes if v.op and v.order > start]
    listed, fixed = list_operations(sources, weights, operations, outputs, start)
    read = dict.fromkeys([*watch.read, *(x for x in fixed if isinstance(x, Value))])
    return Traced(
        listed,
        [x if isinstance(x, Value) else Value(x) for x in fixed],
        [v for v in read if v not in trained],
        sorted({columns[t] for t in watch.probabilities if t in columns}),
    )
