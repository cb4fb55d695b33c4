"""What a table's cells mean: a gap, a number as people write it, or a label."""

import math
import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

# A column is kept as one string, which takes a sixth of the memory of a list of cells. Line endings
# become \n as a file is read, so no cell holds this character.
BREAK = "\r"

GAPS = frozenset(["", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
_NUMBER_GAPS = {gap.lower() for gap in GAPS} | {"-", "--", "–", "—", ".", "none"}
SYMBOLS = "$€£¥%"
_OTHER = {".": ",", ",": "."}


def _number(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER[mark]} '’]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


def _proof(mark: str) -> re.Pattern[str]:
    """A cell that only this decimal mark explains: 1,5 or 0,125 or 1.000.000, but not 1,234."""
    other = _OTHER[mark]
    start, end = rf"(?:^|{BREAK}) *[+−-]?", rf" *(?={BREAK}|$)"
    doubtful = rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}{end}"
    fraction = rf"[\d{other} '’\xa0\u202f]{{0,40}}[{mark}]\d+(?:[eE][+-]?\d+)?"
    millions = rf"\d{{1,3}}(?:[{other}]\d{{3}}){{2,}}"
    return re.compile(rf"{start}(?!{doubtful})(?:{fraction}|{millions}){end}")


_NUMBER = {mark: _number(mark) for mark in _OTHER}
_FOR_FLOAT = {mark: str.maketrans(mark, ".", f"{_OTHER[mark]} '’") for mark in _OTHER}
_PROOF = {mark: _proof(mark) for mark in _OTHER}
_BEFORE_NUMBER = rf"(?<![\d.,])[{SYMBOLS}][ \xa0\u202f]*(?=[+−-]?[.,]?\d)"
_AFTER_NUMBER = rf"(?<=\d)[ \xa0\u202f]?[{SYMBOLS}](?![\d.,])"
_SYMBOL = re.compile(f"{_BEFORE_NUMBER}|{_AFTER_NUMBER}")
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?([^\d\s.,]{1,8})")


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else cell[:59] + "…")


def tidy(cell: str) -> str:
    """A cell without what nobody can see: padding, and how its accents are stored."""
    return unicodedata.normalize("NFC", cell.strip("\ufeff\u200b").strip())


def label(cell: str) -> str | None:
    """A cell as text, or None for a gap."""
    return None if (text := tidy(cell)) in GAPS else text


def spelling_key(text: str) -> str:
    """What "Yes", "yes." and "ＹＥＳ" share, or "1" and "1.0". Case matters in A, a and Aa."""
    key = re.sub(r"(?<=\d)[.,]0$|(?<=\w)\.$", "", " ".join(_plain(text).split()))
    return key.casefold() if len(key) > 2 or key.lower() == "no" else key


def name_key(name: str) -> str:
    """What "Sepal.Length", "sepal_length" and "Sepal Length" share."""
    return re.sub(r"[\s_]|\.(?!\d)", "", _plain(name).casefold())


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", tidy(cell)).replace("−", "-")


def has_symbols(text: str) -> bool:
    return any(sign in text for sign in SYMBOLS)


def symbol(cell: str) -> str:
    """The "$" of "-$1.00", or the "%" of "12%"."""
    return "".join(sign for sign in _plain(cell) if sign in SYMBOLS)


def without_symbols(text: str) -> str:
    return _SYMBOL.sub("", text) if has_symbols(text) else text


def number(cell: str, mark: str) -> float:
    """The cell's number given the decimal mark; NaN for a gap, and an infinity for other text."""
    cell = _SYMBOL.sub("", _plain(cell))
    if _NUMBER[mark].fullmatch(cell):
        return float(cell.translate(_FOR_FLOAT[mark]))
    return math.nan if cell.lower() in _NUMBER_GAPS else math.inf


def is_number(cell: str) -> bool:
    return math.isfinite(number(cell, ".")) or math.isfinite(number(cell, ","))


def is_text(cell: str) -> bool:
    return math.isinf(number(cell, ".")) and math.isinf(number(cell, ","))


def unit(cell: str) -> str | None:
    """The "g" of "242 g"."""
    match = _WITH_UNIT.fullmatch(cell)
    return match[1] if match else None


def proven_mark(column: str) -> str | None:
    """The decimal mark that most of the column's cells prove, if any does."""
    if "." not in column and "," not in column:
        return None
    marks = sorted(_OTHER, key=lambda mark: mark not in column)  # a search in vain is slow
    if marks[1] in column and all(_PROOF[mark].search(column) for mark in marks):
        return max(marks, key=lambda mark: len(_PROOF[mark].findall(column)))
    return next((mark for mark in marks if _PROOF[mark].search(column)), None)


def numbers(column: str, mark: str) -> NDArray[np.float64]:
    """`number` for each cell of a column. Plain cells go straight through `float`."""
    if mark == ",":
        column = column.translate(str.maketrans(",.", ".,"))
    cells = column.replace("_", "x").split(BREAK)  # float() would take 1_0 for 10
    values: list[float] = []
    unusual: dict[str, float] = {}
    rest = map(float, cells)
    while len(values) < len(cells):
        try:
            values.extend(rest)
        except ValueError:
            if (cell := cells[len(values)]) not in unusual:
                unusual[cell] = number(cell, ".")
            values.append(unusual[cell])
    return np.array(values)
