"""What a traced function needs of every row, checked before any of them is used."""

from collections.abc import Iterator, Sequence

import numpy as np

from microbp.compiler.back_end import evaluate, plan
from microbp.compiler.samples import Array, Group
from microbp.compiler.trace.tracer import Indices, Traced
from microbp.support.arguments import NEEDS_PROBABILITIES, bad_index

BLOCK = 4096  # rows at a time, so that memory does not grow with their number


def check_rows(traced: Traced, names: Sequence[str], group: Group) -> None:
    if not (traced.probabilities or traced.indices):
        return
    for rows, arrays in [group] if len(group.rows) <= BLOCK else _blocks(group):
        for source, columns in traced.probabilities.items():
            numbers = arrays[source][:, columns]
            if numbers.min() < 0 or numbers.max() > 1:
                i, j = np.argwhere(abs(numbers - 0.5) > 0.5)[0]
                where = _where(names[source], numbers[i, j], rows[i], columns[j])
                raise ValueError(f"{where}, but {NEEDS_PROBABILITIES}")
        for indices in traced.indices:
            _check_indices(traced, indices, names, rows, arrays)


def _blocks(group: Group) -> Iterator[Group]:
    for start in range(0, len(group.rows), BLOCK):
        some = slice(start, start + BLOCK)
        yield Group(group.rows[some], tuple(array[some] for array in group.arrays))


def _check_indices(
    traced: Traced,
    indices: Indices,
    names: Sequence[str],
    rows: Sequence[int],
    arrays: Sequence[Array],
) -> None:
    source, count, what, columns = indices
    if source is None:
        computed = traced.computed_indices
        assert computed is not None
        numbers = evaluate(plan((computed.trace,), None), arrays, computed.numbers())[0]
    else:
        numbers = arrays[source]
    if len(columns) < numbers.shape[1]:
        numbers = numbers[:, columns]
    nearest = np.floor(np.minimum(abs(numbers), count - 1.0))
    bad = nearest != numbers
    if bad.item(first := bad.argmax()):
        i, j = divmod(first, bad.shape[1])
        if source is None:
            where = (
                f"row {rows[i]} of {names[0]} (counting from 0) gives the index {numbers[i, j]:g}"
            )
        else:
            where = _where(names[source], numbers[i, j], rows[i], columns[j])
        raise ValueError(f"{where}, {bad_index(count, what)}")


def _where(name: str, number: float, row: int, column: int) -> str:
    return f"{name} has {number:g} in row {row}, column {column} (counting from 0)"
