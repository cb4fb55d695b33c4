"""A table gives the same numbers however it is saved, or a message that names the cause."""

import csv
import math
import random
import re
from pathlib import Path

import numpy as np
import pytest
from helpers.tables import HEADER, plants, text_of, write
from hypothesis import given
from hypothesis import strategies as st

from microbp.tables import cells, text
from microbp.tables import table as tables
from microbp.tables.datasets import from_table
from microbp.tables.doubt import Doubt
from microbp.tables.table import Reading, read_table

ROWS = plants()
ALL = [HEADER, *ROWS]
CLEAN = text_of(ALL)


def commas(rows):
    return [[cell.replace(".", ",") for cell in row] for row in rows]


def aligned(rows, gap=" "):
    return "".join(f'{a:>8} {b:>8}{gap}"{c}" {d}\n' for a, b, c, d in rows)


def grouped(thousands, mark):
    marks = str.maketrans({",": thousands, ".": mark})
    return [HEADER] + [[f"{float(x):,}".translate(marks) for x in r[:2]] + r[2:] for r in ROWS]


FORMS = {
    "semicolons": text_of(ALL, ";"),
    "tabs": text_of(ALL, "\t"),
    "bars": text_of(ALL, "|"),
    "spaces": text_of(ALL, " "),
    "aligned": aligned(ALL),
    "aligned with a tab": aligned(ROWS, "\t"),
    "decimal commas": text_of(commas(ALL), ";"),
    "decimal commas, no header": text_of(commas(ROWS), ";"),
    "decimal commas in quotes": text_of(commas(ALL)),
    "decimal commas, tabs": text_of(commas(ALL), "\t"),
    "decimal commas, spaces": text_of(commas(ALL), " "),
    "decimal commas, aligned": aligned(commas(ALL)),
    "thousands commas": text_of(grouped(",", ".")),
    "thousands points": text_of(grouped(".", ","), ";"),
    "thousands spaces": text_of(grouped("\xa0", ","), ";"),
    "byte-order mark": "\ufeff" + text_of(ALL, quoting=csv.QUOTE_ALL),
    "byte-order mark, no header": "\ufeff" + text_of(ROWS),
    "no header": text_of(ROWS),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Plants\n" + CLEAN,
    "title with commas": "Plants, by kind, in spring, 2020\n" + CLEAN,
    "padded title": "Plants,,,\n,,,\n" + CLEAN,
    "title, no header": "Plants\n\n" + text_of(ROWS),
    "title, spaces": "Plants of the wood\n\n" + aligned(ALL),
    "metadata": "Exported:,2020-01-01\nRows,60\n\n" + CLEAN,
    "comments": "# one, two\n" + CLEAN + "# the end\n",
    "numpy's header": "# " + text_of(ALL, " "),
    "sep line": "sep=;\n" + text_of(ALL, ";"),
    "sep line, no header": "sep=;\n" + text_of(ROWS, ";"),
    "comment as wide as the table": "# a, b, c, d\n" + CLEAN,
    "units": text_of([HEADER, ["cm", "g", "", ""], *ROWS]),
    "dashes for units": text_of([HEADER, ["-"] * 4, *ROWS]),
    "blank rows": "\n" + CLEAN.replace("oak\n", "oak\n\n  \n,,,\n"),
    "padding": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": text_of([HEADER]) + text_of(ROWS).replace("\n", ",\n"),
    "totals": CLEAN + "240.1,60000,,Total\n",
    "stray spellings": CLEAN.replace("oak", "Oak", 1).replace("clay", "ｃｌａｙ.", 1),
}
NUMBERED = {
    "R": text_of([["", *HEADER]] + [[i, *r] for i, r in enumerate(ROWS, 1)]),
    "write.table": text_of([HEADER] + [[i, *r] for i, r in enumerate(ROWS, 1)], " "),
    "id": text_of([["plant_id", *HEADER]] + [[i * 37 % 101, *r] for i, r in enumerate(ROWS)]),
    "No.": text_of([["No.", *HEADER]] + [[i * 7, *r] for i, r in enumerate(ROWS)]),
    "shuffled": text_of([["k", *HEADER]] + [[i * 7 % 60, *r] for i, r in enumerate(ROWS)]),
    "no header": text_of([[i, *r] for i, r in enumerate(ROWS)]),
    "names": text_of([["name", *HEADER]] + [[f"tree {i}", *r] for i, r in enumerate(ROWS)]),
    "constant": text_of([["site", *HEADER]] + [[4, *r] for r in ROWS]),
}


@pytest.fixture
def read(tmp_path):
    return lambda content, **how: read_table(write(tmp_path / "t.csv", content), Reading(**how))


def assert_same(data, clean):
    assert (data.rows, data.schema.classes) == (60, ("ash", "elm", "oak"))
    for part in ("X", "T", "X_test", "T_test"):
        np.testing.assert_array_equal(getattr(data, part), getattr(clean, part))


@pytest.mark.parametrize("form", FORMS)
def test_saving_another_way_changes_nothing(read, form):
    table = read(FORMS[form])
    assert table.numbers(1).tolist() == [float(row[1]) for row in ROWS]
    assert table.names == (HEADER if "length" in FORMS[form] else [f"column {j}" for j in "1234"])
    assert_same(from_table(table, ["4"]), from_table(read(CLEAN), ["kind"]))


@pytest.mark.parametrize("form", NUMBERED)
def test_ids_are_left_out_and_reported(read, form):
    data = from_table(read(NUMBERED[form]), ["5"])
    assert len(data.left_out) == 1
    assert_same(data, from_table(read(CLEAN), ["kind"]))
    assert len(from_table(read(NUMBERED[form]), ["5"], ["1-3"]).schema.features) == 3


@pytest.mark.parametrize("header", [[], [["income", *HEADER]]])
@pytest.mark.parametrize(("least", "step"), [(21_000, 911), (1950, 1)])
def test_distinct_whole_numbers_are_a_feature_with_a_note(read, header, least, step):
    data = from_table(read(header + [[least + i * step, *r] for i, r in enumerate(ROWS)]), ["5"])
    assert (len(data.schema.features), data.left_out) == (4, {})
    assert [note.setting for note in data.notes] == ["features"]


@pytest.mark.parametrize(
    ("written", "symbol"),
    [
        (["$1.50", "-$1.00", "$-2", "$1,200.00"], "$"),
        (["1.5%", "-1%", "−2 %", "1200%"], "%"),
        (["1,50 €", "-1,00\xa0€", "-2 €", "1.200,00 €"], "€"),
        (["£ 1.5", "-£1", "-£2", "£1200"], "£"),
    ],
)
@pytest.mark.parametrize("header", [[], [["price", "y"]]])
def test_money_and_percentages_are_numbers(read, written, symbol, header):
    table = read(header + [[cell, i + 0.5] for i, cell in enumerate([*written, "NA"])])
    np.testing.assert_array_equal(table.numbers(0), [1.5, -1, -2, 1200, np.nan])
    (feature,) = from_table(table, ["2"]).schema.features
    assert (feature.symbol, feature.categories, feature.offset) == (symbol, (), 299.625)
    assert from_table(table, ["1"]).schema.targets == (feature,)


@pytest.mark.parametrize("odd", ["0.5", "$5"])
def test_a_column_has_one_unit(read, odd):
    with pytest.raises(ValueError, match=r"line 4, column 1.*unit of '12%' on line 2"):
        from_table(read([["x", "y"], ["12%", 1.5], ["7%", 2.5], [odd, 3.5]]), ["y"])


def test_symbols_alone_are_categories(read):
    rows = [["$" * (1 + i % 3), i / 2] for i in range(12)]
    (feature,) = from_table(read([["price", "y"], *rows]), ["y"]).schema.features
    assert feature.categories == ("$", "$$", "$$$")


@pytest.mark.parametrize("task", [None, "classification", "regression"])
def test_an_empty_target_is_named(read, task):
    table = read([["y", *HEADER]] + [["", *row] for row in ROWS])
    with pytest.raises(ValueError, match="the target, y, is empty"):
        from_table(table, ["y"], task=task)


def test_a_lone_counting_column_is_a_feature(read):
    data = from_table(read([["x", "y"]] + [[x, x * x / 2] for x in range(20)]), ["y"])
    assert [column.name for column in data.schema.features] == ["x"]


def test_what_is_skipped_is_reported(read):
    notes = read("Plants\n" + CLEAN.replace("ash\n", "ash\n\n", 1) + "1,2,,Total\n").notes
    assert [note.split(" skipped")[0] for note in notes] == ["line 1", "line 4", "line 64"]


@pytest.mark.parametrize("gap", ["", "NA", "?", "n/a", "NaN", "#N/A", "-"])
@pytest.mark.parametrize("header", [[HEADER], []])
def test_gaps_in_the_first_row(read, gap, header):
    table = read([*header, [gap, gap, "clay", "ash"], *ROWS])
    assert (len(table), table.has_header) == (61, bool(header))
    assert from_table(table, ["4"]).gaps == 1


def test_a_blank_line_in_one_column_is_a_gap(read):
    np.testing.assert_array_equal(read('x\n1\n\n""\n4\n\n').numbers(0), [1, np.nan, np.nan, 4])


def test_tables_of_text_alone(read):
    rows = [row[2:] for row in ROWS]
    assert read([HEADER[2:], *rows]).names == HEADER[2:]
    assert len(read([["Plants", ""], HEADER[2:], *rows])) == len(read(rows)) == 60


def test_categories_that_only_look_alike_or_like_numbers(read):
    rows = [[["AA", "Aa", "aa"][i % 3], ["2", "3", "4", "5more"][i % 4], i % 2] for i in range(40)]
    schema = from_table(read([["gene", "doors", "y"], *rows]), ["y"]).schema
    assert [column.width for column in schema.features] == [3, 4]


def test_encodings(read):
    content = CLEAN.replace("oak", "橡树").encode("gbk")
    with pytest.raises(Doubt, match="line 4 is not utf-8") as doubt:
        read(content)
    assert doubt.value.setting == "encoding"
    assert read(content, encoding="cp936").cell(2, 3) == "橡树"
    with pytest.raises(ValueError, match="no text encoding 'base64'"):
        read(content, encoding="base64")
    assert read(content, encoding="gbk").cell(2, 3) == "橡树"
    with pytest.raises(ValueError, match="no text encoding 'klingon'"):
        read(content, encoding="klingon")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_a_byte_order_mark_names_the_encoding(read, encoding):
    content = ("\ufeff" + CLEAN.replace("oak", "橡树")).encode(encoding)
    for table in (read(content), read(content, encoding="cp1252")):
        assert (table.names, table.cell(2, 3)) == (HEADER, "橡树")


def test_a_doubtful_decimal_mark(read):
    content = 'x,y\n"1,234",1\n"2,500",2\n'
    with pytest.raises(ValueError, match=r"line 2, column 1.*1234 or 1.234.*decimal mark"):
        read(content).numbers(0)
    assert read(content, decimal=",").numbers(0).tolist() == [1.234, 2.5]
    assert read(content, decimal=".").numbers(0).tolist() == [1234, 2500]
    assert read("x;y\n1.234;0,5\n2.500;1,5\n").row(0).numbers(0).tolist() == [1234]
    assert read("x;y\n1.234;0.5\n2.500;1.5\n").numbers(0).tolist() == [1.234, 2.5]


@pytest.mark.parametrize("first", [[0, 1, 2, 3], [400, 402, "soil", "kind"]])
def test_a_doubtful_header(read, first):
    with pytest.raises(ValueError, match=r"line 1, with .* names the columns or holds data"):
        read([first, *ROWS])
    assert len(read([first, *ROWS], header=True)) == 60
    assert len(read([first, *ROWS], header=False)) == 61


def with_row(line, at=5, rows=ALL):
    return text_of(rows[:at]) + line + "\n" + text_of(rows[at:])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n\n", "is empty"),
        (text_of([HEADER]), "no rows of data"),
        (with_row("1.5,heavy,clay,oak"), r"line 6, column 2 \(mass\): 'heavy'"),
        (with_row("1.5,heavy,clay,oak", 1), r"line 2, column 2 \(mass\): 'heavy'"),
        (with_row("tall,heavy,clay,oak", 1, ALL), r"line 2, column 1 \(length\): 'tall'"),
        (with_row("1.5,heavy,clay,oak", 0, ROWS), "line 1"),
        (with_row("1.5,inf,clay,oak"), "line 6, column 2"),
        (with_row("1.5,1_0,clay,oak"), "line 6, column 2"),
        (with_row('1.5,"9,5",clay,oak'), "line 6, column 2"),
        (with_row("1.5,900,oak"), "line 6 has 3 .* column 4 is missing"),
        (with_row("1.5,900,oak", 1), "line 2 has 3"),
        (with_row("1.5,900,oak", 0, ROWS), "line 1 has 3"),
        (with_row("1,5,900,clay,oak"), "line 6 has 5 .* column 5 holds 'oak'"),
        (with_row("#1,5,900,clay,oak"), "line 6 has 5"),
        (with_row('1.5,900,clay,"oak'), "line 6 has a quote"),
        (CLEAN.replace(".", ","), "line 2 has 6 cells, but the header on line 1 has 4"),
        (CLEAN.replace(",clay", " g,clay").replace(",wet", " g,wet"), "line 2, column 2.* unit"),
        (text_of([HEADER, *ROWS[::3]]), "only one class, 'ash'"),
        (b"PK\x03\x04\x14\x00\xff", "workbook.*Save the sheet as CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "workbook"),
        (CLEAN.encode("utf-16-le"), "line 1 holds a NUL.*encoding"),
        ("Plants,spring\n" + text_of(ROWS), "If line 1 is a title, start it with '# '"),
    ],
    ids=range(23),
)
def test_bad_tables_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        from_table(read(content), ["4"])


@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_BYTES", 99), ("MAX_COLUMNS", 3), ("MAX_LINE", 9)]
)
def test_limits(read, monkeypatch, limit, size):
    monkeypatch.setattr(text if limit == "MAX_LINE" else tables, limit, size)
    with pytest.raises(ValueError, match=f"limit (is|of) {size}"):
        read(CLEAN)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_are_read_exactly(xs):
    column = cells.BREAK.join(["NA", *map(repr, xs)])
    for mark in ".,":
        gap, *found = cells.numbers(column.replace(".", mark), mark)
        assert math.isnan(gap) and found == xs


@given(st.text('ab1.,;\t "\n#?', max_size=60))
def test_any_text_is_read_or_refused_plainly(tmp_path_factory, content):
    path = write(tmp_path_factory.getbasetemp() / "any.csv", content)
    try:
        data = from_table(read_table(path), ["1"])
    except ValueError as error:
        assert "any.csv" in str(error)
    else:
        assert np.isfinite(data.X).all() and len(data.X) == len(data.T) >= 1


def test_a_header_may_repeat_one_of_its_labels(read):
    assert read([["length", "mass", "clay", "oak"], *ROWS]).names[2:] == ["clay", "oak"]


CELLS = {
    "whole": lambda rng: str(rng.randint(-20, 300)),
    "real": lambda rng: f"{rng.gauss(0, 50):.{rng.choice([1, 2, 4])}f}",
    "gappy": lambda rng: rng.choice(["NA", "?", *[f"{rng.random():.2f}"] * 15]),
    "label": lambda rng: rng.choice(["red", "dark blue", "it's"]),
}


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("mark", ".,")
def test_random_tables_in_every_form(read, delimiter, mark):
    rng = random.Random(0)
    for _ in range(60):
        kinds = ["real", *rng.choices(list(CELLS), k=rng.randint(1, 5))]
        rng.shuffle(kinds)
        rows = [[CELLS[kind](rng) for kind in kinds] for _ in range(rng.choice([25, 60, 250]))]
        rows = [[cell.replace(".", mark) for cell in row] for row in rows]
        names = rng.choice([[], [[f"c{j}" for j in range(len(kinds))]]])
        content = rng.choice(["", "Results\n\n"]) + text_of(names + rows, delimiter)
        table = read(content)
        assert [column.split(cells.BREAK) for column in table.columns] == [
            list(column) for column in zip(*rows, strict=True)
        ], content[:200]
        assert table.has_header == bool(names)
        j = kinds.index("real")
        assert table.numbers(j).tolist() == [float(row[j].replace(",", ".")) for row in rows]


def test_the_reader_names_no_command_line_option():
    sources = list(Path(tables.__file__).parent.glob("*.py"))
    assert len(sources) > 5
    assert not [path.name for path in sources if re.search(r"--[a-z]", path.read_text("utf-8"))]
