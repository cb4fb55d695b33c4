"""What stands above a table's data: titles, the header and a row of units."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from microbp.tables.cells import is_number, is_text, name_key, quoted, tidy
from microbp.tables.dialect import PROBED
from microbp.tables.doubt import Doubt

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


class Heading(NamedTuple):
    width: int
    start: int  # the index of the first row of data
    header: Row | None = None


class Known(NamedTuple):
    """What the caller knows of a file before it is read. It settles most doubts."""

    names: Collection[str] = ()  # of columns
    labels: Collection[str] = ()  # in the data
    decimal: str | None = None  # the mark that a model's training file used


def find_heading(rows: list[Row], has_header: bool | None, known: Known) -> Heading:
    """Tell titles, the header and data apart, in the first rows that are not blank."""
    width = _width(rows)
    fitting = {i: cells for i, (_, cells) in enumerate(rows) if len(cells) >= width >= _used(cells)}
    body = list(fitting.values())[len(fitting) // 2 :][-30:]
    probed = [j for j in range(width) if j < PROBED or j >= width - PROBED]
    numeric = [j for j in probed if _mostly_numbers([cells[j] for cells in body])]
    names = {name_key(name) for name in known.names if not is_number(name)}

    def is_named(cells: list[str]) -> bool:
        return any(name_key(cell) in names for cell in cells)

    def is_title(cells: list[str]) -> bool:
        alone = _used(cells) == 1 < width and is_text(cells[0]) and not is_named(cells)
        return alone or is_comment(cells, width)

    def could_be_data(cells: list[str]) -> bool:
        return _mostly_numbers([cells[j] for j in numeric]) if numeric else not is_title(cells)

    def likeness_to_header(i: int) -> tuple[bool, bool, int, bool]:
        cells, no_blank_line_below = fitting[i], rows[i + 1][0] == rows[i][0] + 1
        words = sum(map(is_text, cells))
        return is_named(cells), not is_comment(cells, width), words, no_blank_line_below

    first = next((i for i, cells in fitting.items() if could_be_data(cells)), min(fitting))
    below_titles = next((i for i in range(first) if not is_title(rows[i][1])), first)
    if has_header is False:
        return Heading(width, below_titles)

    words_over_numbers = [
        i for i, cells in fitting.items() if i < first and any(is_text(cells[j]) for j in numeric)
    ]
    candidates = [i for i in words_over_numbers if _used(fitting[i]) > 1 or i >= below_titles]
    if candidates:
        top = max(candidates, key=likeness_to_header)
    elif first and (mended := _uneven_header(rows[first - 1], rows[first:], width)):
        return Heading(width, first, mended)
    elif has_header or is_named(fitting[first]) or _is_header(rows[first:], numeric, known.labels):
        top = first
    else:
        return Heading(width, below_titles)
    line, cells = rows[top]
    has_units = top + 1 < first and _is_units(rows[top + 1][1], numeric)
    header = [cells[0].removeprefix("# "), *cells[1:width]]
    return Heading(width, top + 2 if has_units else top + 1, (line, header))


def is_comment(cells: list[str], width: int) -> bool:
    """A line such as "# note". A row that starts with #N/A or #1 is none."""
    if cells[0].partition(" ")[0] == "#":
        return len(cells) != width or not any(map(is_number, cells))
    return cells[0].startswith("#") and len(cells) == 1 < width


def _used(cells: list[str]) -> int:
    """The number of cells, leaving out empty ones at the end."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j].strip()), 0)


def _width(rows: list[Row]) -> int:
    """The commonest number of cells, leaving out columns at the end that are always empty."""
    rows = [row for row in rows if not row[1][0].startswith("# ")] or rows
    counts = Counter(len(cells) for _, cells in rows)
    usual = max(counts, key=lambda n: (counts[n], n))
    return max(_used(cells) for _, cells in rows if len(cells) <= usual)


def _mostly_numbers(cells: list[str]) -> bool:
    found = sum(map(is_number, cells))
    return found > 0 and found >= sum(map(is_text, cells))


def _is_units(cells: list[str], numeric: list[int]) -> bool:
    """Words or dashes over the numbers, and no label over the labels."""
    over_labels = [cell for j, cell in enumerate(cells[:PROBED]) if j not in numeric]
    if len(numeric) < 2 or not all(cell.strip()[:1] in "-([" for cell in over_labels):
        return False
    return all(cell.strip() in "-" or is_text(cell) for cell in cells)


def _uneven_header(row: Row, data: list[Row], width: int) -> Row | None:
    """Words just above the data, but too few or too many. NumPy and R write headers so."""
    line, names = row
    if names[0] == "#" and len(names) == width + 1:
        return line, names[1:]
    words = _used(names) > 1 and not any(map(is_number, names))
    if not words or len(names) == width or is_comment(names, width):
        return None
    firsts = [cells[0] for _, cells in data]
    if len(names) == width - 1 and len(set(firsts)) == len(firsts) > 2:
        counted = firsts == [str(i + 1) for i in range(len(firsts))]
        if counted or all(map(is_text, firsts)):  # R gives its column of row names no name
            return line, ["", *names]
    raise Doubt(
        f"line {data[0][0]} has {width} cells, but the header on line {line} has {len(names)}. "
        f"If line {line} is a title, start it with '# '; if the cells are split wrongly, name the "
        "delimiter",
        "delimiter",
    )


def _is_header(rows: list[Row], numeric: list[int], labels: Collection[str]) -> bool:
    """Whether a first row that could pass for data is a header. Labels recur, and names do not."""
    (line, first), rest = rows[0], [cells for _, cells in rows[1:]]
    recurring, out_of_place = [], []
    for j, cell in enumerate(map(tidy, first)):
        if is_text(cell):
            below = {tidy(cells[j]) for cells in rest if j < len(cells)}
            if cell in below or cell in labels:
                recurring.append(cell)
            elif j in numeric or 0 < 5 * len(below) <= len(rest):  # the labels below do recur
                out_of_place.append(cell)
    if not numeric and not recurring and any(map(is_text, first)):
        return True
    counting = len(first) > 2 and first == [str(j) for j in range(len(first))]  # as pandas writes
    if counting or len(out_of_place) > len(recurring):
        cell = quoted((out_of_place or first)[0])
        question = f"cannot tell whether line {line}, with {cell}, names the columns or holds data"
        raise Doubt(f"{question}: say which", "header")
    return False
