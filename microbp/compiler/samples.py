"""The user's rows, sorted by their lengths, since each length has a trace of its own."""

from collections.abc import Sequence, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp.support.arguments import UnequalRows, table

MAX_SHAPES = 128

Array = NDArray[np.float64]
Widths = tuple[int, ...]  # the length of a row of X, and of T


class Group(NamedTuple):
    """The rows of one shape."""

    rows: Sequence[int]  # their numbers, as the user counts them
    arrays: tuple[Array, ...]  # X, and T

    @property
    def widths(self) -> Widths:
        return tuple([array.shape[1] for array in self.arrays])

    def row(self, place: int) -> list[list[float]]:
        return [array[place].tolist() for array in self.arrays]


class Samples(NamedTuple):
    names: tuple[str, ...]  # of the sources, for messages
    size: int
    groups: list[Group]
    places: NDArray[np.int64] | None  # each row's group and its place there, if there are several

    def find(self, row: int) -> tuple[Group, int]:
        group, place = (0, row) if self.places is None else self.places[row].tolist()
        return self.groups[group], place


def samples_of(names: tuple[str, ...], sources: Sequence[Any]) -> Samples:
    """Rows of finite numbers from each source. A flat sequence is one column."""
    try:
        arrays = tuple(map(table, names, sources))
    except UnequalRows:
        return _sorted_by_shape(names, sources)
    size = _same_number(names, arrays)
    return Samples(names, size, [Group(range(size), arrays)], None)


def _same_number(names: Sequence[str], sources: Sequence[Any]) -> int:
    if len(sources[0]) != len(sources[-1]):
        counts = f"{len(sources[0])} row(s) but {names[-1].split()[-1]} has {len(sources[-1])}"
        raise ValueError(f"{names[0]} has {counts}")
    return len(sources[0])


def _sorted_by_shape(names: tuple[str, ...], sources: Sequence[Any]) -> Samples:
    listed = list(map(_rows, names, sources))
    size = _same_number(names, listed)
    alike: dict[Widths, list[int]] = {}
    for row, widths in enumerate(zip(*(map(len, rows) for rows in listed))):
        alike.setdefault(widths, []).append(row)
    check_shapes(len(alike))
    groups: list[Group] = []
    places = np.empty((size, 2), np.int64)
    for rows in alike.values():
        places[rows, 0], places[rows, 1] = len(groups), range(len(rows))
        chosen = ([source[row] for row in rows] for source in listed)
        groups.append(Group(rows, tuple(table(*pair, numbers=rows) for pair in zip(names, chosen))))
    return Samples(names, size, groups, places)


def _rows(name: str, source: Any) -> list[Any]:
    if not isinstance(source, (list, tuple)) and np.asarray(source).dtype != object:
        return list(table(name, source))
    rows = [row if isinstance(row, Sized) else [row] for row in source]
    for i, row in enumerate(rows):
        if not len(row):
            raise ValueError(f"row {i} of {name} (counting from 0) is empty: leave it out")
    return rows


def check_shapes(count: int) -> None:
    if count > MAX_SHAPES:
        raise ValueError(
            f"the rows have more than {MAX_SHAPES} different lengths, and each length is traced "
            "on its own: cut the long ones, or pad the rows to fewer lengths"
        )
