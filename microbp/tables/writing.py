"""CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterable

_HARMLESS = re.compile(r"[+-]+|[+-]?[\d.,]+([eE][+-]?\d+)?")


def inert(cell: str) -> str:
    """A spreadsheet would run a cell such as =A1 as a formula; an apostrophe keeps it text."""
    runs = cell.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(cell)
    return "'" + cell if runs else cell


def csv_text(rows: Iterable[Iterable[str | float]]) -> str:
    text = io.StringIO()
    safe = ([inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(safe)
    return text.getvalue()
