"""The marks file, which `mark` and `grade` both write."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from microbp.support.files import write_atomically
from microbp.support.text import counted, printable
from microbp.tables.writing import csv_text

# Excel takes a CSV file for the system's own encoding, so the feedback spells out its symbols.
_SPELT = str.maketrans({
    "′": "'", "ᵀ": "^T", "²": "^2", "½": "1/2", "−": "-", "×": "*", "·": "*", "∂": "d",
    "δ": "delta", "Δ": "Delta ", "η": "eta", "σ": "sigma", "…": "...",
})  # fmt: skip
_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # no file names on Windows


class Mark(NamedTuple):
    student: str
    score: float | None  # from 0 to 100; None where the work could not be judged
    slips: Sequence[str]  # their ids
    feedback: str
    more: Mapping[str, str] = {}  # further columns


def check_free(path: str | os.PathLike[str], force: bool) -> None:
    """Marks may have been changed by hand since they were written, so they are kept."""
    if os.path.isdir(path):
        raise ValueError(f"{path} is a folder: name a file for the marks")
    if os.path.isfile(path) and not force:
        raise ValueError(f"{path} exists already: choose another name, or replace it with --force")


def write_marks(path: str | os.PathLike[str], marks: Sequence[Mark], force: bool = False) -> None:
    check_free(path, force)
    write_atomically(path, marks_text(marks))


def marks_text(marks: Sequence[Mark]) -> str:
    more = list(dict.fromkeys(column for mark in marks for column in mark.more))
    rows = [["student", "score", "slips", *more, "feedback"]]
    for mark in marks:
        cells = [mark.student, _score(mark.score), " ".join(mark.slips)]
        cells += [mark.more.get(column, "") for column in more]
        cells.append(" ".join(mark.feedback.translate(_SPELT).split()))
        rows.append(list(map(printable, cells)))
    return csv_text(rows)


def _score(score: float | None) -> str:
    """A whole number, which every spreadsheet reads alike. Only faultless work gets 100."""
    if score is None:
        return ""
    return str(round(score) if score >= 100 else min(99, round(score)))


def summary(marks: Sequence[Mark]) -> str:
    """How the class did, and what to go over with it."""
    lines = [counted(len(marks), "student")]
    if scores := [mark.score for mark in marks if mark.score is not None]:
        full = sum(score >= 100 for score in scores)
        lines[0] += f": the median is {_score(median(scores))}, and {full:,} got 100"
    slips = Counter(slip for mark in marks for slip in mark.slips)
    lines += [f"{count:>6,}  {slip}" for slip, count in slips.most_common()]
    return "\n".join(lines)


def file_stems(students: Iterable[str]) -> dict[str, str]:
    """A file name for each id, without its suffix. They differ even where case is ignored."""
    stems: dict[str, str] = {}
    taken: set[str] = set()
    for student in students:
        plain = re.sub(r"[^\w-]+", "_", unicodedata.normalize("NFKC", student))
        stem = first = plain.strip("_-")[:50] or "student"
        copy = 1
        while stem.casefold() in taken or _DEVICES.fullmatch(stem):
            copy += 1
            stem = f"{first}-{copy}"
        taken.add(stem.casefold())
        stems[student] = stem
    return stems
