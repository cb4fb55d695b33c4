"""What separates a file's cells, and how they are quoted."""

import csv
import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from microbp.tables.cells import is_number, is_text, number
from microbp.tables.doubt import Doubt

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
PROBED = 64  # this many columns are enough to judge a row by


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    quote: str = '"'
    escape: str | None = None

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.delimiter, quotechar=self.quote, strict=strict,
                          escapechar=self.escape, skipinitialspace=True)  # fmt: skip


def find_dialect(head: list[str], delimiter: str | None, decimal: str | None) -> Dialect:
    """The dialect of a file's first lines, as CleverCSV finds it."""
    from clevercsv import Detector

    delimiter = delimiter and DELIMITERS.get(delimiter, delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in "\"'\\\r\n"):
        raise Doubt(f"a delimiter is one character or one of {', '.join(DELIMITERS)}", "delimiter")
    lines = [line for line in head if line.strip() and not line.startswith("# ")] or head
    if delimiter is None and decimal == "," and _is_one_column_of_decimal_commas(lines):
        return Dialect(";")

    lines = lines[len(lines) // 3 :] if len(lines) > 5 else lines  # clear of any title
    count = max(2, min(40, 20_000 // len(lines[-1])))  # CleverCSV is slow on much text
    sample = "".join(line[:10_000].rstrip("\n") + "\n" for line in lines[-count:])
    found = Detector().detect(sample, delimiters=delimiter or DELIMITERS.values())
    if found is None and delimiter is None:
        raise Doubt("cannot tell what separates the cells: name the delimiter", "delimiter")
    quote = "'" if found and found.quotechar == "'" else '"'
    escape = "\\" if found and found.escapechar == "\\" and found.quotechar else None
    dialect = Dialect(delimiter or found.delimiter or ",", quote, escape)
    aligned = Dialect(" ", quote, escape)
    return aligned if delimiter is None and _is_aligned(lines, dialect, aligned) else dialect


def _is_one_column_of_decimal_commas(lines: list[str]) -> bool:
    with_commas = [line for line in lines if "," in line]
    return bool(with_commas) and all(math.isfinite(number(line, ",")) for line in with_commas)


def _is_aligned(lines: list[str], dialect: Dialect, aligned: Dialect) -> bool:
    """Columns lined up with spaces and tabs have no one delimiter for CleverCSV to find."""
    if dialect.delimiter not in ",\t":
        return False
    lines = lines if len(lines) > 5 else lines[len(lines) // 2 :]  # a short file may have a title
    rows = list(dialect.reader(lines, strict=False))
    aligned_rows = list(aligned.reader(lines, strict=False))
    if len(set(map(len, aligned_rows))) > 1 or len(aligned_rows[0]) < 2:
        return False
    if dialect.delimiter == "\t" and len(set(map(len, rows))) > 1:
        return True
    cells = [cell for row in rows for cell in row[:PROBED]]
    words = [word for row in aligned_rows for word in row[:PROBED]]
    holds_several = any(is_text(cell) and all(map(is_number, cell.split())) for cell in cells)
    return holds_several and fmean(map(is_number, words)) > fmean(map(is_number, cells))
