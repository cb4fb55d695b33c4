"""A loss's traces: one for each length of row that it has met."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from microbp.compiler import Group, Plan, Samples, plan
from microbp.compiler.samples import Widths, check_shapes
from microbp.compiler.trace.tracer import Function, Traced, trace, trace_once
from microbp.support.watching import numbers_of
from microbp.value import Value

MAX_OPERATIONS = 10_000_000  # in all the traces together


class Traces:
    """It holds no function, so that a cache can keep it without keeping the model alive."""

    def __init__(
        self, by_shape: dict[Widths, Traced], rows: dict[Widths, Any], older: Plan | None
    ) -> None:
        self.by_shape, self._rows = by_shape, rows  # the rows that were traced
        traces = tuple(traced.trace for traced in by_shape.values())
        if older is None:
            self.plan = plan(traces, "weights")
        elif older.traces != traces:
            self.plan = Plan(traces, "weights", True, older)
        else:
            self.plan = older
        *_, self.last = by_shape.values()  # its fixed numbers include all the others'
        self._frozen = self.last.frozen()
        self._fixed = numbers_of(self._frozen), self.last.numbers()
        self._read = list({v: None for traced in by_shape.values() for v in traced.read})
        self._was_read = numbers_of(self._read)

    def fixed(self) -> list[float]:
        """The frozen weights and the constants: the same list for as long as none changes."""
        if self._frozen and (frozen := numbers_of(self._frozen)) != self._fixed[0]:
            self._fixed = frozen, self.last.numbers()
        return self._fixed[1]

    def is_stale(self) -> bool:
        """Whether a Value has changed whose number the function looked at."""
        return bool(self._read) and numbers_of(self._read) != self._was_read

    def again(self, f: Function, weights: Sequence[Value]) -> Traces | None:
        """As `f` is now, if one run of each length shows that it does the same operations."""
        by_shape: dict[Widths, Traced] = {}
        traced = None
        for widths, row in self._rows.items():
            by_shape[widths] = traced = trace_once(f, row, weights, traced)
            if traced.trace != self.by_shape[widths].trace:
                return None
        return Traces(by_shape, self._rows, self.plan)


def trace_shapes(
    f: Function, weights: Sequence[Value], data: Sequence[Samples], older: Traces | None = None
) -> Traces:
    """The `older` traces, and one for each other length in the data."""
    by_shape, rows = (dict(older.by_shape), dict(older._rows)) if older else ({}, {})
    met: dict[Widths, tuple[Samples, Group]] = {}
    for samples in data:
        for group in samples.groups:
            met.setdefault(group.widths, (samples, group))
    check_shapes(len(met.keys() | by_shape.keys()))
    for widths in sorted(met.keys() - by_shape.keys(), reverse=True):
        samples, group = met[widths]
        rows[widths] = group.row(0)
        with naming_the_row(samples, group, usual=len(met) == 1 and not older):
            if by_shape:  # two runs of the longest have shown that the function keeps no state
                *_, last = by_shape.values()
                by_shape[widths] = trace_once(f, rows[widths], weights, last)
            else:
                by_shape[widths] = trace(f, rows[widths], group.row(-1), weights)
        if sum(len(traced.trace.operations) for traced in by_shape.values()) > MAX_OPERATIONS:
            raise ValueError(
                f"these lengths of row take more than {MAX_OPERATIONS:,} operations in all, which "
                "is the limit for compiling: write sums with dot or total, or use fewer lengths"
            )
    if not any(traced.trace.uses_weights() for traced in by_shape.values()):
        raise ValueError("the loss uses none of the optimizer's weights: check its params")
    return Traces(by_shape, rows, older.plan if older else None)


@contextmanager
def naming_the_row(samples: Samples, group: Group, usual: bool) -> Iterator[None]:
    """Where rows differ in length, a model's error may be about one that is too short or long."""
    try:
        yield
    except (ValueError, IndexError) as error:
        if usual:
            raise
        names = samples.names
        sizes = [f"row {group.rows[0]} of {names[0]} has {group.widths[0]} number(s)"]
        sizes += [f"its target has {width}" for width in group.widths[1:]]
        raise ValueError(f"{' and '.join(sizes)}, and on that the model fails: {error}") from error
