"""`take`: a table's row by a number that may be an input, as an embedding needs."""

from math import nan
from typing import Any

from microbp.ops import Op, where
from microbp.support.arguments import bad_index, is_index, is_sequence
from microbp.support.branches import note_branch
from microbp.support.operand import as_float
from microbp.support.watching import tracer
from microbp.value import Value


class _Take(Op):
    def __reduce__(self) -> str:
        return "TAKE"  # it is in no table of ops, so a pickle finds it here


# Only a trace holds this op: its operands are one column of a table of weights, and the index.
TAKE = _Take(
    "take",
    lambda column, k: column[int(k)] if is_index(k, len(column)) else nan,
    lambda column, k, y: [where(k == row, 1.0, 0.0) for row in range(len(column))],
    lambda column, k, y: 0.0,
    lists=1,
    table={},
)


def take(rows: Any, index: Any) -> Any:
    """`rows[index]`, where the index may be a `Value` that holds a whole number. It compiles."""
    if not is_sequence(rows) or not len(rows):
        raise TypeError(f"take needs a list of rows first, and then the index; not {rows!r:.60}")
    if (watch := tracer.get()) and isinstance(index, Value):
        watch.indices.append((index, len(rows), "row"))
        return _any_row(list(rows), index.detach(), watch.start)
    return rows[index_in(index, len(rows), "row")]


def one_hot(index: Value, classes: int) -> list[Value]:
    """A class's number as targets: 1 for that class, and 0 for the others."""
    if watch := tracer.get():
        watch.indices.append((index, classes, "class"))
        return [index == k for k in range(classes)]
    chosen = index_in(index, classes, "class")
    return [Value(k == chosen, role="target") for k in range(classes)]


def index_in(index: Any, count: int, what: str) -> int:
    if isinstance(index, Value):
        note_branch(index, simple=False)  # the graph will hold only what was chosen
        index = index.data
    if not is_index(number := as_float(index), count):
        raise ValueError(f"the index is {number:g}, {bad_index(count, what)}")
    return int(number)


def _any_row(rows: list[Any], index: Value, start: int) -> Any:
    """Nodes that hold the entries of whichever row the index names."""
    if is_sequence(rows[0]):
        if not all(is_sequence(row) and len(row) == len(rows[0]) for row in rows):
            raise ValueError("take can be compiled only if the table's rows are equally long")
        entries = [_any_row(list(column), index, start) for column in zip(*rows)]
        if hasattr(rows[0], "ndim"):
            import numpy as np

            return np.array(entries, object)
        return entries
    if all(not isinstance(x, Value) or x.order < start for x in rows):
        return TAKE(*rows, index)
    chosen: Any = nan  # the entries were computed, so gates must keep the gradient from the others
    for k, x in enumerate(rows):
        chosen = where(index == k, x, chosen)
    return chosen
