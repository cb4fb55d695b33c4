"""Checks of arguments, each with an error that names the argument or the row."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

from microbp.support.operand import as_float

if TYPE_CHECKING:
    from numpy.typing import NDArray

NEEDS_PROBABILITIES = (
    "a cross-entropy needs targets from 0 to 1: write two classes as 0 and 1, and more as a "
    "one-hot list"
)


def whole(name: str, n: Any, least: int = 1) -> int:
    if isinstance(n, bool) or not isinstance(n, (int, Integral)):
        raise TypeError(f"{name} must be a whole number, not {n!r}")
    if int(n) < least:
        raise ValueError(f"{name} must be at least {least}, not {n}")
    return int(n)


def real(name: str, x: Any, *, positive: bool = False, below: float = math.inf) -> float:
    """A finite number that is not negative."""
    try:
        value = as_float(x)
    except TypeError:
        raise TypeError(f"{name} must be a number, not {x!r}") from None
    if not 0 <= value < below or (positive and value == 0):
        upper = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be {'positive' if positive else '0 or more'} and {upper}, "
                         f"not {value:g}")  # fmt: skip
    return value


def digit_count(digits: Any) -> int:
    """A float holds no more than 17."""
    return min(whole("digits", digits), 17)


def one_of(name: str, choice: object, choices: Collection[str]) -> str:
    for known in choices:
        if isinstance(choice, str) and choice.lower() == known.lower():
            return known
    raise ValueError(f"{name} is one of {', '.join(choices)}; not {choice!r}")


def is_sequence(x: Any) -> bool:
    """Whether this is a list, an array or the like, and no text."""
    return (isinstance(x, Sequence) and not isinstance(x, str)) or getattr(x, "ndim", 0) > 0


def is_index(number: float, count: int) -> bool:
    return 0 <= number < count and number % 1 == 0


def bad_index(count: int, what: str) -> str:
    """The end of a sentence about a number that is no "row" of `take`'s table, or no "class"."""
    whose = "take's table has rows" if what == "row" else "the scores are for classes"
    return f"but {whose} 0 to {count - 1}"


def all_finite(array: NDArray[Any]) -> bool:
    import numpy as np

    finite = np.isfinite(array)
    return finite.item(finite.argmin())  # on a few, several times as quick as .all()


class UnequalRows(ValueError):
    pass


def table(
    name: str, rows: Any, finite: bool = True, numbers: Sequence[int] = range(sys.maxsize)
) -> NDArray[Any]:
    """Rows of numbers as a 2-D float array. A flat sequence is one column.

    A message calls the rows by these `numbers`.
    """
    import numpy as np

    if hasattr(rows, "mask") and np.ma.is_masked(rows):
        i = np.argwhere(np.atleast_1d(rows.mask))[0, 0]
        raise ValueError(f"{name} has a masked number in row {i} (counting from 0): fill it in or "
                         "leave the row out")  # fmt: skip
    try:
        array = np.asarray(rows)
    except ValueError:
        array = np.empty(0, object)
    if array.dtype.kind not in "biuf":
        _find_bad_row(name, rows if array.ndim != 2 or isinstance(rows, list) else array, numbers)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must be rows of numbers, not an array of shape {array.shape}")
    if array.size == 0:
        raise ValueError(f"row 0 of {name} is empty" if len(array) else f"{name} is empty")
    is_whole, array = array.dtype.kind in "biu", np.ascontiguousarray(array, float)
    if array.ndim == 1:
        array = array[:, None]
    if is_whole or not finite:
        return array
    block = 65536 // array.shape[1] or 1  # in blocks, so that memory does not grow with rows
    for start in range(0, len(array), block):
        if not all_finite(part := array[start : start + block]):
            i, j = np.argwhere(~np.isfinite(part))[0] + (start, 0)
            raise ValueError(f"{name} has {array[i, j]} in row {numbers[i]}, column {j} (counting "
                             "from 0): fill it in or leave the row out")  # fmt: skip
    return array


def _find_bad_row(name: str, rows: Any, numbers: Sequence[int]) -> None:
    if not hasattr(rows, "__len__") or isinstance(rows, (str, dict, set)):
        raise TypeError(f"{name} must be a list or array of rows, not {type(rows).__name__}")
    width = None
    for i, row in zip(numbers, rows):
        cells = list(row) if isinstance(row, Iterable) and not isinstance(row, str) else [row]
        width = len(cells) if width is None else width
        if len(cells) != width:
            raise UnequalRows(
                f"row {i} of {name} has {len(cells)} number(s), but row 0 has {width}"
            )
        for cell in cells:
            try:
                as_float(cell)
            except TypeError:
                raise TypeError(f"row {i} of {name} holds {cell!r}: not a plain number") from None
