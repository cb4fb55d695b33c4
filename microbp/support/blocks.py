"""Matrices as plain text. A block is a list of rows of one width, and blocks stand side by side.

Each sign that is drawn here has a spelling of one character in `streams`, so columns stay aligned
on output that lacks it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from microbp.support.text import figure

T = TypeVar("T")
Block = list[str]

WIDTH = 80
MAX_WHOLE = 5  # rows or columns; of more, a matrix shows the first two and the last
SQUARE, ROUND = ("[⎡⎢⎣", "]⎤⎥⎦"), ("(⎛⎜⎝", ")⎞⎟⎠")  # one row; or the top, middle and bottom


def fenced(block: Block, fences: tuple[str, str] = SQUARE) -> Block:
    left, right = fences
    pieces = [0] if len(block) == 1 else [1, *[2] * (len(block) - 2), 3]
    return [left[i] + row + right[i] for i, row in zip(pieces, block, strict=True)]


def beside(blocks: Sequence[Block]) -> Block:
    """The blocks in a row, with their middles level."""
    height, padded = max(map(len, blocks)), []
    for block in blocks:
        above, blank = (height - 1) // 2 - (len(block) - 1) // 2, [" " * len(block[0])]
        padded.append(blank * above + block + blank * (height - above - len(block)))
    return list(map("".join, zip(*padded, strict=True)))


def bracketed(cells: Sequence[Sequence[str | None]]) -> Block:
    """A matrix of numbers, with None for what is left out."""
    columns = [_column(column) for column in zip(*cells, strict=True)]
    return fenced(list(map("  ".join, zip(*columns, strict=True))))


def _column(cells: Sequence[str | None]) -> Block:
    """Numbers with their points aligned."""
    if not (wholes := [cell.partition(".")[0] for cell in cells if cell]):
        return ["..."] * len(cells)
    point = max(map(len, wholes))
    rows = [" " * (point - len(cell.partition(".")[0])) + cell if cell else "" for cell in cells]
    width = max(map(len, rows))
    return [row.ljust(width) if row else "⋮".center(width) for row in rows]


def shown_entries(
    shape: tuple[int, int], entry: Callable[[int, int], T], most: int = MAX_WHOLE
) -> list[list[T | None]]:
    """The entries that are shown, with None where some are left out. No other is asked for."""
    rows, columns = (range(n) if n <= most else [*range(most // 2), None, n - 1] for n in shape)
    return [[None if i is None or j is None else entry(i, j) for j in columns] for i in rows]


def captioned(arrays: Mapping[str, Any]) -> str:
    """NumPy's matrices and vectors, each under its name, as many abreast as there is room for."""
    rows: list[list[Block]] = []
    for name, array in arrays.items():
        matrix = array.reshape(len(array), -1)
        entries = shown_entries(matrix.shape, matrix.item)
        block = bracketed([[None if x is None else figure(x) for x in row] for row in entries])
        if max(matrix.shape) > MAX_WHOLE:
            name = "{}, {} by {}".format(name, *matrix.shape)
        width = max(len(name), len(block[0])) + 3
        if not rows or sum(len(other[0]) for other in rows[-1]) + width > WIDTH + 3:
            rows.append([])
        rows[-1].append([row.ljust(width) for row in (name, *block)])
    return "\n".join(row.rstrip() for blocks in rows for row in beside(blocks))
