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


class Indices(NamedTuple):
    """Numbers that must each name one of `count` rows of a table, or classes."""

    source: int | None  # None if they are computed: then `columns` counts the outputs of a trace
    count: int  # type: ignore[assignment]
    what: str
    columns: list[int]


class Traced(NamedTuple):
    trace: Trace
    fixed: list[Value]  # what holds each of the trace's fixed numbers
    read: list[Value]  # the Values from outside whose numbers it looked at, as for a branch
    # What the function needs of each row.
    probabilities: dict[int, list[int]]  # each source's columns that must be within 0…1
    indices: list[Indices]
    computed_indices: "Traced | None"
    marks: dict[int, tuple[Any, Any]]  # the label and the place of each operation that has either
    orders: list[int]  # of the node that each operation made, by which `watch` knows its line

    def numbers(self) -> list[float]:
        return numbers_of(self.fixed)

    def frozen(self) -> list[Value]:
        """The Values from outside that the function computes with."""
        return [x for x, constant in zip(self.fixed, self.trace.fixed) if constant is None]

    def as_listed(self) -> list[Any]:
        """`fixed`, with floats for the constants."""
        return [x.data if constant else x for x, constant in zip(self.fixed, self.trace.fixed)]


def trace(f: Function, first: Row, last: Row, weights: Sequence[Value] = ()) -> Traced:
    """Run `f` on two rows, and refuse it unless it does just the same on both."""
    traced, generators = trace_once(f, first, weights), generators_of(f)
    for _ in range(3):  # another thread may happen to draw a number during one run
        before, again = states(generators), trace_once(f, last, weights)
        if again.trace != traced.trace or _ids(again) != _ids(traced):
            raise ValueError(
                "two runs of this function gave different graphs, so it cannot be compiled: it may "
                "draw random numbers or keep state. Pass what varies in as an input"
            )
        if states(generators) == before:
            return traced
    raise ValueError(
        "this function draws random numbers, so it cannot be compiled: the first draw would serve "
        "for every row. Use dropout, or draw them beforehand and pass them in as inputs"
    )


def _ids(traced: Traced) -> list[int]:
    return list(map(id, traced.frozen()))


@collector_paused()
def trace_once(
    f: Function, row: Row, weights: Sequence[Value] = (), older: Traced | None = None
) -> Traced:
    """The fixed numbers of an `older` trace keep their places, so that the two can share them."""
    start, trained = next(clock), set(weights)
    sources = [[Value(x, role=role) for x in xs] for role, xs in zip(("input", "target"), row)]
    columns = {x: (k, j) for k, xs in enumerate(sources) for j, x in enumerate(xs)}
    watch = Watch(start, trained | columns.keys())
    results = watch.run(f, [list(xs) for xs in sources])

    def listed(outputs: list[Any], weights: Sequence[Value], earlier: Sequence[Any]) -> Traced:
        nodes = topological(*(y for y in outputs if type(y) is not float), stop=is_older)
        if not trained.isdisjoint(topological(*(v for v in nodes if v.op and v.order < start))):
            raise ValueError(
                "the function uses a node that was computed from a trained weight beforehand, "
                "and would go stale: compute it inside the function"
            )
        operations = [v for v in nodes if v.op and v.order > start]
        result, fixed = list_operations(
            sources, weights, operations, outputs, start, watch.masks, earlier
        )
        holders = [x if isinstance(x, Value) else Value(x) for x in fixed]
        marks = {i: (v.label, v.place) for i, v in enumerate(operations) if v.label or v.place}
        return Traced(result, holders, [], {}, [], None, marks, [v.order for v in operations])

    def is_older(v: Value) -> bool:
        return v.order < start

    outputs = [y if isinstance(y, Value) else as_float(y) for y in results]
    whole = listed(outputs, weights, older.as_listed() if older else ())

    probabilities: dict[int, list[int]] = {}
    for source, column in sorted({columns[t] for t in watch.probabilities if t in columns}):
        probabilities.setdefault(source, []).append(column)
    computed = list(dict.fromkeys(k for k, _, _ in watch.indices if k not in columns))
    places: dict[Value, Any] = columns | {k: (None, j) for j, k in enumerate(computed)}
    alike: dict[Any, set[int]] = {}
    for k, count, what in watch.indices:
        alike.setdefault((places[k][0], count, what), set()).add(places[k][1])
    indices = [Indices._make((*key, sorted(columns))) for key, columns in alike.items()]
    return whole._replace(
        read=list(watch.read),
        probabilities=probabilities,
        indices=indices,
        computed_indices=listed(computed, (), ()) if computed else None,
    )
