"""CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterable


def inert(cell: str) -> str:
    """A spreadsheet would run a cell such as =A1 as a formula; an apostrophe keeps it text."""
    harmless = re.fullmatch(r"[+-]+|[+-]?[\d.,]+([eE][+-]?\d+)?", cell)
    return "'" + cell if cell.lstrip().startswith(tuple("=+-@")) and not harmless else cell


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()
