"""How a file lays its table out: what separates the cells, and where the header and data begin."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from microbp.tables.cells import is_number, is_text, name_key, tidy

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
PROBED = 64  # this many columns are enough to tell a header from data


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


def find_dialect(head: list[str], delimiter: str | None) -> Dialect:
    """The dialect of a file's first lines, as CleverCSV finds it."""
    from clevercsv import Detector

    lines = [line for line in head if line.strip() and not line.startswith("# ")] or head
    lines = lines[len(lines) // 3 :] if len(lines) > 5 else lines  # clear of any title
    count = max(2, min(40, 20_000 // len(lines[-1])))
    sample = "".join(line[:10_000].rstrip("\n") + "\n" for line in lines[-count:])
    sample = sample.replace("\0", "")  # which CleverCSV's parser refuses
    found = Detector().detect(sample, delimiters=delimiter or DELIMITERS.values())
    if found is None and delimiter is None:
        raise ValueError("cannot tell what separates the cells: give --delimiter")
    quote = "'" if found and found.quotechar == "'" else '"'
    escape = "\\" if found and found.escapechar == "\\" and found.quotechar else None
    dialect = Dialect(delimiter or found.delimiter or ",", quote, escape)
    aligned = Dialect(" ", quote, escape)
    return aligned if delimiter is None and _is_aligned(lines, dialect, aligned) else dialect


def _is_aligned(lines: list[str], dialect: Dialect, aligned: Dialect) -> bool:
    """Columns lined up with spaces and tabs have no one delimiter for CleverCSV to find."""
    if dialect.delimiter not in ",\t":
        return False
    lines = lines if len(lines) > 5 else lines[len(lines) // 2 :]  # a short file may have a title
    rows, words = (list(d.reader(lines, strict=False)) for d in (dialect, aligned))
    if len(set(map(len, words))) > 1 or len(words[0]) == 1:
        return False
    if dialect.delimiter == "\t" and len(set(map(len, rows))) > 1:
        return True
    cells, parts = ([cell for row in r for cell in row[:PROBED]] for r in (rows, words))
    merged = any(is_text(cell) and all(map(is_number, cell.split())) for cell in cells)
    return merged and _share(map(is_number, parts)) > _share(map(is_number, cells))


def _share(flags: Iterable[bool]) -> float:
    listed = list(flags)
    return sum(listed) / max(1, len(listed))


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


@dataclass(frozen=True)
class Layout:
    width: int
    names: list[str] | None
    start: int  # the index of the first row of data
    header_line: int | None = None


class Known(NamedTuple):
    """What the caller expects in a header, and in the data. It settles most doubts."""

    names: Collection[str]
    labels: Collection[str]


def find_layout(rows: list[Row], header: bool | None, known: Known) -> Layout:
    """Tell titles, the header and data apart, in the first rows that are not blank."""
    width = _width(rows)
    fitting = [i for i, (_, cells) in enumerate(rows) if len(cells) >= width >= _reach(cells)]
    body = [rows[i][1] for i in fitting[len(fitting) // 2 :][-30:]]
    probed = [j for j in range(width) if j < PROBED or j >= width - PROBED]
    numeric = [j for j in probed if _mostly_numbers([cells[j] for cells in body])]

    def is_data(cells: list[str]) -> bool:
        if numeric:
            return _mostly_numbers([cells[j] for j in numeric])
        return 2 * len(_filled(cells)) > width

    first = next((i for i in fitting if is_data(rows[i][1])), fitting[0])
    if header is False:
        return Layout(width, None, _first_of_data(rows, first, width))

    keys = {name_key(name) for name in known.names if not is_number(name)}
    named = [i for i in range(first + 1) if keys & set(map(name_key, rows[i][1]))]
    above = [
        i for i in fitting if i < first and _could_name(rows[i][1], numeric, width, i in named)
    ]
    if above:
        # The fullest row. Of equals the lowest, unless that could be data with one bad cell.
        low = 1 if len(numeric) > 1 else -1
        top = max(above, key=lambda i: (_own_words(rows[i][1], body), i in named, low * i))
    elif first and _is_uneven_header(rows[first - 1], width, first - 1 in named, header):
        names = _mend_header(rows[first - 1], rows[first:], width)
        return Layout(width, names, first, rows[first - 1][0])
    elif header or _is_header(rows[first:], numeric, first in named, known.labels):
        top = first
    else:
        return Layout(width, None, _first_of_data(rows, first, width))
    units = top + 1 < first and _is_units(rows[top + 1][1], numeric)
    names = rows[top][1][:width]
    return Layout(width, [names[0].removeprefix("# "), *names[1:]], top + 1 + units, rows[top][0])


def is_comment(cells: list[str], width: int) -> bool:
    """A line such as "# note". A row that starts with #N/A or #1 is none."""
    if cells[0].partition(" ")[0] == "#":
        return len(cells) != width or not any(map(is_number, cells))
    return cells[0].startswith("#") and len(cells) == 1 < width


def _reach(cells: list[str]) -> int:
    """The number of cells, leaving out empty ones at the end."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j].strip()), 0)


def _width(rows: list[Row]) -> int:
    rows = [row for row in rows if not row[1][0].startswith("# ")] or rows
    counts = Counter(len(cells) for _, cells in rows)
    usual = max(counts, key=lambda n: (counts[n], n))
    reaches = [_reach(cells) for _, cells in rows if len(cells) <= usual]
    return max(1, *reaches)


def _mostly_numbers(cells: list[str]) -> bool:
    found = sum(map(is_number, cells))
    return found > 0 and found >= sum(map(is_text, cells))


def _could_name(cells: list[str], numeric: list[int], width: int, named: bool) -> bool:
    filled = len(_filled(cells))
    full = 2 * filled > width or (filled == 1 and width == 2 and not cells[0].strip())
    return (full or named) and any(is_text(cells[j]) for j in numeric)


def _own_words(cells: list[str], body: list[list[str]]) -> int:
    """How many different things a row says that the data below it does not."""
    columns = zip(cells, *body, strict=False)
    return len(set(_filled([cell for cell, *below in columns if cell not in below])))


def _is_units(cells: list[str], numeric: list[int]) -> bool:
    """Words or dashes over the numbers, and no label over the labels."""
    over_labels = [cell for j, cell in enumerate(cells[:PROBED]) if j not in numeric]
    if len(numeric) < 2 or not all(cell.strip()[:1] in "-([" for cell in over_labels):
        return False
    return all(cell.strip() in "-" or is_text(cell) for cell in cells)


def _first_of_data(rows: list[Row], first: int, width: int) -> int:
    """With no header, a ragged or gappy row just above the first sound one is data, not a title."""
    while first:
        cells = _filled(rows[first - 1][1])
        gappy = len(rows[first - 1][1]) == width and len(cells) > 1
        if is_comment(rows[first - 1][1], width) or not (gappy or _mostly_numbers(cells)):
            break
        first -= 1
    return first


def _is_uneven_header(row: Row, width: int, named: bool, header: bool | None) -> bool:
    """Whether the row above the data names columns, though it has too few or too many cells."""
    cells = _filled(row[1])
    if not cells or len(row[1]) == width:
        return False
    if cells[0].startswith("#"):
        return cells[0] == "#" and len(cells) == width + 1
    wordy = len(cells) > 1 and 2 * len(cells) >= width and all(map(is_text, cells))
    return named or (wordy and not header)


def _mend_header(row: Row, data: list[Row], width: int) -> list[str]:
    line, names = row
    if names[0] == "#":  # as numpy.savetxt writes it
        return names[1:]
    firsts = [cells[0] for _, cells in data]
    if len(names) == width - 1 > 1 and len(set(firsts)) == len(firsts) > 2:
        counted = firsts == [str(i + 1) for i in range(len(firsts))]
        if counted or all(map(is_text, firsts)):  # R's write.table names no column of row names
            return ["", *names]
    raise ValueError(
        f"line {data[0][0]} has {width} cells, but the header on line {line} has {len(names)}. "
        f"If line {line} is a title, give --no-header; if the cells are split wrongly, --delimiter"
    )


def _is_header(rows: list[Row], numeric: list[int], named: bool, labels: Collection[str]) -> bool:
    """Whether a first row that could pass for data is a header. Labels recur, and names do not."""
    (line, first), rest = rows[0], [cells for _, cells in rows[1:]]
    recurs, strange = [], []
    for j, cell in enumerate(first):
        if is_text(cell):
            below = Counter(tidy(cells[j]) for cells in rest if j < len(cells))
            recurs.append(tidy(cell) in below or tidy(cell) in labels)
            strange.append(j in numeric or (len(rest) >= 5 * len(below) > 0 and not recurs[-1]))
    if recurs and (_share(recurs) < 0.5 if named else not any(recurs) and not numeric):
        return True
    counting = len(_filled(first)) > 2 and all(c == str(j) for j, c in enumerate(_filled(first)))
    if counting or (any(strange) and _share(recurs) < 0.5):
        raise ValueError(f"cannot tell whether line {line} names the columns or holds data: "
                         "give --header or --no-header")  # fmt: skip
    return False
