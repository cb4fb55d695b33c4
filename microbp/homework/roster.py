"""The class list, and how an id is recognised after a spreadsheet has had it."""

import os
import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from microbp.homework.problem import Student
from microbp.support.text import listing, printable
from microbp.tables.cells import BREAK, name_key, quoted, tidy
from microbp.tables.doubt import Doubt
from microbp.tables.table import Reading, Table, on_lines, read_table

MAX_STUDENTS = 5000
MAX_ID = 200  # characters

# Headers as `name_key` spells them, the surest first.
ID_COLUMNS = ("studentid", "id", "idnumber", "studentnumber", "student", "username", "login",
              "email", "emailaddress")  # fmt: skip
_NAMES = ("name", "fullname", "studentname", "student")
_PARTS_OF_NAMES = ("firstname", "givenname", "lastname", "surname", "familyname")


class Roster(NamedTuple):
    students: list[Student]
    notes: list[str | Doubt]


def cells_of(table: Table, j: int) -> list[str]:
    return list(map(tidy, table.columns[j].split(BREAK)))


def as_number(id: str) -> str:
    """What 007, 7 and 7.0 share. Any other id stays as it is."""
    match = re.fullmatch(r"0*([0-9]+)(?:[.,]0+)?", id)
    return match[1] if match else id


def unquoted(id: str) -> str:
    """Without the apostrophe that keeps a cell as text."""
    return id.removeprefix("'")


def read_roster(
    path: str | os.PathLike[str], reading: Reading, id_column: str | None = None
) -> Roster:
    reading = replace(reading, spaces=False)  # a name holds spaces
    table = _with_or_without_header(path, reading, id_column)
    keys = list(map(name_key, table.names))
    if id_column is None:
        j = next((keys.index(key) for key in ID_COLUMNS if key in keys), 0)
    else:
        j, *more = table.select([id_column])
        if more:
            raise ValueError(f"the ids are in one column, not in {quoted(id_column)}")
    if len(table) > MAX_STUDENTS:
        raise ValueError(f"{path} has {len(table):,} students; the limit is {MAX_STUDENTS:,}")

    others = {key: k for k, key in enumerate(keys) if k != j}
    named = [others[key] for key in _NAMES if key in others][:1]
    named = named or [others[key] for key in _PARTS_OF_NAMES if key in others]
    parts = zip(*(cells_of(table, k) for k in [j, *named]), strict=True)
    students = [
        Student(printable(id), printable(" ".join(" ".join(n).split()))) for id, *n in parts
    ]
    _check_ids(table, j, [student.id for student in students])

    notes = list(table.notes)
    if len(keys) > 1 and id_column is None and keys[j] not in ID_COLUMNS[:5]:
        notes.append(Doubt(f"the ids are taken from {quoted(table.names[j])}", "id-column"))
    return Roster(students, notes)


def _with_or_without_header(
    path: str | os.PathLike[str], reading: Reading, id_column: str | None
) -> Table:
    """A roster is all text, so only its words tell a header from the first student."""
    known = [*ID_COLUMNS, *_NAMES, *_PARTS_OF_NAMES, *filter(None, [id_column])]
    if reading.header is not None:
        return read_table(path, reading, known)
    bare = read_table(path, replace(reading, header=False), known)
    top = [bare.cell(i, j) for i in range(min(5, len(bare))) for j in range(len(bare.names))]
    words = {name_key(name) for name in known if not name.isdecimal()}
    first, *rest = (bool(re.search(r"[\d@]", cell)) for cell in cells_of(bare, 0))
    seen = Counter(map(name_key, top))  # a word that recurs, as the role "student" does, is data
    if any(seen[word] == 1 for word in words) or (not first and rest and all(rest)):
        return read_table(path, replace(reading, header=True), known)
    if first:
        return bare
    question = f"cannot tell whether line {bare.lines[0]}, with {quoted(top[0])}, is a header"
    raise Doubt(f"{path}: {question}. Call the column of ids 'student', or say which", "header")


def _check_ids(table: Table, j: int, ids: list[str]) -> None:
    rows: dict[str, list[int]] = {}
    for i, id in enumerate(ids):
        if not unquoted(id):
            raise ValueError(f"{table.path}, line {table.lines[i]}: the student's id is blank")
        if len(id) > MAX_ID:
            raise table.fault(i, j, f"is too long for an id: the limit is {MAX_ID} characters")
        if re.fullmatch(r"\d[.,]\d+E\+\d+", id):
            raise table.fault(i, j, "is a number that a spreadsheet has cut short: format the ids "
                              "as text, and save the file again")  # fmt: skip
        rows.setdefault(as_number(unquoted(id)), []).append(i)
    for same in rows.values():
        if len(same) > 1:
            spellings = list(dict.fromkeys(quoted(ids[i]) for i in same))
            problem = "is repeated" if len(spellings) == 1 else "are one id to a spreadsheet"
            raise ValueError(f"{table.path}, {on_lines(table.lines[same])}: {listing(spellings)} "
                             f"{problem}. Each student needs an id of their own")  # fmt: skip
