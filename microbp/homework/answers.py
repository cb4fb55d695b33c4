"""The answers file, as it comes back from a spreadsheet."""

import math
import os
import re
from collections.abc import Sequence
from decimal import Decimal
from difflib import get_close_matches
from typing import NamedTuple

from microbp.homework.problem import Homework, Student
from microbp.homework.roster import ID_COLUMNS, as_number, cells_of, unquoted
from microbp.support.text import counted, listing, narrow, printable
from microbp.tables.cells import name_key, number, quoted
from microbp.tables.doubt import Doubt
from microbp.tables.table import Reading, Table, on_lines, read_table

_SIGNS = str.maketrans("−–—⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "----0123456789")
_DECIMAL = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)"
_TIMES_TEN = re.compile(r" ?[×xX*·] ?10(?:(?:\^|\*\*) ?[({]?([+-]?\d+)[)}]?|(-\d+))$")


class Written(NamedTuple):
    """A number as a student wrote it."""

    value: float
    decimals: int
    digits: int  # significant ones


def read_number(cell: str, near: float = 0.0) -> Written | None:
    """0.195, −0,195, (-0.195), 1.95e-1, 1.95×10^-1 or 3/8. None for anything else.

    Each student has their own habits, so each cell has its own decimal mark. Where 1,234 might
    hold a thousands separator, the reading that is nearer to `near` counts.
    """
    text = re.sub("(?<=10)(?=[⁰¹²³⁴-⁹])", "^", narrow(cell)).translate(_SIGNS)
    text = re.sub(r"^['=≈ ]*|(?:\.\.\.|…)$|(?<=[+-]) ", "", text)
    text = re.sub(r"^\((-.*)\)$", r"\1", text)  # a bare (0.195) is an accountant's minus, or not
    text = _TIMES_TEN.sub(lambda match: f"e{match[1] or match[2]}", text)
    if len(text) > 40:
        return None
    if fraction := re.fullmatch(f"({_DECIMAL}) ?/ ?({_DECIMAL})", text):
        top, bottom = (float(part.replace(",", ".")) for part in fraction.groups())
        return Written(top / bottom, 15, 15) if bottom else None
    if not re.fullmatch(r"[\d.,eE+ '’-]+", text):  # 12% is no answer here
        return None
    readings = {mark: x for mark in ".," if math.isfinite(x := number(text, mark))}
    if not readings:
        return None
    if abs(near) < 100:
        mark = min(readings, key=lambda mark: abs(readings[mark]))
    else:
        mark = min(readings, key=lambda mark: abs(readings[mark] - near))
    bare = re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", ".")
    if re.search(r"[eE][+-]?\d{4}", bare):
        return None
    _, digits, exponent = Decimal(bare).as_tuple()
    return Written(readings[mark], -int(exponent), len(digits))


class Answers(NamedTuple):
    cells: dict[Student, list[str]]  # one for each box; a student without a row is not here
    lines: dict[Student, int]
    notes: list[str | Doubt]


def read_answers(
    path: str | os.PathLike[str],
    homework: Homework,
    reading: Reading,
    id_column: str | None = None,
    repeated: str | None = None,
    skip_unknown: bool = False,
) -> Answers:
    """`repeated` says which of a student's rows counts, "first" or "last", if they differ."""
    columns = [box.column for box in homework.boxes]
    ids = [student.id for student in homework.numbers]
    table = read_table(path, reading, ["student", *columns], ids)
    notes = list(table.notes)
    j, asked = _columns(table, columns, id_column, notes)
    rows = [list(row) for row in zip(*(cells_of(table, k) for k in asked), strict=True)]

    answers = Answers({}, {}, notes)
    found = _rows_of_students(table, j, list(homework.numbers), skip_unknown, notes)
    for student, places in found.items():
        filled = [i for i in places if any(rows[i])] or places
        i = filled[0 if repeated == "first" else -1]
        if len(places) > 1:
            where = f"{quoted(student.id)} is on {on_lines(table.lines[places])}"
            if repeated is None and any(rows[k] != rows[i] for k in filled):
                raise Doubt(f"{path}: {where}, with different answers. Delete all but one, or say "
                            "which counts", "repeated first or --repeated last")  # fmt: skip
            notes.append(f"{where}; line {table.lines[i]} is marked")
        answers.cells[student], answers.lines[student] = rows[i], int(table.lines[i])
    if absent := [student.id for student in homework.numbers if student not in found]:
        who = counted(len(absent), "student, who gets", "students, who get")
        notes.append(f"no row for {who} 0: {listing(absent)}")
    return answers


def _columns(
    table: Table, columns: Sequence[str], id_column: str | None, notes: list[str | Doubt]
) -> tuple[int, list[int]]:
    """The column of ids, and that of each box."""
    keys = [name_key(unquoted(name)) for name in table.names]
    exact = {unquoted(name): k for k, name in enumerate(table.names)}
    wanted = list(map(name_key, columns))
    found: dict[str, int] = {}
    for column, key in zip(columns, wanted, strict=True):
        if f"{column} #2" in exact and f"{column} #2" not in columns:
            raise ValueError(f"{table.path} has two columns called {quoted(column)}: delete one")
        if column in exact:
            found[column] = exact[column]
        elif keys.count(key) == wanted.count(key) == 1:
            found[column] = keys.index(key)
    if missing := [column for column in columns if column not in found]:
        lacks = listing(list(map(quoted, missing)), 4)
        if not found:
            raise ValueError(f"{table.path} has none of this homework's columns, such as {lacks}. "
                             "Start from its answers.csv, and keep the header")  # fmt: skip
        raise ValueError(f"{table.path} has no column {lacks}. Put it back, even if it is empty. "
                         f"{table.contents()}")  # fmt: skip

    rest = [k for k in range(len(keys)) if k not in found.values()]
    if id_column is not None:
        j = table.select([id_column])[0]
    elif named := [k for key in ("student", *ID_COLUMNS) for k in rest if keys[k] == key]:
        j = named[0]
    elif len(rest) == 1:
        j = rest[0]
    else:
        raise Doubt(f"{table.path} has no column 'student': say which holds the ids", "id-column")
    if unused := [quoted(table.names[k]) for k in rest if k != j]:
        notes.append(f"not marked, as no box has that name: {listing(unused)}")
    return j, list(found.values())


def _rows_of_students(
    table: Table, j: int, students: list[Student], skip_unknown: bool, notes: list[str | Doubt]
) -> dict[Student, list[int]]:
    def loose(id: str) -> str:
        return as_number(narrow(unquoted(id))).casefold()

    exact = {unquoted(student.id): student for student in students}
    alike: dict[str, list[Student]] = {}
    for student in students:
        alike.setdefault(loose(student.id), []).append(student)

    rows: dict[Student, list[int]] = {}
    respelt, unknown = [], []
    for i, id in enumerate(map(printable, cells_of(table, j))):
        if unquoted(id) in exact:
            rows.setdefault(exact[unquoted(id)], []).append(i)
        elif len(near := alike.get(loose(id), [])) == 1:
            rows.setdefault(near[0], []).append(i)
            respelt.append(f"{id} as {near[0].id}")
        else:
            unknown.append((id, i))
    if respelt:
        notes.append(f"read the id {listing(respelt, 4)}")
    if unknown:
        rowless = [student.id for student in students if student not in rows]
        shown = []
        for id, i in unknown[:8]:
            close = get_close_matches(id, rowless, 1)
            hint = f"; is it {quoted(close[0])}?" if close else ""
            shown.append(f"{quoted(id) if id else 'a blank id'} (line {table.lines[i]}{hint})")
        problem = f"no problem was set for {listing(shown, total=len(unknown))}"
        if not skip_unknown:
            raise Doubt(f"{table.path}: {problem}. Correct the id, or leave the row out",
                        "skip-unknown")  # fmt: skip
        notes.append(f"not marked: {problem}")
    return rows
