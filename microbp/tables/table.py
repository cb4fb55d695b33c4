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
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from microbp.support.collector import collector_paused
from microbp.support.text import listing
from microbp.tables import cells
from microbp.tables.cells import BREAK
from microbp.tables.layout import (
    DELIMITERS,
    Dialect,
    Known,
    Row,
    find_dialect,
    find_layout,
    is_comment,
)

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 20_000
MAX_LINE = 2_000_000  # characters
HEAD = 200  # the dialect and the header are found in this many lines
TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "合计", "总计"}


@dataclass(frozen=True)
class Reading:
    """What the user says about a file. None leaves it to be found."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None


def on_lines(lines: Sequence[int] | NDArray[np.int64]) -> str:
    return f"{'lines' if len(lines) > 1 else 'line'} {listing(list(lines), 12)}"


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else cell[:59] + "…")


@dataclass
class Table:
    path: str
    names: list[str]  # all different; "column 3" where the file gives none
    has_header: bool
    columns: list[str]  # each column's cells, joined by BREAK
    lines: NDArray[np.int64]  # where each row starts in the file
    delimiter: str
    decimal: str | None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def is_unnamed(self, j: int) -> bool:
        return self.names[j] == f"column {j + 1}"

    def cell(self, i: int, j: int) -> str:
        return cells.tidy(self.columns[j].split(BREAK, i + 1)[i])

    def row(self, i: int) -> Table:
        """One row as a table, which reads 1,234 as the whole table does."""
        columns = [self.cell(i, j) for j in range(len(self.names))]
        one = replace(self, columns=columns, lines=self.lines[i : i + 1])
        one._marks = self._marks
        return one

    def fault(self, i: int, j: int, problem: str) -> ValueError:
        name = "" if self.is_unnamed(j) else f" ({self.names[j]})"
        where = f"{self.path}, line {self.lines[i]}, column {j + 1}{name}"
        return ValueError(f"{where}: {quoted(self.cell(i, j))} {problem}")

    def labels(self, j: int) -> list[str | None]:
        """A column as text, with None for each gap."""
        column = self.columns[j].split(BREAK)
        tidy = {cell: cells.tidy(cell) for cell in set(column)}
        meaning = {cell: None if text in cells.GAPS else text for cell, text in tidy.items()}
        return [meaning[cell] for cell in column]

    def numbers(self, j: int) -> NDArray[np.float64]:
        """A column as numbers, with NaN for each gap and an infinity for other text."""
        column = self.columns[j]
        marks = [self.decimal] if self.decimal else cells.proven_marks(column)
        if marks or ("." not in column and "," not in column):
            return cells.numbers(column, marks[0] if marks else ".")
        point, comma = cells.numbers(column, "."), cells.numbers(column, ",")
        doubtful = np.isfinite(point) & np.isfinite(comma) & (point != comma)
        if 2 * doubtful.sum() <= np.isinf(point).sum() or not doubtful.any():
            return point
        if len(self._marks) == 1:
            return point if "." in self._marks else comma
        i = int(doubtful.argmax())
        usual = "," if self.delimiter == ";" else "."
        if usual in self.cell(i, j):
            return point if usual == "." else comma
        either = f"could be {point[i]:g} or {comma[i]:g}: give --decimal point or --decimal comma"
        raise self.fault(i, j, either)

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table's number columns prove."""
        found = ((column, mark) for column in self.columns for mark in cells.proven_marks(column))
        return {m for column, m in found if np.isinf(cells.numbers(column, m)).mean() < 0.1}

    def only_numbers(self, j: int, values: NDArray[np.float64], advice: str = "") -> None:
        if (text := np.isinf(values)).any():
            problem = f"is not a finite number. Correct it, or write NA for a gap{advice}"
            raise self.fault(int(text.argmax()), j, problem)

    def named(self, name: str) -> int | None:
        """The column with this name, or else the only one that differs just in case or spacing."""
        if name in self._places:
            return self._places[name]
        alike = self._alike.get(cells.name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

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
        return ValueError(f"{self.path} has no column {quoted(name)}{hint}. {self.contents()}")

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
) -> Table:
    """Read a file. Known column `names` and data `labels` help to tell a header from data."""
    path, reading = os.fspath(path), reading or Reading()
    try:
        if (size := os.stat(path).st_size) > MAX_BYTES:
            raise ValueError(f"it has {size:,} bytes; the limit is {MAX_BYTES:,}")
        with open(path, encoding=reading.encoding) as file:
            return _read(path, file, reading, Known(names, labels))
    except UnicodeError:
        raise ValueError(
            f"{path} is not {reading.encoding} text. Name its encoding with --encoding (such as "
            "cp1252, gbk or utf-16), or save it as CSV in UTF-8"
        ) from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise ValueError(f"--encoding: there is no text encoding {reading.encoding!r}") from None


def _lines(file: TextIO) -> Iterator[str]:
    size = 0
    while line := file.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE:,} characters")
        yield line if size else line.removeprefix("\ufeff")
        if (size := size + len(line)) > MAX_BYTES:  # a pipe does not tell its size beforehand
            raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes")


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


def _read(path: str, file: TextIO, reading: Reading, known: Known) -> Table:
    lines = _lines(file)
    head = list(islice(lines, HEAD))
    if not "".join(head).strip():
        raise ValueError("the file is empty")
    delimiter = reading.delimiter and DELIMITERS.get(reading.delimiter, reading.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in "\"'\\\r\n"):
        raise ValueError(f"--delimiter is one character or one of {', '.join(DELIMITERS)}")
    dialect = find_dialect(head, delimiter)
    blank: list[int] = []
    rows = _rows(dialect, chain(head, lines), blank)
    if not (top := list(islice(rows, HEAD))):
        raise ValueError("the file is empty")
    if (widest := max(len(row) for _, row in top)) > MAX_COLUMNS:
        raise ValueError(f"it has {widest:,} columns; the limit is {MAX_COLUMNS:,}")

    layout = find_layout(top, reading.header, known)
    skipped = [line for line, _ in top[: layout.start] if line != layout.header_line]
    columns, places = _columns(chain(top[layout.start :], rows), layout.width, skipped)
    if not places:
        raise ValueError("it has a header but no rows of data")
    blank = [line for line in blank if places[0] < line < places[-1]]
    if layout.width == 1 and blank:  # with one column, a blank line is how a gap is written
        found = dict(zip(places, columns[0].split(BREAK), strict=True))
        places, blank = array("q", sorted([*places, *blank])), []
        columns = [BREAK.join(found.get(line, "") for line in places)]
    table = Table(path, [], layout.names is not None, columns, np.array(places, np.int64),
                  dialect.delimiter, reading.decimal)  # fmt: skip
    _name_columns(table, layout.names or [""] * layout.width)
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
    parts.reverse()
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
