"""Rows of numbers that are pasted into a page: from a spreadsheet, from a file, or typed."""

import csv
import math

from microbp.tables import cells
from microbp.tables.dialect import Dialect


def pasted_numbers(text: str, most_rows: int) -> list[list[float]]:
    """Each line is a row. A first line of words is a header, and nothing else is passed over."""
    lines = _cells_by_line(text)
    if lines and all(map(cells.is_text, lines[first := min(lines)])):
        del lines[first]
    if not lines:
        raise ValueError("paste some rows, one to a line: the inputs, and then the targets")
    if len(lines) > most_rows:
        raise ValueError(f"there are {len(lines):,} rows, and the limit is {most_rows:,}")
    mark = cells.proven_mark(cells.BREAK.join(cell for row in lines.values() for cell in row))
    width = len(lines[first := min(lines)])
    for line, row in lines.items():
        if len(row) != width:
            raise ValueError(f"line {line} has {len(row)} cell(s), but line {first} has {width}")
    return [[_number(cell, mark, line) for cell in row] for line, row in lines.items()]


def _cells_by_line(text: str) -> dict[int, list[str]]:
    # CleverCSV, which finds a file's delimiter, does not run in a browser.
    text = text.replace("，", ",").replace("；", ";")
    dialect = Dialect(next((sign for sign in "\t;," if sign in text), " "))
    lines = {}
    for number, line in enumerate(text.splitlines(), 1):
        try:
            row = list(map(cells.tidy, next(dialect.reader([line]), [])))
        except csv.Error:
            raise ValueError(f"line {number} has a quote that is not closed") from None
        while row and not row[-1]:
            row.pop()
        if row:
            lines[number] = row
    return lines


def _number(cell: str, mark: str | None, line: int) -> float:
    number = cells.number(cell, mark or ".")
    if " " in cell or not math.isfinite(number):
        raise ValueError(f"line {line}: {cells.quoted(cell)} is not a number")
    if mark is None and "," in cell:
        other = cells.number(cell, ",")
        raise ValueError(f"line {line}: {cell} could be {number:g} or {other:g}. Write it that way")
    return number
