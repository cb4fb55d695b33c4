"""Reading a table as people save it. Whatever is skipped or assumed goes into `Table.notes`."""

from __future__ import annotations

import csv
import os
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from microbp.support.collector import collector_paused
from microbp.support.reading import read_bytes
from microbp.support.text import listing
from microbp.tables import cells
from microbp.tables.cells import BREAK, quoted
from microbp.tables.dialect import Dialect, find_dialect
from microbp.tables.doubt import Doubt
from microbp.tables.heading import Known, Row, find_heading, is_comment
from microbp.tables.text import lines_of, text_of

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 20_000
HEAD = 200  # the dialect and the header are found in this many lines
TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "合计", "总计"}
CUSTOMARY_MARK = {",": ".", ";": ","}  # the decimal mark that goes with a delimiter


@dataclass(frozen=True)
class Reading:
    """What the user says about a file. None leaves it to be found."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    spaces: bool = True  # whether they may be found to separate the cells


def on_lines(lines: Sequence[int] | NDArray[np.int64]) -> str:
    return f"{'lines' if len(lines) > 1 else 'line'} {listing(list(lines), 12)}"


@dataclass
class Table:
    path: str
    names: list[str]  # all different; "column 3" where the file gives none
    has_header: bool
    columns: list[str]  # each column's cells, joined by BREAK
    lines: NDArray[np.int64]  # where each row starts in the file
    delimiter: str
    decimal: str | None  # as the user gave it
    known_decimal: str | None  # as in a model's training file
    notes: list[str | Doubt] = field(default_factory=list)
    marks: dict[int, str | None] = field(default_factory=dict)  # of each column read as numbers

    def __len__(self) -> int:
        return len(self.lines)

    def is_unnamed(self, j: int) -> bool:
        return self.names[j] == f"column {j + 1}"

    def cell(self, i: int, j: int) -> str:
        return cells.tidy(self.columns[j].split(BREAK, i + 1)[i])

    def row(self, i: int) -> Table:
        """One row as a table, which reads 1,234 as the whole table does."""
        columns = [self.cell(i, j) for j in range(len(self.names))]
        one = replace(self, columns=columns, lines=self.lines[i : i + 1], marks={})
        one._proven_marks = self._proven_marks
        return one

    def fault(self, i: int, j: int, problem: str, setting: str = "") -> Doubt:
        name = "" if self.is_unnamed(j) else f" ({self.names[j]})"
        where = f"{self.path}, line {self.lines[i]}, column {j + 1}{name}"
        return Doubt(f"{where}: {quoted(self.cell(i, j))} {problem}", setting)

    def labels(self, j: int) -> list[str | None]:
        """A column as text, with None for each gap."""
        column = self.columns[j].split(BREAK)
        meaning = {cell: cells.label(cell) for cell in set(column)}
        return [meaning[cell] for cell in column]

    def numbers(self, j: int) -> NDArray[np.float64]:
        """A column as numbers, with NaN for each gap and an infinity for other text."""
        column = cells.without_symbols(self.columns[j])
        self.marks[j] = self.decimal or cells.proven_mark(column) or self._unproven_mark(j, column)
        return cells.numbers(column, self.marks[j] or ".")

    def _unproven_mark(self, j: int, column: str) -> str | None:
        """The decimal mark for a column whose cells, such as 1,234, could have either."""
        if "." not in column and "," not in column:
            return None
        point, comma = cells.numbers(column, "."), cells.numbers(column, ",")
        doubtful = np.isfinite(point) & np.isfinite(comma) & (point != comma)
        if 2 * doubtful.sum() <= np.isinf(point).sum():  # no doubt, or a column of text
            return None
        if len(self._proven_marks) == 1:
            return next(iter(self._proven_marks))
        i = int(doubtful.argmax())
        custom = CUSTOMARY_MARK.get(self.delimiter) if len(self.names) > 1 else None
        if self.known_decimal and custom in (None, self.known_decimal):
            return self.known_decimal
        if not self.known_decimal and (custom or ".") in self.cell(i, j):
            return custom or "."
        problem = f"could be {point[i]:g} or {comma[i]:g}: say which is the decimal mark"
        raise self.fault(i, j, problem, "decimal")

    @cached_property
    def _proven_marks(self) -> set[str]:
        """The decimal marks that the table's columns of numbers prove."""
        marks = set()
        for column in map(cells.without_symbols, self.columns):
            mark = cells.proven_mark(column)
            if mark and np.isinf(cells.numbers(column, mark)).mean() < 0.1:
                marks.add(mark)
        return marks

    def only_numbers(
        self, j: int, values: NDArray[np.float64], advice: str = "", setting: str = ""
    ) -> None:
        if (text := np.isinf(values)).any():
            problem = f"is not a finite number. Correct it, or write NA for a gap{advice}"
            raise self.fault(int(text.argmax()), j, problem, setting)

    def symbol(self, j: int, values: NDArray[np.float64]) -> str:
        """The $ or % that all of a column's numbers have. 12% beside 0.5 could mean two things."""
        if not cells.has_symbols(self.columns[j]):
            return ""
        column = self.columns[j].split(BREAK)
        first, *rest = np.flatnonzero(np.isfinite(values)).tolist()
        symbol = cells.symbol(column[first])
        for i in rest:
            if cells.symbol(column[i]) != symbol:
                other = f"{quoted(self.cell(first, j))} on line {self.lines[first]}"
                raise self.fault(i, j, f"is not in the unit of {other}. Write them alike")
        return symbol

    def named(self, name: str) -> int | None:
        """The column with this name, or else the only one that differs just in case or spacing."""
        alike = self._alike.get(cells.name_key(name), [])
        exact = [j for j in alike if self.names[j] == name]
        return (exact or alike)[0] if exact or len(alike) == 1 else None

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        alike: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            alike.setdefault(cells.name_key(name), []).append(j)
        return alike

    def select(self, choices: Sequence[str]) -> list[int]:
        """The columns meant by names, numbers from 1 and ranges, perhaps joined by commas."""
        chosen: list[int] = []
        for choice in choices:
            for part in [choice] if self.named(choice) is not None else choice.split(","):
                ends = [int(n) if n.strip().isdecimal() else 0 for n in part.split("-")]
                if (j := self.named(part)) is not None:
                    chosen.append(j)
                elif len(ends) <= 2 and 1 <= ends[0] <= ends[-1] <= len(self.names):
                    chosen += range(ends[0] - 1, ends[-1])
                else:
                    raise self.no_column(part.strip())
        return list(dict.fromkeys(chosen))

    def no_column(self, name: str) -> ValueError:
        close = get_close_matches(name, self.names, 1) if self.has_header else []
        hint = f" (did you mean {quoted(close[0])}?)" if close else ""
        problem = f"{self.path} has no column {quoted(name)}{hint}. {self.contents()}"
        if self.has_header:
            return ValueError(problem)
        return Doubt(f"{problem}. If line {self.lines[0]} is its header, say so", "header")

    def contents(self) -> str:
        if not self.has_header:
            return f"It has no header, so its columns go by number, 1 to {len(self.names)}"
        numbered = [f"{j} {name}" for j, name in enumerate(self.names, 1)]
        return f"Its columns are: {listing(numbered, 100)}"


@collector_paused()
def read_table(
    path: str | os.PathLike[str],
    reading: Reading | None = None,
    names: Collection[str] = (),
    labels: Collection[str] = (),
    decimal: str | None = None,
) -> Table:
    """Read a file. Known column `names`, data `labels` and a model's `decimal` settle doubts."""
    path, reading = os.fspath(path), reading or Reading()
    content = read_bytes(path, MAX_BYTES)
    try:
        lines = lines_of(text_of(content, reading.encoding))
        del content  # a large file should not be in memory twice
        return _read(path, lines, reading, Known(names, labels, decimal))
    except (ValueError, csv.Error) as error:
        raise Doubt(f"{path}: {error}", getattr(error, "setting", "")) from None


def _rows(dialect: Dialect, lines: Iterator[str], blank: list[int]) -> Iterator[Row]:
    reader, line = dialect.reader(lines), 1
    try:
        for row in reader:
            if row and (row[0].strip() or "".join(row).strip()):
                yield line, row
            else:
                blank.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a quote that is not closed properly, or a cell that is "
                         f"too long ({error})") from None  # fmt: skip


def _read(path: str, lines: Iterator[str], reading: Reading, known: Known) -> Table:
    head = list(islice(lines, HEAD))
    if not "".join(head).strip():
        raise ValueError("the file is empty")
    dialect = find_dialect(head, reading.delimiter, reading.decimal or known.decimal)
    if dialect.delimiter == " " and not (reading.delimiter or reading.spaces):
        dialect = find_dialect(head, ",", None)
    blank: list[int] = []
    rows = _rows(dialect, chain(head, lines), blank)
    if not (top := list(islice(rows, HEAD))):
        raise ValueError("the file is empty")
    if (widest := max(len(row) for _, row in top)) > MAX_COLUMNS:
        raise ValueError(f"it has {widest:,} columns; the limit is {MAX_COLUMNS:,}")

    width, start, header = find_heading(top, reading.header, known)
    header_line, names = header or (None, [""] * width)
    skipped = [line for line, _ in top[:start] if line != header_line]
    columns, places = _columns(chain(top[start:], rows), width, skipped)
    if not places:
        raise ValueError("it has a header but no rows of data")
    blank = [line for line in blank if places[0] < line < places[-1]]
    if width == 1 and blank:  # with one column, a blank line is how a gap is written
        found = dict(zip(places, columns[0].split(BREAK), strict=True))
        places, blank = array("q", sorted([*places, *blank])), []
        columns = [BREAK.join(found.get(line, "") for line in places)]
    table = Table(path, [], header is not None, columns, np.array(places, np.int64),
                  dialect.delimiter, reading.decimal, known.decimal)  # fmt: skip
    _name_columns(table, names)
    if skipped:
        table.notes.append(f"{on_lines(skipped)} skipped: a title, units or a comment")
    if blank:
        table.notes.append(f"{on_lines(blank)} skipped: blank")
    _drop_totals(table, known.labels)
    return table


def _columns(rows: Iterator[Row], width: int, comments: list[int]) -> tuple[list[str], array[int]]:
    """Turn rows into columns, in blocks small enough to stay in the processor's cache."""
    parts: list[list[str]] = [[] for _ in range(width)]
    places = array("q")
    while block := list(islice(rows, max(16, 8192 // width))):
        kept = []
        for line, row in block:
            if row[0].startswith("#") and is_comment(row, width):
                comments.append(line)
                continue
            if len(row) < width or (len(row) > width and "".join(row[width:]).strip()):
                found = f"line {line} has {len(row)} cell(s) where the table has {width}"
                where = (f"column {len(row) + 1} is missing after {quoted(row[-1])}"
                         if len(row) < width
                         else f"column {width + 1} holds {quoted(row[width])}")  # fmt: skip
                raise ValueError(f"{found}: {where}")
            kept.append(row)
            places.append(line)
        for part, column in zip(parts, zip(*kept, strict=False), strict=False):
            part.append(BREAK.join(column))
    parts.reverse()  # so that each column's parts are freed as soon as they are joined
    return [BREAK.join(parts.pop()) for _ in range(width)], places


def _name_columns(table: Table, header: list[str]) -> None:
    seen: Counter[str] = Counter()
    for j, cell in enumerate(header):
        name = given = cells.tidy(cell) or f"column {j + 1}"
        while seen[name]:
            seen[given] += 1
            name = f"{given} #{seen[given]}"
        if name != given:
            table.notes.append(f"column {j + 1} repeats a name, so it is called {quoted(name)}")
        seen[name] += 1
        table.names.append(name)


def _drop_totals(table: Table, labels: Collection[str]) -> None:
    """Leave out a last row that says "Total" where no other row does."""
    for column in table.columns if len(table) > 2 else []:
        last = column[column.rfind(BREAK) + 1 :]
        says_total = cells.name_key(last).rstrip(":") in TOTALS and last not in labels
        if says_total and column.split(BREAK).count(last) == 1:
            table.notes.append(f"line {table.lines[-1]} skipped: a row of totals")
            table.columns = [column.rpartition(BREAK)[0] for column in table.columns]
            table.lines = table.lines[:-1]
            return
