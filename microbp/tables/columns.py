"""What each column of a training table is: numbers, categories, or something to leave out."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from microbp.data.schema import Array
from microbp.tables import cells
from microbp.tables.cells import quoted
from microbp.tables.table import Table

FEW = 10  # up to this many different whole numbers can be classes
USUAL_CATEGORIES = 100  # a text feature with more is used only when asked for
MAX_CATEGORIES = 1000

_ID = re.compile(r"(^|[\W_])(?i:id|uuid)$|^(?i:id)[\W_]|[a-z](Id|ID)$|^(编号|序号|Unnamed: 0)$")
_COUNTER = re.compile(r"(?i)(#|№|nr|no|num|number|index|idx|obs|row|rownames|row.?num\w*)\.?")


class Contents(NamedTuple):
    """A column's values: its numbers, or indices into `categories`. NaN is a gap."""

    values: Array
    categories: tuple[str, ...] = ()
    symbol: str = ""


def read_column(table: Table, j: int, advice: str, setting: str) -> Contents:
    """Numbers if most cells are, and then a stray word is an error; else categories."""
    values = table.numbers(j)
    text, found = np.isinf(values), int(np.isfinite(values).sum())
    if not text.any():
        return Contents(values, symbol=table.symbol(j, values))
    labels = table.labels(j)
    words = Counter(labels[i] or "" for i in np.flatnonzero(text))
    if found >= words.total():
        levels = len(np.unique(values[np.isfinite(values)]))
        grades = levels <= FEW and min(words.values()) >= max(2, found / 50)  # 2, 3, 4, 5more
        codes = len(words) > FEW and words.total() > found / 10  # tickets: 113803, PC 17599
        if not grades and not codes:
            table.only_numbers(j, values, advice, setting)
    units = set(map(cells.unit, words)) if len(words) > FEW else set()
    if len(units) == 1 and None not in units:
        problem = f"is a number with a unit. Move the unit to the header{advice}"
        raise table.fault(int(text.argmax()), j, problem, setting)
    return as_categories(table, j)


def as_categories(table: Table, j: int) -> Contents:
    """Each category goes by its commonest spelling, and they are sorted, numbers by size."""
    labels = table.labels(j)
    counts = Counter(label for label in labels if label is not None)
    if not any(map(cells.is_text, counts)) and any(map(cells.is_number, counts)):
        counts = Counter({c: n for c, n in counts.items() if cells.is_number(c)})  # "-" is a gap
    usual: dict[str, str] = {}
    name = {c: usual.setdefault(cells.spelling_key(c), c) for c, _ in counts.most_common()}
    if len(usual) <= MAX_CATEGORIES and (strays := [c for c in name if name[c] != c]):
        merged = ", ".join(f"{quoted(c)} as {quoted(name[c])}" for c in strays[:5])
        table.notes.append(f"in {table.names[j]}, read {merged}{', …' * (len(strays) > 5)}")
    categories = sorted(usual.values())
    if len(categories) <= MAX_CATEGORIES and all(map(cells.is_number, categories)):
        categories.sort(key=lambda c: cells.number(c.replace(",", "."), "."))
    index = {category: k for k, category in enumerate(categories)}
    codes = [index[name[label]] if label in name else np.nan for label in labels]
    return Contents(np.array(codes, float), tuple(categories))


def looks_like_classes(values: Array) -> bool:
    """Whole numbers that take two values, or a few that each recur."""
    known = values[~np.isnan(values)]
    levels = np.unique(known)
    return bool((levels % 1 == 0).all()) and len(levels) <= max(2, min(FEW, len(known) / 3))


def is_id(table: Table, j: int) -> bool:
    """Whether a column's name says so. "No" and "index" can also be measurements."""
    if _COUNTER.fullmatch(table.names[j]):
        values = table.numbers(j)
        return bool((values == np.floor(values)).all()) and len(np.unique(values)) == len(table)
    row_names = j == 0 and table.has_header and table.is_unnamed(0)  # as R and pandas write them
    return row_names or bool(_ID.search(table.names[j]))


def all_different(column: Contents) -> bool:
    """Whether a column has another whole number in every row, as an id would."""
    values = column.values
    whole = not column.categories and bool((values == np.floor(values)).all())
    return whole and len(np.unique(values)) == len(values) > 4


def counts_rows(column: Contents) -> bool:
    """Whether a column numbers the rows from 0 or 1, in any order."""
    least, most = column.values.min(), column.values.max()
    return least in (0, 1) and most - least + 1 == len(column.values) and all_different(column)


def why_unfit(column: Contents) -> str | None:
    """Why a column is no feature unless the user asks for it."""
    known = int((~np.isnan(column.values)).sum())
    if not known:
        return "empty"
    if 2 * known < len(column.values):
        return "more than half of it is gaps"
    if np.nanmin(column.values) == np.nanmax(column.values):
        return "the same in every row"
    if (count := len(column.categories)) > min(USUAL_CATEGORIES, max(3, known / 2)):
        return f"text with {count:,} different values, such as {quoted(column.categories[0])}"
    return None
